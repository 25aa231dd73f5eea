//! A running cluster: its nodes, their components, and its API.

mod api;
mod command;
mod component;
mod containers;
mod credentials;
mod descriptor;
mod discovery;
mod etcd;
mod etcd_tool;
mod exits;
mod files;
mod kind_config;
pub(crate) mod kinds;
mod kubeconfig;
pub(crate) mod label_selector;
mod lenient;
mod load;
mod manifest;
mod node;
pub(crate) mod object_events;
mod objects;
pub(crate) mod probe_objects;
mod secrets;
mod shortage;
mod topology;
pub(crate) mod validation;
pub(crate) mod watch;

use std::path::{Path, PathBuf};

pub use api::Api;
pub(crate) use api::{ADMIN_KUBECONFIG, ApiCredentials};
pub(crate) use component::Signal;
pub use component::{Component, Process};
pub(crate) use containers::{PodContainer, RUN_IN_POD_NETWORK, RunningPod};
pub(crate) use descriptor::{ClusterDescriptor, KUBECONFIG_FILE_NAME};
pub(crate) use discovery::ResolvedKind;
pub(crate) use etcd::ALARMS;
pub(crate) use etcd_tool::FIND_ETCD_TOOL;
pub(crate) use exits::Exit;
pub(crate) use manifest::Manifest;
pub use node::Node;
pub(crate) use node::{DELETE_NFTABLES_TABLE, authority};
pub(crate) use objects::{Selection, describe};
pub(crate) use secrets::SecretTracker;
pub(crate) use shortage::run_with_resource_check;
pub(crate) use topology::{ETCD_LEADER, IpFamily, LOAD_BALANCER, Member};
pub use topology::{PROFILES, Role, Topology};

use crate::{
    engine::Engine,
    image::NodeImage,
    model::{Error, Result},
};

/// The namespace of unkind's own probes and monitors.
pub(crate) const HARNESS_NAMESPACE: &str = "unkind-system";

pub(crate) const DEFAULT_DNS_DOMAIN: &str = "cluster.local";

/// Marks the API object of a static pod.
pub(crate) const MIRROR_POD_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Whether a cluster can reach anything but itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Egress {
    /// Nodes and pods reach only each other and their services.
    #[default]
    Deny,
    /// They also reach the host, and whatever it reaches.
    Allow,
}

/// A running cluster.
pub struct Cluster {
    pub(crate) engine: Engine,
    pub(crate) name: String,
    pub(crate) labels: std::collections::HashMap<String, String>,
    pub(crate) directory: PathBuf,
    pub(crate) topology: Topology,
    pub(crate) image: NodeImage,
    pub(crate) nodes: Vec<Node>,
    pub(crate) api: Api,
    pub(crate) offline: bool,
    pub(crate) egress: Egress,
    pub(crate) secret_tracker: SecretTracker,
}

impl Cluster {
    /// Its name, as `kind get clusters` lists it. Its network has the same one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its API.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Its private kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.api.kubeconfig
    }

    /// The image that its nodes run.
    pub fn image(&self) -> &NodeImage {
        &self.image
    }

    /// The nodes with these names, or in these groups.
    pub async fn nodes(&self, names: &[String]) -> Result<Vec<&Node>> {
        self.resolve_nodes(names, &mut None).await
    }

    /// Substitutes `etcd_leader` for `etcd-leader` in `names`. If it is `None`, it is first set to the current leader.
    pub(crate) async fn resolve_nodes(&self, names: &[String], etcd_leader: &mut Option<String>) -> Result<Vec<&Node>> {
        let mut names = names.to_vec();
        for name in names.iter_mut().filter(|name| *name == ETCD_LEADER) {
            *name = match etcd_leader {
                Some(leader) => leader.clone(),
                None => etcd_leader.insert(self.find_etcd_leader().await?.name().into()).clone(),
            };
        }
        let members = self.topology.select(&names)?;
        Ok(self.nodes.iter().filter(|node| members.contains(&&node.member)).collect())
    }

    /// The one node with this name.
    pub async fn node(&self, name: &str) -> Result<&Node> {
        match self.nodes(&[name.into()]).await?.as_slice() {
            [node] => Ok(node),
            nodes => Err(Error::invalid(format!("`{name}` is {} nodes, and this needs one", nodes.len()))),
        }
    }

    /// The nodes that run the control plane.
    pub fn control_planes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| node.member.role == Role::ControlPlane)
    }

    /// Runs `operation` on each control plane except `excluded_node`, until it succeeds. Returns the last result.
    pub(crate) async fn run_on_other_control_plane<'a, T, E: From<Error>, F: Future<Output = Result<T, E>>>(
        &'a self,
        excluded_node: &Node,
        operation: impl Fn(&'a Node) -> F,
    ) -> Result<T, E> {
        let mut result = Err(Error::failed(format!("there is no control plane but {excluded_node}")).into());
        for node in self.control_planes().filter(|node| node.name() != excluded_node.name()) {
            result = operation(node).await;
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// Lists all nodes, except a spare node that has not joined.
    pub(crate) async fn list_joined_nodes(&self) -> Result<Vec<&Node>> {
        let mut joined = Vec::new();
        for node in &self.nodes {
            if node.role() != Role::Spare || node.has_joined().await.unwrap_or(false) {
                joined.push(node);
            }
        }
        Ok(joined)
    }

    /// Returns the node whose Node object is called `name`.
    pub(crate) fn find_node_by_object_name(&self, name: &str) -> Result<&Node> {
        let node = self.nodes.iter().find(|node| node.object_name() == name);
        node.ok_or_else(|| Error::failed(format!("Node {name} is none of this cluster's containers")))
    }

    /// The host's address on the cluster's network.
    pub async fn gateway(&self) -> Result<String> {
        self.nodes[0].read_gateway_address().await
    }
}
