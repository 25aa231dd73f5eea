//! Static pod manifests.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Component, Node, Process,
    lenient::{deserialize_or_default, deserialize_valid_items},
};
use crate::{
    host::yaml,
    model::{Error, Result},
    require,
};

/// A component's static pod. It stays JSON, so that an edit keeps every other field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Manifest(pub Value);

/// The fields that unkind reads. A scenario may break a manifest on purpose, so invalid values are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    #[serde(deserialize_with = "deserialize_valid_items")]
    containers: Vec<Container>,
    #[serde(deserialize_with = "deserialize_valid_items")]
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[serde(deserialize_with = "deserialize_or_default")]
    image: String,
    #[serde(deserialize_with = "deserialize_valid_items")]
    command: Vec<String>,
    #[serde(deserialize_with = "deserialize_valid_items")]
    args: Vec<String>,
    #[serde(deserialize_with = "deserialize_valid_items")]
    env: Vec<EnvVar>,
    #[serde(deserialize_with = "deserialize_valid_items")]
    volume_mounts: Vec<VolumeMount>,
    #[serde(deserialize_with = "deserialize_or_default")]
    liveness_probe: Option<HttpProbe>,
}

#[derive(Deserialize)]
struct EnvVar {
    name: String,
    #[serde(default, deserialize_with = "deserialize_or_default")]
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeMount {
    #[serde(default, deserialize_with = "deserialize_or_default")]
    name: String,
    mount_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    #[serde(default, deserialize_with = "deserialize_or_default")]
    name: String,
    #[serde(default, deserialize_with = "deserialize_or_default")]
    host_path: Option<PathField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HttpProbe {
    http_get: PathField,
}

#[derive(Deserialize)]
struct PathField {
    path: String,
}

impl Container {
    fn list_arguments(&self) -> Vec<String> {
        [&self.command[..], &self.args].concat()
    }
}

impl Manifest {
    /// The path from which the kubelet reads it.
    pub(crate) fn get_path(component: Component) -> String {
        format!("/etc/kubernetes/manifests/{component}.yaml")
    }

    /// Its path while the component is stopped. The kubelet would run a copy kept among the manifests.
    pub(crate) fn get_disabled_path(component: Component) -> String {
        format!("/etc/kubernetes/stopped-{component}.yaml")
    }

    pub(crate) fn get_container_mut(&mut self) -> &mut Value {
        &mut self.0["spec"]["containers"][0]
    }

    fn parse_spec(&self) -> PodSpec {
        PodSpec::deserialize(&self.0["spec"]).unwrap_or_default()
    }

    fn parse_container(&self) -> Container {
        self.parse_spec().containers.into_iter().next().unwrap_or_default()
    }

    /// Returns the container's `command`, followed by its `args`.
    pub(crate) fn list_arguments(&self) -> Vec<String> {
        self.parse_container().list_arguments()
    }

    /// Returns the value of the last `--NAME=VALUE` argument.
    pub(crate) fn get_flag(&self, name: &str) -> Option<String> {
        let prefix = format!("--{name}=");
        self.list_arguments().iter().rev().find_map(|argument| argument.strip_prefix(&prefix).map(String::from))
    }

    pub(super) fn get_liveness_path(&self) -> Option<String> {
        self.parse_container().liveness_probe.map(|probe| probe.http_get.path)
    }

    /// Maps a path in the container to the node, through the longest `hostPath` mount that contains it.
    pub(crate) fn resolve_host_path(&self, container_path: &str) -> String {
        let PodSpec { containers, volumes } = self.parse_spec();
        let resolve = |mount: &VolumeMount| {
            let relative_path = Path::new(container_path).strip_prefix(&mount.mount_path).ok()?;
            let source = volumes.iter().find(|volume| volume.name == mount.name)?.host_path.as_ref()?;
            let host_path: PathBuf = Path::new(&source.path).components().chain(relative_path.components()).collect();
            Some((relative_path.components().count(), host_path))
        };
        let mounts = containers.iter().take(1).flat_map(|container| &container.volume_mounts);
        mounts.filter_map(resolve).min().map_or_else(|| container_path.into(), |(_, path)| path.display().to_string())
    }

    /// Describes the first difference between `process` and this manifest.
    fn find_difference(&self, process: &Process) -> Option<String> {
        let container = self.parse_container();
        let arguments = container.list_arguments();
        // The kubelet expands `$(NAME)`, so such arguments cannot be compared.
        let is_literal = |argument: &&String| !argument.contains("$(");
        let mut literal_arguments = arguments.iter().skip(1).filter(is_literal);
        if let Some(argument) = literal_arguments.find(|argument| !process.arguments.contains(argument)) {
            return Some(format!("it lacks {argument}"));
        }
        if arguments.iter().all(|argument| is_literal(&argument))
            && let Some(argument) = process.arguments.iter().skip(1).find(|argument| !arguments.contains(argument))
        {
            return Some(format!("it still has {argument}"));
        }
        if let Some(mount) = container.volume_mounts.iter().find(|mount| !process.mounts.contains(&mount.mount_path)) {
            return Some(format!("it lacks the mount {}", mount.mount_path));
        }
        // Of several entries with one name, the last one counts.
        let variables: BTreeMap<_, _> =
            container.env.iter().map(|variable| (&variable.name, &variable.value)).collect();
        for (name, value) in variables {
            if let Some(value) = value
                && !value.contains('$')
                && !process.environment.contains(&format!("{name}={value}"))
            {
                return Some(format!("it lacks the value of the variable {name}"));
            }
        }
        let (expected, actual) = parse_tag(&container.image).zip(parse_tag(&process.image))?;
        (expected != actual).then(|| format!("it runs {actual}, not {expected}"))
    }
}

fn parse_tag(image: &str) -> Option<&str> {
    image.rsplit_once(':').filter(|(name, _)| !name.ends_with("sha256")).map(|(_, tag)| tag)
}

impl Node {
    pub(crate) async fn has_manifest(&self, component: Component) -> Result<bool> {
        self.has_regular_file(&Manifest::get_path(component)).await
    }

    /// The component's manifest and its path, also while it is stopped.
    pub(crate) async fn read_manifest(&self, component: Component) -> Result<(Manifest, String)> {
        let enabled_path = Manifest::get_path(component);
        let file = self.read_first_file(&[&enabled_path, &Manifest::get_disabled_path(component)]).await?;
        let (path, text) = file.ok_or_else(|| Error::failed(format!("node {self}: {enabled_path} does not exist")))?;
        let pod = yaml::document(&text, &path).map_err(|error| self.add_error_context(Error::failed(error)))?;
        // `get_container_mut` indexes this element.
        require!(pod["spec"]["containers"][0].is_object(), "node {self}: {path} describes no container");
        Ok((Manifest(pod), path))
    }

    /// The component's process, if it is not paused and matches its manifest.
    pub(crate) async fn get_current_process(&self, component: Component) -> Result<Process> {
        let process = self.process(component).await?;
        require!(!process.paused, "{component} on {self} is paused");
        if component.is_static_pod() {
            let (manifest, path) = self.read_manifest(component).await?;
            require!(path == Manifest::get_path(component), "{component} on {self} is being stopped");
            if let Some(difference) = manifest.find_difference(&process) {
                return Err(Error::failed(format!(
                    "{component} on {self} is not the process that its manifest describes: {difference}"
                )));
            }
        }
        Ok(process)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn outdated_process_differs_from_the_manifest() {
        let manifest = Manifest(json!({"spec": {"containers": [
            {"command": ["etcd", "--a=1"], "image": "etcd:3.5", "volumeMounts": [{"mountPath": "/data"}]}]}}));
        let difference = |arguments: &[&str], mount: &str, image: &str| {
            let arguments = arguments.iter().map(|&argument| argument.into()).collect();
            manifest.find_difference(&Process {
                arguments,
                mounts: vec![mount.into()],
                image: image.into(),
                ..Default::default()
            })
        };
        assert_eq!(difference(&["etcd", "--a=1"], "/data", "docker.io/etcd:3.5"), None);
        assert_eq!(difference(&["etcd", "--a=2"], "/data", "etcd:3.5").unwrap(), "it lacks --a=1");
        assert_eq!(difference(&["etcd", "--a=1", "--b"], "/data", "etcd:3.5").unwrap(), "it still has --b");
        assert_eq!(difference(&["etcd", "--a=1"], "/other", "etcd:3.5").unwrap(), "it lacks the mount /data");
        assert_eq!(difference(&["etcd", "--a=1"], "/data", "etcd:3.4").unwrap(), "it runs 3.4, not 3.5");
    }

    #[test]
    fn invalid_fields_do_not_hide_valid_ones() {
        let manifest = Manifest(json!({"spec": {
            "containers": [{
                "command": ["etcd", 1, "--a=1"], "args": ["--a=2"], "image": 3, "env": null,
                "volumeMounts": [null, {"name": "data", "mountPath": "/data"}],
                "livenessProbe": {"httpGet": {"path": "/livez", "port": "probe-port"}},
            }],
            "volumes": [{"name": "other", "hostPath": "/a"}, {"name": "data", "hostPath": {"path": "/var/data"}}],
        }}));
        assert_eq!(manifest.list_arguments(), ["etcd", "--a=1", "--a=2"]);
        assert_eq!(manifest.get_flag("a").unwrap(), "2");
        assert_eq!(manifest.get_liveness_path().unwrap(), "/livez");
        assert_eq!(manifest.resolve_host_path("/data/file"), "/var/data/file");
    }

    #[test]
    fn process_must_have_the_manifests_literal_variables() {
        let variables =
            json!([{"name": "A", "value": "0"}, {"name": "A", "value": "1"}, {"name": "B", "valueFrom": {}}]);
        let manifest = Manifest(json!({"spec": {"containers": [{"env": variables}]}}));
        let find_difference = |variable: &str| {
            manifest.find_difference(&Process { environment: vec![variable.into()], ..Default::default() })
        };
        assert_eq!(find_difference("A=1"), None);
        assert_eq!(find_difference("A=0").unwrap(), "it lacks the value of the variable A");
    }
}
