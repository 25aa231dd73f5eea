//! The `uninstall` step, and the search for what a release leaves behind.

use async_trait::async_trait;
use serde_json::Value;

use super::{
    InstalledRelease, InstalledReleases, Method,
    helm_commands::run_helm,
    install::run_command,
    manifests::{delete_manifests, is_defined_by},
    state::{DEFAULT_TIMEOUT, check_release_name},
};
use crate::{
    cluster::{
        Selection,
        kinds::{
            CustomResourceDefinition, EndpointSlice, Metadata, Service, Webhook, WebhookConfiguration, parse_object,
        },
    },
    model::{Error, ObjectKey, Result, ScenarioDuration, fields},
    require,
    scenario::{
        Action, Checker, Context,
        conditions::{AnyCondition, Condition},
        steps::Eventually,
    },
    wait::retry_with_timeout,
};

const ADMISSION_API: &str = "admissionregistration.k8s.io/v1";

fields! {
    /// Removes a release. It fails if one of its objects stays, or if a webhook is left without its Service.
    Uninstall {} optional {
        /// The release. By default, the only one.
        name: String,
        /// The budget for its objects to disappear, and the timeout of its command or of each hook. By default, 5m.
        within: ScenarioDuration,
    }
}

/// Returns the objects of `selection`. A kind whose CRD was deleted has none.
async fn list_remaining(context: &Context, selection: Selection<'_>) -> Result<Vec<Value>> {
    let api = context.cluster().api();
    let error = match api.list(selection).await {
        Ok(objects) => return Ok(objects),
        Err(error) => error,
    };
    let group = selection.api_version.unwrap_or_default().rsplit_once('/').map_or("", |(group, _)| group);
    let discovery = kube::Discovery::new(api.client()).filter(&[group]).run_aggregated().await?;
    let is_served = discovery.get(group).is_some_and(|served| served.recommended_kind(selection.kind).is_some());
    if is_served || group.is_empty() { Err(error) } else { Ok(Vec::new()) }
}

/// Returns the admission webhooks of a webhook configuration, or the conversion webhook of a CRD.
fn parse_webhooks(kind: &str, object: &Value) -> Result<Vec<Webhook>> {
    match kind == "CustomResourceDefinition" {
        true => Ok(Vec::from_iter(parse_object::<CustomResourceDefinition>(object)?.into_conversion_webhook())),
        false => Ok(parse_object::<WebhookConfiguration>(object)?.webhooks),
    }
}

async fn require_webhook_backends(context: &Context) -> Result<()> {
    let api = context.cluster().api();
    for (api_version, kind) in [
        (ADMISSION_API, "ValidatingWebhookConfiguration"),
        (ADMISSION_API, "MutatingWebhookConfiguration"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ] {
        for object in api.list(Selection::all(api_version, kind, "*")).await? {
            for reference in
                parse_webhooks(kind, &object)?.into_iter().filter_map(|webhook| webhook.client_config.service)
            {
                let (namespace, name) = (reference.namespace.as_str(), reference.name.as_str());
                let (key, service) =
                    (ObjectKey::from_object(&object), Selection::all("v1", "Service", namespace).named(name));
                let services: Vec<Service> = api.list_views(service).await?;
                require!(!services.is_empty(), "{key} still calls {service}, which does not exist");
                let selector = format!("kubernetes.io/service-name={name}");
                let slices: Vec<EndpointSlice> = api
                    .list_views(Selection::all("discovery.k8s.io/v1", "EndpointSlice", namespace).labelled(&selector))
                    .await?;
                let has_backend = services[0].spec.r#type == "ExternalName"
                    || slices.iter().flat_map(|slice| &slice.endpoints).any(|endpoints| !endpoints.is_empty());
                require!(has_backend, "{key} still calls {service}, which has no endpoints");
            }
        }
    }
    Ok(())
}

async fn require_objects_gone(context: &Context, manifests: impl DoubleEndedIterator<Item = &Value>) -> Result<()> {
    // In reverse, so that a custom resource is reported before the CRD and the namespace that wait for it.
    for manifest in manifests.rev() {
        if let Some(object) = list_remaining(context, Selection::from_object(manifest)).await?.pop() {
            let (key, metadata): (_, Metadata) = (ObjectKey::from_object(&object), parse_object(&object["metadata"])?);
            require!(metadata.is_terminating(), "{key} still exists");
            require!(
                metadata.finalizers.is_empty(),
                "{key} is Terminating, and waits for the finalizers {}",
                metadata.finalizers.join(", ")
            );
            return Err(Error::failed(format!("{key} is Terminating")));
        }
    }
    Ok(())
}

/// Succeeds if the objects of `release` are gone, but for those that Helm keeps, and every webhook has a backend.
pub(crate) async fn verify_removal(context: &Context, release: &InstalledRelease) -> Result<()> {
    let is_kept = |manifest: &&Value| {
        matches!(release.method, Method::Helm { .. })
            && manifest["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    };
    require_objects_gone(
        context,
        Vec::from_iter(release.manifests.iter().filter(|manifest| !is_kept(manifest))).into_iter(),
    )
    .await?;
    require_webhook_backends(context).await
}

struct IsRemoved(InstalledRelease);

#[async_trait]
impl Condition for IsRemoved {
    async fn holds(&self, context: &Context) -> Result<()> {
        verify_removal(context, &self.0).await
    }
}

#[async_trait]
impl Action for Uninstall {
    async fn run(&self, context: &Context) -> Result<()> {
        let release = InstalledRelease::find(context, self.name.as_deref())?;
        let (name, within) = (release.info.name.clone(), self.within.unwrap_or(DEFAULT_TIMEOUT));
        match &release.method {
            Method::Apply => {
                // Their finalizers need the operator, which is among the other objects.
                let (custom_resources, other_manifests): (Vec<_>, Vec<_>) =
                    release.manifests.iter().cloned().partition(|manifest| is_defined_by(manifest, &release.manifests));
                delete_manifests(context, &custom_resources).await?;
                retry_with_timeout(within, || require_objects_gone(context, custom_resources.iter())).await?;
                delete_manifests(context, &other_manifests).await?;
            }
            Method::Helm { .. } => {
                let helm = release.create_helm(context).await?;
                run_helm(context, &helm, "uninstall", helm.build_command(&["uninstall"]), within).await?;
            }
            Method::Command { uninstall_command: Some(command), directory, .. } => {
                run_command(context, command, directory, within).await?;
                context.faults.record_shortcut(format_args!(
                    "the objects of release {name} are not known, so not each removal was verified"
                ));
            }
            Method::Command { .. } => return Err(Error::invalid(format!("release {name} has no `uninstallCommand`"))),
        }
        context.state::<InstalledReleases>().lock().by_name.remove(&name);
        context.fault(format_args!("uninstalled release {name}"));
        Eventually::new(within, AnyCondition::custom("the release is removed", IsRemoved(release))).run(context).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.asserts();
        self.within.iter().for_each(|within| checker.budget("within", *within, None));
        check_release_name(checker, self.name.as_deref());
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within.unwrap_or(DEFAULT_TIMEOUT))
    }
}
