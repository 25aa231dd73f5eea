//! Applies and deletes a release of plain manifests.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use serde_json::{Value, json};

use super::{InstalledRelease, image_loader::load_release_images};
use crate::{
    cluster::Selection,
    model::{ObjectKey, Result},
    release::{localize_images, render_manifests},
    scenario::{
        Context,
        steps::{OnWebhookError, apply_all, set_default_namespace},
    },
};

/// Renders `path` and loads its images. Returns its objects, and whether any was modified to run without a pull.
pub(crate) async fn stage_manifests(context: &Context, path: &Path, namespace: &str) -> Result<(Vec<Value>, bool)> {
    let mut objects = render_manifests(path, &context.cluster().image().tools).await?;
    let images = localize_images(&mut objects);
    load_release_images(context, &images).await?;
    set_default_namespace(&mut objects, namespace);
    Ok((objects, images.is_modified))
}

/// Builds the namespaces that `objects` use and do not define. They belong to no release, as several may share one.
fn build_missing_namespaces(objects: &[Value], release_namespace: &str) -> Vec<Value> {
    let keys: Vec<ObjectKey> = objects.iter().map(ObjectKey::from_object).collect();
    let mut names: BTreeSet<&str> = keys.iter().map(|key| key.namespace.as_str()).chain([release_namespace]).collect();
    let defined = keys.iter().filter(|key| key.has_kind("", "Namespace")).map(|key| key.name.as_str());
    for name in defined.chain(["", "default", "kube-system"]) {
        names.remove(name);
    }
    names.iter().map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).collect()
}

/// Applies `objects`, and deletes those of `current` that are not among them. Returns them as they were stored.
pub(super) async fn apply_release(
    context: &Context,
    objects: Vec<Value>,
    namespace: &str,
    current: Option<&InstalledRelease>,
) -> Result<Vec<Value>> {
    let api = context.cluster().api();
    // A Job's template is immutable.
    for object in objects.iter().filter(|_| current.is_some()) {
        let key = ObjectKey::from_object(object);
        if key.has_kind("batch", "Job") && !key.name.is_empty() {
            api.delete(Selection::from_object(object), None).await?;
        }
    }
    let mut namespaces = Vec::new();
    for namespace in build_missing_namespaces(&objects, namespace) {
        // Applying an existing one would remove the labels that another release has set.
        if api.list(Selection::from_object(&namespace)).await?.is_empty() {
            namespaces.push(namespace);
        }
    }
    apply_all(context, namespaces, OnWebhookError::Retry).await?;
    let manifests = apply_all(context, objects, OnWebhookError::Retry).await?;
    let keys: HashSet<ObjectKey> = manifests.iter().map(ObjectKey::from_object).collect();
    for manifest in current.iter().flat_map(|release| &release.manifests) {
        let key = ObjectKey::from_object(manifest);
        let is_retained = keys.contains(&key)
            || key.has_kind("", "Namespace")
            || key.has_kind("apiextensions.k8s.io", "CustomResourceDefinition");
        if !is_retained {
            api.delete(Selection::from_object(manifest), None).await?;
        }
    }
    Ok(manifests)
}

/// Whether `object` is a custom resource whose CRD is among `manifests`.
pub(super) fn is_defined_by(object: &Value, manifests: &[Value]) -> bool {
    let key = ObjectKey::from_object(object);
    let mut crds = manifests.iter().filter(|manifest| manifest["kind"] == "CustomResourceDefinition");
    crds.any(|crd| crd["spec"]["group"] == key.group && crd["spec"]["names"]["kind"] == key.kind)
}

/// Deletes `manifests` in reverse order, without waiting.
pub(super) async fn delete_manifests(context: &Context, manifests: &[Value]) -> Result<()> {
    for manifest in manifests.iter().rev() {
        context.cluster().api().delete(Selection::from_object(manifest), None).await?;
    }
    Ok(())
}
