//! The container images that a release names.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{image::has_tag, model::ObjectKey};

const CONTAINER_FIELDS: [&str; 2] = ["containers", "initContainers"];

/// Image references as the manifests spell them, digests included.
#[derive(Default)]
pub(crate) struct ReleaseImages {
    /// Those in the pod templates of built-in kinds.
    pub required: BTreeSet<String>,
    /// Those of Helm hooks, which may never run, and those under a `containers` key of any other kind, where the
    /// value may also be a pattern or a placeholder.
    pub optional: BTreeSet<String>,
    /// Whether an image reference or a pull policy was changed.
    pub is_modified: bool,
}

impl ReleaseImages {
    pub(super) fn merge(&mut self, other: Self) {
        self.required.extend(other.required);
        self.optional.extend(other.optional);
        self.is_modified |= other.is_modified;
    }
}

fn is_helm_hook(object: &Value) -> bool {
    !object["metadata"]["annotations"]["helm.sh/hook"].is_null()
}

/// Splits `NAME:TAG@DIGEST` into `NAME:TAG` and the digest. Any other `reference` is returned whole.
pub(crate) fn split_digest(reference: &str) -> (&str, Option<&str>) {
    match reference.split_once('@') {
        Some((name, digest)) if has_tag(name) => (name, Some(digest)),
        _ => (reference, None),
    }
}

/// Returns the JSON pointer to the pod spec of a built-in kind.
fn find_pod_spec_pointer(object: &Value) -> Option<&'static str> {
    match ObjectKey::from_object(object).get_group_kind() {
        ("", "Pod") => Some("/spec"),
        ("", "PodTemplate") => Some("/template/spec"),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
        | ("batch", "Job") => Some("/spec/template/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

fn collect_nested_images(value: &Value, is_container: bool, images: &mut BTreeSet<String>) {
    images.extend(value["image"].as_str().filter(|_| is_container).map(String::from));
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_nested_images(item, is_container, images)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| collect_nested_images(field, CONTAINER_FIELDS.contains(&key.as_str()), images)),
        _ => {}
    }
}

/// Returns the images of `objects`, and makes the containers of built-in kinds use the node's copy, because a cluster
/// without egress cannot pull. Custom resources are not modified.
pub(crate) fn localize_images(objects: &mut [Value]) -> ReleaseImages {
    let mut images = ReleaseImages::default();
    for object in objects {
        let Some(pointer) = find_pod_spec_pointer(object) else {
            collect_nested_images(object, false, &mut images.optional);
            continue;
        };
        let references = if is_helm_hook(object) { &mut images.optional } else { &mut images.required };
        for field in CONTAINER_FIELDS {
            let containers = object.pointer_mut(&format!("{pointer}/{field}")).and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                let Some(reference) = container["image"].as_str().map(String::from) else { continue };
                let (name, digest) = split_digest(&reference);
                let always_pulls = match container["imagePullPolicy"].as_str().unwrap_or_default() {
                    "" => !has_tag(name) || name.ends_with(":latest"),
                    policy => policy == "Always",
                };
                // An import into a node loses the registry's digest, so the loader verifies it and the pod uses the tag.
                container["image"] = name.into();
                if always_pulls {
                    container["imagePullPolicy"] = "IfNotPresent".into();
                }
                images.is_modified |= always_pulls || digest.is_some();
                references.insert(reference);
            }
        }
    }
    images
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_built_in_pod_templates_are_modified() {
        let pod_spec = json!({
            "initContainers": [{"image": "a"}],
            "containers": [{"image": "b:1@sha256:00", "imagePullPolicy": "Always"}],
        });
        let build_job =
            |api_version| json!({"apiVersion": api_version, "kind": "Job", "spec": {"template": {"spec": pod_spec}}});
        let mut objects = [build_job("batch/v1"), build_job("example.com/v1"), json!({"data": {"image": "logo.png"}})];
        let images = localize_images(&mut objects);
        assert_eq!(Vec::from_iter(&images.required), ["a", "b:1@sha256:00"]);
        assert_eq!(images.optional, images.required);
        let expected = json!({"image": "b:1", "imagePullPolicy": "IfNotPresent"});
        assert_eq!(objects[0]["spec"]["template"]["spec"]["containers"][0], expected);
        assert_eq!(objects[1], build_job("example.com/v1"));
    }

    #[test]
    fn digest_without_tag_is_not_split() {
        assert_eq!(split_digest("host:5000/app@sha256:00"), ("host:5000/app@sha256:00", None));
    }
}
