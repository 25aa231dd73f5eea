//! Changes a component's flags, as an operator does: by editing its manifest.

use async_trait::async_trait;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Flags, Mode};
use crate::{
    cluster::{Api, Component, Manifest, Node, Selection, kinds::ConfigMap},
    fault::component_restart::{replace_manifest, restart_component},
    host::yaml,
    model::{Error, Names, Result, ScenarioDuration, digest, fields},
    scenario::{Action, Checker, Context},
    wait::{Budget, Poll},
};

const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";

fields! {
    /// A path of the node, as the component sees it.
    Mount {
        /// The path on the node. Prefer a directory: a mounted file does not follow its replacement.
        host_path: String,
    } optional {
        /// The path in the container. By default, the same.
        mount_path: String,
        /// By default, true.
        read_only: bool,
    }
}

impl Mount {
    fn get_container_path(&self) -> &str {
        self.mount_path.as_deref().unwrap_or(&self.host_path)
    }

    fn build_volume_name(&self) -> String {
        format!("unkind-{}", &digest([self.get_container_path()])[..8])
    }
}

fields! {
    /// Edits a component's flags and returns at once. The next `ready`, or the end of the run, verifies the new process.
    SetFlags {
        /// Any but `containerd`.
        component: Component,
        /// The flags to change.
        flags: Flags,
    } optional {
        /// The nodes. By default, on every control plane, and for the kubelet on every node.
        node: Names,
        /// Paths of the node to mount into the component.
        mounts: Vec<Mount>,
        /// `graceful`, the default, is what an operator gets. `fast` skips the grace period and the kubelet's idle waits.
        restart: Mode,
        /// Goes node by node, and gives each one's new process this long to serve.
        rolling: ScenarioDuration,
        /// Also records the change in kubeadm's configuration, so that it survives an upgrade.
        persist: bool,
    }
}

impl SetFlags {
    fn get_node_names(&self) -> Names {
        self.node.clone().unwrap_or(if self.component.is_static_pod() { "control-planes" } else { "all" }.into())
    }

    fn edit_manifest(&self, manifest: &mut Manifest) {
        let mut command = manifest.list_arguments();
        self.flags.edit(&mut command);
        manifest.get_container_mut()["command"] = command.into();
        manifest.get_container_mut().as_object_mut().map(|container| container.shift_remove("args"));
        for mount in self.mounts.iter().flatten() {
            let name = mount.build_volume_name();
            let volume_mount = json!({"name": name, "mountPath": mount.get_container_path(), "readOnly": mount.read_only.unwrap_or(true)});
            upsert_entry(&mut manifest.get_container_mut()["volumeMounts"], "mountPath", volume_mount);
            upsert_entry(
                &mut manifest.0["spec"]["volumes"],
                "name",
                json!({"name": name, "hostPath": {"path": mount.host_path}}),
            );
        }
    }

    async fn apply_to_node(&self, context: &Context, node: &Node) -> Result<()> {
        let (component, mode) = (self.component, self.restart.unwrap_or_default());
        if !component.is_static_pod() {
            let file = node.read(KUBELET_FLAGS).await?;
            let mut arguments =
                file.split('"').nth(1).unwrap_or_default().split_whitespace().map(String::from).collect();
            self.flags.edit(&mut arguments);
            node.write(KUBELET_FLAGS, format!("KUBELET_KUBEADM_ARGS=\"{}\"\n", arguments.join(" ")), None).await?;
            return restart_component(&context.faults, node, component, mode).await;
        }

        let (original, path) = node.read_manifest(component).await?;
        let mut edited = original.clone();
        self.edit_manifest(&mut edited);
        if let Some((name, _)) =
            self.flags.entries().find(|(_, values)| values.is_empty()).filter(|_| edited == original)
        {
            return Err(Error::failed(format!("{component} on {node} has no flag --{name} to remove")));
        }
        let is_stopped = path != Manifest::get_path(component);
        let previous_process = node.find_process(component).await?.filter(|_| edited != original);
        if edited != original {
            match mode {
                Mode::Fast if !is_stopped => replace_manifest(&context.faults, node, component, edited).await?,
                _ => node.write(&path, yaml::write(&edited.0), None).await?,
            }
            context.fault(format_args!("changed the flags of {component} on {node}"));
        }
        if !is_stopped {
            context.faults.pending_restarts.add_restart(node, component, previous_process.as_ref());
        }
        Ok(())
    }

    async fn persist_in_kubeadm_config(&self, api: &Api) -> Result<()> {
        let selection = Selection::all("v1", "ConfigMap", "kube-system").named("kubeadm-config");
        let config_map: ConfigMap = api.get_view(selection).await?;
        let mut config =
            yaml::document(config_map.get_value("ClusterConfiguration"), "kubeadm-config").map_err(Error::failed)?;
        let section = match self.component {
            Component::Etcd => &mut config["etcd"]["local"],
            Component::KubeApiserver => &mut config["apiServer"],
            Component::KubeControllerManager => &mut config["controllerManager"],
            _ => &mut config["scheduler"],
        };
        let mut arguments = section["extraArgs"].as_array().cloned().unwrap_or_default();
        for (name, values) in self.flags.entries() {
            arguments.retain(|argument| argument["name"] != name);
            arguments.extend(values.iter().map(|value| json!({"name": name, "value": value})));
        }
        section["extraArgs"] = arguments.into();
        for mount in self.mounts.iter().flatten() {
            let read_only = mount.read_only.unwrap_or(true);
            let volume = json!({"name": mount.build_volume_name(), "hostPath": mount.host_path, "mountPath": mount.get_container_path(), "readOnly": read_only});
            upsert_entry(&mut section["extraVolumes"], "mountPath", volume);
        }
        api.merge(selection, &json!({"data": {"ClusterConfiguration": yaml::write(&config)}})).await.map(drop)
    }
}

fn upsert_entry(list: &mut Value, key: &str, entry: Value) {
    let mut entries = list.as_array().cloned().unwrap_or_default();
    match entries.iter_mut().find(|existing| existing[key] == entry[key]) {
        Some(existing) => *existing = entry,
        None => entries.push(entry),
    }
    *list = entries.into();
}

/// Requires that the component has no pending restart, and that etcd or an apiserver passes its health check.
pub(crate) async fn require_serving(context: &Context, node: &Node, component: Component) -> Result<()> {
    context.faults.pending_restarts.require_new_process(node, component).await?;
    match component {
        Component::KubeApiserver => context.cluster().api().require_readyz(node).await,
        Component::Etcd => node.require_healthy_etcd().await,
        _ => Ok(()),
    }
}

#[async_trait]
impl Action for SetFlags {
    async fn run(&self, context: &Context) -> Result<()> {
        let nodes = context.cluster().nodes(&self.get_node_names()).await?;
        if self.persist == Some(true) {
            self.persist_in_kubeadm_config(context.cluster().api()).await?;
        }
        let Some(within) = self.rolling else {
            return try_join_all(nodes.into_iter().map(|node| self.apply_to_node(context, node))).await.map(drop);
        };
        for node in nodes {
            self.apply_to_node(context, node).await?;
            let budget = Budget { within, ..Budget::default() };
            context.wait("serving", budget, &mut Poll(|| require_serving(context, node, self.component))).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.require(
            "component",
            self.component != Component::Containerd,
            "containerd is set up by its config file; use `writeFile` and `restart`",
        );
        checker.component("node", &self.get_node_names(), self.component);
        checker.require("flags", !self.flags.0.is_empty() || self.mounts.is_some(), "there is nothing to change");
        self.flags.check(checker);
        if self.component == Component::Kubelet {
            let is_plain = self
                .flags
                .entries()
                .flat_map(|(_, values)| values)
                .all(|value| !value.contains([' ', '"', '\'', '\\', '\n']));
            checker.require("flags", is_plain, "the kubelet's flags file cannot hold spaces, quotes or backslashes");
            checker.require(
                "",
                self.mounts.is_none() && self.persist.is_none(),
                "`mounts` and `persist` are for static pods",
            );
        }
        let mounts_into_etcd = self.component == Component::Etcd && self.mounts.is_some();
        checker.require(
            "persist",
            self.persist != Some(true) || !mounts_into_etcd,
            "kubeadm's configuration has no mounts for etcd",
        );
        for (index, mount) in self.mounts.iter().flatten().enumerate() {
            checker.node_path(&format!("mounts.{index}.hostPath"), &mount.host_path);
            checker.node_path(&format!("mounts.{index}.mountPath"), &mount.mount_path);
        }
        if let Some(within) = self.rolling {
            checker.budget("rolling", within, None);
        }
    }
}
