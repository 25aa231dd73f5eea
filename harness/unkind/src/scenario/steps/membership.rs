//! Resets nodes, and joins them to the cluster.

use async_trait::async_trait;
use serde_json::json;

use crate::{
    cluster::{Component, Node, Role, Selection},
    model::{FaultTarget, Names, Result, ScenarioDuration, fields, secs},
    require,
    scenario::{Action, Checker, Context},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

/// The files that kubeadm expects on a joining control plane.
const SHARED_KEYS: [&str; 8] =
    ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key", "etcd/ca.crt", "etcd/ca.key"];
const JOIN_CONFIG: &str = "/kind/unkind-join.yaml";

fields! {
    /// Resets nodes to their state before they joined, as after a reinstall. Their Node objects and etcd members
    /// remain.
    Wipe {
        /// The nodes.
        node: Names,
    } optional {}
}

/// Returns one path per line.
async fn list_kubeadm_paths(node: &Node) -> Result<String> {
    node.script(include_str!("scripts/list-kubeadm-paths.bash"), &[&node.read_etcd_data_directory().await]).await
}

async fn stop_kubelet_and_containers(node: &Node) -> Result<()> {
    node.script(include_str!("scripts/stop-kubelet-and-containers.bash"), &[]).await.map(drop)
}

#[async_trait]
impl Action for Wipe {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in context.cluster().nodes(&self.node).await? {
            for path in list_kubeadm_paths(node).await?.lines() {
                node.require_not_mounted(path).await?;
            }
            stop_kubelet_and_containers(node).await?;
            for path in list_kubeadm_paths(node).await?.lines() {
                node.remove(path).await?;
            }
            let mut removed_targets = Vec::new();
            for component in Component::CONTROL_PLANE.into_iter().chain([Component::Kubelet]) {
                retry_with_timeout(SHORT_TIMEOUT, || node.require_stopped(component)).await?;
                removed_targets.push(FaultTarget::from_component(node, component));
            }
            context.faults.pending_restarts.cancel_restarts(&FaultTarget::from_node(node));
            context.faults.end_removed_faults(&removed_targets)?;
            context.fault(format_args!("wiped node {node}"));
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
    }
}

fields! {
    /// Joins the spare node, or a wiped one in its old role, with `kubeadm join` and a new token.
    Join {
        /// The node.
        node: String,
    } optional {
        /// The timeout of each of kubeadm's phases. By default, 60s.
        timeout: ScenarioDuration,
    }
}

#[async_trait]
impl Action for Join {
    async fn run(&self, context: &Context) -> Result<()> {
        let (cluster, timeout) = (context.cluster(), self.timeout.unwrap_or(secs(60)));
        let node = cluster.node(&self.node).await?;
        require!(!node.has_joined().await?, "node {node}: it has joined already");
        let create_token = |control_plane| async move {
            Node::run_program(control_plane, &["timeout", "20", "kubeadm", "token", "create", "--print-join-command"])
                .await
                .map(|line| (control_plane, line))
        };
        let (control_plane, join_command) = cluster.run_on_other_control_plane(node, create_token).await?;
        let arguments: Vec<&str> = join_command.split_whitespace().collect();
        let get_value_after = |name: &str| arguments.iter().skip_while(|argument| **argument != name).nth(1).copied();
        let ca_hashes: Vec<&str> =
            arguments.iter().copied().filter(|argument| argument.starts_with("sha256:")).collect();

        let mut config = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": {"apiServerEndpoint": get_value_after("join"), "token": get_value_after("--token"), "caCertHashes": ca_hashes}},
            "nodeRegistration": {"criSocket": "unix:///run/containerd/containerd.sock", "kubeletExtraArgs": [{"name": "node-ip", "value": node.address()}]},
            "timeouts": {"discovery": timeout, "tlsBootstrap": timeout, "etcdAPICall": timeout, "kubernetesAPICall": timeout},
            // As in kind: these checks do not apply to a container, and would pull images.
            "skipPhases": ["preflight"],
        });
        control_plane.copy("/etc/containerd/config.toml", node, "/etc/containerd/config.toml").await?;
        if node.role() == Role::Spare {
            node.run_program(&["systemctl", "restart", "containerd"]).await?;
        }
        if node.role() == Role::ControlPlane {
            config["controlPlane"] =
                json!({"localAPIEndpoint": {"advertiseAddress": node.address(), "bindPort": 6443}});
            for path in SHARED_KEYS.map(|name| format!("/etc/kubernetes/pki/{name}")) {
                control_plane.copy(&path, node, &path).await?;
            }
        }
        node.write(JOIN_CONFIG, config.to_string(), Some(0o600)).await?;

        let output = node
            .exec(&["kubeadm", "join", "--config", JOIN_CONFIG], &[])
            .await
            .map_err(|error| node.add_error_context(error))?;
        require!(
            output.code == 0,
            "kubeadm join on {node} exited with {}: {}",
            output.code,
            crate::model::get_last_lines(&output.stderr, 5)
        );
        let name = node.object_name();
        retry_with_timeout(SHORT_TIMEOUT, || cluster.api().get(Selection::all("v1", "Node", "*").named(&name))).await?;
        context.fault(format_args!("joined node {node}"));
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.node("node", &self.node);
    }
}
