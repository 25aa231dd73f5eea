//! Breaks a StatefulSet by a bad template, as a bad release does.

use async_trait::async_trait;
use kube::api::Patch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Fault, FaultContext, FaultStep};
use crate::{
    cluster::{
        Api, Selection,
        kinds::{Metadata, Pod, UnreadyReason, Workload, parse_object},
    },
    image::TOOLBOX,
    model::{ErrorContext, FaultTarget, Result, fields},
    require,
    wait::{LONG_TIMEOUT, SHORT_TIMEOUT, retry_with_timeout},
};

const FAULT_ANNOTATION: &str = "unkind.local/broken";

/// What goes wrong with the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Breakage {
    /// Its first container exits with 1.
    CrashLoop,
    /// Its image does not exist.
    MissingImage,
    /// Its readiness probe fails.
    FailingProbe,
    /// It needs a claim that nothing will bind.
    UnboundClaim,
}

impl Breakage {
    fn is_cause_of(self, unready_reason: &UnreadyReason) -> bool {
        match (self, unready_reason) {
            (Self::CrashLoop, UnreadyReason::ContainerNotRunning { exit_code, .. }) => *exit_code == Some(1),
            (Self::MissingImage, UnreadyReason::ImageUnavailable { reason, .. }) => reason == "ErrImageNeverPull",
            (Self::FailingProbe, UnreadyReason::ProbeNotPassed { .. }) => true,
            // The scheduler reports the cause only as text.
            (Self::UnboundClaim, UnreadyReason::Unschedulable { message, .. }) => message.contains("unbound"),
            _ => false,
        }
    }
}

fields! {
    /// Gives a StatefulSet a bad template, and returns when one of its pods shows the fault.
    BreakStatefulSet {
        /// The StatefulSet's name.
        name: String,
        /// The defect of the template.
        by: Breakage,
    } optional {
        /// Its namespace. By default, `default`.
        namespace: String,
    }
}

fields! {
    /// Undoes `breakStatefulSet`: restores the template and deletes the broken pods, which would not be replaced otherwise.
    RepairStatefulSet {
        /// The StatefulSet's name.
        name: String,
    } optional {
        /// Its namespace. By default, `default`.
        namespace: String,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BadTemplate {
    namespace: String,
    name: String,
    breakage: Breakage,
    /// Untyped, so that the revert keeps the fields of every Kubernetes version.
    original_pod_spec: Value,
}

impl BadTemplate {
    fn get_selection(&self) -> Selection<'_> {
        select_stateful_set(Some(&self.namespace), &self.name)
    }

    fn get_claim_name(&self) -> String {
        format!("unkind-unbound-{}", self.name)
    }
}

fn select_stateful_set<'a>(namespace: Option<&'a str>, name: &'a str) -> Selection<'a> {
    Selection::all("apps/v1", "StatefulSet", namespace.unwrap_or("default")).named(name)
}

/// Sets the pod spec, and returns the StatefulSet once its controller has observed the change.
async fn set_template(api: &Api, set: Selection<'_>, spec: &Value, is_broken: bool) -> Result<Workload> {
    let mut metadata = api.get(set).await?["spec"]["template"]["metadata"].take();
    metadata["annotations"][FAULT_ANNOTATION] = "true".into();
    if !is_broken {
        metadata["annotations"].as_object_mut().map(|annotations| annotations.remove(FAULT_ANNOTATION));
    }
    let replace = json!([{"op": "replace", "path": "/spec/template", "value": {"metadata": metadata, "spec": spec}}]);
    let changed = api
        .patch(set, None, &Patch::Json(serde_json::from_value(replace).or_inconclusive("building a patch")?))
        .await?;
    let generation = parse_object::<Workload>(&changed)?.metadata.generation;
    retry_with_timeout(SHORT_TIMEOUT, async || {
        let current: Workload = api.get_view(set).await?;
        require!(current.status.observed_generation >= generation, "the controller has not seen {set}'s change");
        Ok(current)
    })
    .await
}

fn has_fault_annotation(metadata: &Metadata) -> bool {
    metadata.annotations.contains_key(FAULT_ANNOTATION)
}

async fn list_broken_pods(api: &Api, stateful_set: &Workload) -> Result<Vec<Pod>> {
    let mut pods = stateful_set.list_pods(api).await?;
    pods.retain(|pod| has_fault_annotation(&pod.metadata));
    Ok(pods)
}

#[async_trait]
impl Fault for BadTemplate {
    fn describe_injection(&self) -> String {
        format!("broke {} by {}", self.get_selection(), json!(self.breakage).as_str().unwrap_or_default())
    }

    fn describe_revert(&self) -> String {
        format!("repaired {}", self.get_selection())
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::Object {
            kind: "StatefulSet".into(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }]
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        let set = self.get_selection();
        let mut current = context.cluster.api().get(set).await?;
        let stateful_set: Workload = parse_object(&current)?;
        let partition = stateful_set.spec.update_strategy.get_partition().unwrap_or(0);
        require!(stateful_set.get_desired_pod_count() > partition, "{set} has no pod that a new template would reach");
        // A StatefulSet that was re-created since an earlier fault has a template of its own.
        let is_broken = has_fault_annotation(&stateful_set.spec.template.metadata);
        let previous_fault = context
            .list_faults::<Self>()
            .into_iter()
            .find(|fault| is_broken && fault.list_targets() == self.list_targets());
        self.original_pod_spec =
            previous_fault.map_or_else(|| current["spec"]["template"]["spec"].take(), |fault| fault.original_pod_spec);
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let (api, set, mut spec) = (context.cluster.api(), self.get_selection(), self.original_pod_spec.clone());
        let container = &mut spec["containers"][0];
        let failing_probe = json!({"tcpSocket": {"port": 1}, "periodSeconds": 1});
        match self.breakage {
            Breakage::CrashLoop => {
                *container = json!({"name": container["name"], "image": TOOLBOX, "command": ["false"], "securityContext": container["securityContext"]});
                // Without a probe, the pod is Ready whenever the kubelet sees the container running.
                container["readinessProbe"] = failing_probe;
            }
            Breakage::MissingImage => {
                // With `Never`, no registry is contacted, even if the cluster has egress.
                (container["image"], container["imagePullPolicy"]) = ("unkind.local/missing:v1".into(), "Never".into());
            }
            Breakage::FailingProbe => container["readinessProbe"] = failing_probe,
            Breakage::UnboundClaim => {
                let claim_spec = json!({"storageClassName": "", "selector": {"matchLabels": {FAULT_ANNOTATION: "true"}}, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
                api.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": self.get_claim_name(), "namespace": self.namespace}, "spec": claim_spec})).await?;
                let volumes = spec["volumes"].as_array().into_iter().flatten().cloned();
                spec["volumes"] = volumes
                    .chain([json!({"name": "unkind-unbound", "persistentVolumeClaim": {"claimName": self.get_claim_name()}})])
                    .collect();
            }
        }
        let changed = set_template(api, set, &spec, true).await?;
        if changed.spec.update_strategy.is_on_delete() {
            let ordinal = changed.spec.ordinals.start + changed.get_desired_pod_count() - 1;
            api.delete(Selection::all("v1", "Pod", &self.namespace).named(&format!("{}-{ordinal}", self.name)), None)
                .await?;
        }
        Ok(())
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let (api, set) = (context.cluster.api(), self.get_selection());
        retry_with_timeout(LONG_TIMEOUT, async || {
            let stateful_set: Workload = api.get_view(set).await?;
            let pods = list_broken_pods(api, &stateful_set).await?;
            let is_broken =
                pods.iter().filter_map(Pod::find_unready_reason).any(|reason| self.breakage.is_cause_of(&reason));
            require!(is_broken, "no pod of {set} shows the fault");
            Ok(())
        })
        .await
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let (api, set) = (context.cluster.api(), self.get_selection());
        // The StatefulSet may have been deleted, or re-created with a template of its own.
        if let Some(mut current) = api.list_views::<Workload>(set).await?.pop() {
            if has_fault_annotation(&current.spec.template.metadata) {
                current = set_template(api, set, &self.original_pod_spec, false).await?;
            }
            for pod in list_broken_pods(api, &current).await? {
                api.delete(pod.get_selection(), None).await?;
            }
        }
        api.delete(Selection::all("v1", "PersistentVolumeClaim", &self.namespace).named(&self.get_claim_name()), None)
            .await
    }
}

#[async_trait]
impl FaultStep for BreakStatefulSet {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        let namespace = self.namespace.clone().unwrap_or("default".into());
        context
            .inject_fault(BadTemplate {
                namespace,
                name: self.name.clone(),
                breakage: self.by,
                original_pod_spec: Value::Null,
            })
            .await
    }
}

#[async_trait]
impl FaultStep for RepairStatefulSet {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        let set = select_stateful_set(self.namespace.as_deref(), &self.name);
        let is_selected = |fault: &BadTemplate| Some(&*fault.namespace) == set.namespace && fault.name == self.name;
        require!(context.list_faults().iter().any(is_selected), "{set} was not broken");
        context.cluster.api().get(set).await?;
        context.revert_selected_faults(is_selected).await.map(drop)
    }
}
