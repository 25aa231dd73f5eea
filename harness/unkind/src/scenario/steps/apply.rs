//! Creates and updates objects.

mod merge;
mod writer;

use std::{collections::HashSet, path::PathBuf};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use kube::core::GroupVersionKind;
use serde_json::Value;

pub(crate) use writer::{AppliedManifests, WriteMode, write_object};

use crate::{
    cluster::{
        Api, Selection,
        kinds::{CustomResourceDefinition, parse_object},
    },
    host::{flatten, read_manifests, yaml},
    model::{Error, ObjectKey, Result, fields},
    scenario::{Action, Checker, Context},
    wait::{LONG_TIMEOUT, SHORT_TIMEOUT, retry_with_timeout},
};

const MAX_CONCURRENT_WRITES: usize = 16;

fields! {
    /// Creates or updates objects of any kind, and accepts what kubectl accepts. It does not wait for them.
    Apply {} optional {
        /// A manifest, or a directory of them.
        file: PathBuf,
        /// The objects themselves.
        objects: Vec<Value>,
        /// The namespace of those that name none. By default, `default`.
        namespace: String,
    } hidden {
        load_error: Option<Error>,
    }
}

impl Apply {
    /// The objects of this manifest.
    pub fn yaml(manifest: &str) -> Self {
        match yaml::manifests(manifest, "the manifest") {
            Ok(objects) => Self::new().objects(objects),
            Err(load_error) => Self { load_error: Some(load_error), ..Self::new() },
        }
    }
}

/// What to do with an object whose admission or conversion webhook does not respond.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnWebhookError {
    Fail,
    /// Retries the object after all others, which may include the webhook's own Deployment.
    Retry,
}

/// Sets `namespace` on the manifests in which it is absent or empty. The API drops it from cluster-scoped kinds.
pub(crate) fn set_default_namespace(manifests: &mut [Value], namespace: &str) {
    for manifest in manifests {
        let field = &mut manifest["metadata"]["namespace"];
        if field.is_null() || *field == "" {
            *field = namespace.into();
        }
    }
}

/// Splits `manifests` into batches that can be written concurrently: one kind, and no object twice.
fn split_into_batches(manifests: Vec<Value>) -> Vec<Vec<Value>> {
    let (mut batches, mut batch_keys) = (Vec::<Vec<Value>>::new(), HashSet::new());
    for manifest in manifests {
        let key = ObjectKey::from_object(&manifest);
        let is_repeated = !key.name.is_empty() && batch_keys.contains(&key);
        match batches.last_mut().filter(|batch| !is_repeated && batch[0]["kind"] == manifest["kind"]) {
            Some(batch) => batch.push(manifest),
            None => {
                batch_keys.clear();
                batches.push(vec![manifest]);
            }
        }
        batch_keys.insert(key);
    }
    batches
}

/// Applies `manifests`, and returns each with the name and namespace under which it was stored.
pub(crate) async fn apply_all(
    context: &Context,
    manifests: Vec<Value>,
    on_webhook_error: OnWebhookError,
) -> Result<Vec<Value>> {
    let (mut applied, mut deferred) = (Vec::new(), Vec::new());
    for batch in split_into_batches(manifests) {
        let writes: Vec<_> = batch.iter().map(|manifest| apply_one(context, manifest, on_webhook_error)).collect();
        let outcomes: Vec<_> = futures::stream::iter(writes).buffered(MAX_CONCURRENT_WRITES).try_collect().await?;
        for (manifest, outcome) in batch.into_iter().zip(outcomes) {
            match outcome {
                Ok(key) => applied.push(set_identity(manifest, key)),
                Err(_) => deferred.push(manifest),
            }
        }
    }
    for manifest in deferred {
        let key =
            retry_with_timeout(LONG_TIMEOUT, async || match apply_one(context, &manifest, on_webhook_error).await {
                Ok(outcome) => outcome.map(Ok),
                Err(permanent_error) => Ok(Err(permanent_error)),
            })
            .await??;
        applied.push(set_identity(manifest, key));
    }
    Ok(applied)
}

fn set_identity(mut manifest: Value, key: ObjectKey) -> Value {
    manifest["metadata"]["name"] = key.name.into();
    manifest["metadata"]["namespace"] = Some(key.namespace).filter(|namespace| !namespace.is_empty()).into();
    manifest
}

/// Applies one manifest. The inner error is a webhook error that `on_webhook_error` says to retry.
async fn apply_one(context: &Context, manifest: &Value, on_webhook_error: OnWebhookError) -> Result<Result<ObjectKey>> {
    let key = match write_object(context, manifest, WriteMode::Persist).await {
        Ok(stored) => ObjectKey::from_object(&stored),
        Err(failure) if failure.is_webhook_unavailable && on_webhook_error == OnWebhookError::Retry => {
            return Ok(Err(failure.error));
        }
        Err(failure) => return Err(failure.error),
    };
    let api = context.cluster().api();
    if key.has_kind("apiextensions.k8s.io", "CustomResourceDefinition") {
        wait_until_served(api, &parse_object(manifest)?).await?;
    } else if key.has_kind("", "Namespace") {
        // Pods are rejected until this ServiceAccount exists. With the controller-manager down, their error says so.
        let service_account = Selection::all("v1", "ServiceAccount", &key.name).named("default");
        let _ = crate::wait::retry_with_timeout(crate::model::secs(3), async || api.get(service_account).await).await;
    }
    Ok(Ok(key))
}

/// Waits until the API serves every served version of `definition`.
async fn wait_until_served(api: &Api, definition: &CustomResourceDefinition) -> Result<()> {
    let spec = &definition.spec;
    for version in spec.versions.iter().filter(|version| version.served == Some(true)) {
        let kind = GroupVersionKind::gvk(&spec.group, &version.name, &spec.names.kind);
        retry_with_timeout(SHORT_TIMEOUT, async || Ok(kube::discovery::pinned_kind(&api.client(), &kind).await?))
            .await?;
        // A list initializes the watch cache, but it also calls the conversion webhook, which may not be up yet.
        if !definition.has_conversion_webhook() {
            let api_version = kind.api_version();
            retry_with_timeout(SHORT_TIMEOUT, async || {
                api.list(Selection::all(&api_version, &kind.kind, "*").named("none")).await
            })
            .await?;
        }
    }
    Ok(())
}

#[async_trait]
impl Action for Apply {
    async fn run(&self, context: &Context) -> Result<()> {
        self.load_error.clone().map_or(Ok(()), Err)?;
        let mut objects = match &self.file {
            Some(file) => read_manifests(&context.path(file), false)?,
            None => flatten(self.objects.clone().unwrap_or_default())?,
        };
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        set_default_namespace(&mut objects, namespace.unwrap_or("default"));
        apply_all(context, objects, OnWebhookError::Fail).await.map(drop)
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(load_error) = &self.load_error {
            return checker.reject("", load_error);
        }
        checker.one_of(&[("file", self.file.is_some()), ("objects", self.objects.is_some())]);
        if let Some(path) = self.file.as_ref().and_then(|file| checker.file("file", file)) {
            checker.accept("file", read_manifests(&path, false));
        }
        if let Some(objects) = &self.objects {
            checker.require("objects", !objects.is_empty(), "there are no objects");
            checker.accept("objects", flatten(objects.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn batches_have_one_kind_and_no_repeated_object() {
        let manifests = [("A", "x"), ("A", "y"), ("A", "x"), ("B", "x"), ("B", ""), ("B", "")]
            .map(|(kind, name)| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
        assert_eq!(split_into_batches(manifests.into()).iter().map(Vec::len).collect::<Vec<_>>(), [2, 1, 3]);
    }
}
