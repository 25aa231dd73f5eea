//! The description of a cluster, saved as `cluster.json` so that another process can attach to it.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Api, ApiCredentials, Cluster, Egress, Member, Node, SecretTracker, Topology};
use crate::{
    engine::Engine,
    host::{directories, yaml},
    image::NodeImage,
    model::{Error, ErrorContext, Result},
};

const FILE_NAME: &str = "cluster.json";
pub(crate) const KUBECONFIG_FILE_NAME: &str = "kubeconfig";

/// Everything about a cluster that is fixed when its containers are created.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterDescriptor {
    pub name: String,
    /// The labels of its containers and its network.
    pub labels: HashMap<String, String>,
    pub topology: Topology,
    pub image: NodeImage,
    pub egress: Egress,
    pub offline: bool,
    /// The loopback port of the load balancer, or of the only apiserver.
    pub api_port: u16,
    /// The loopback port of each apiserver, by node name.
    pub node_api_ports: BTreeMap<String, u16>,
}

impl ClusterDescriptor {
    pub(crate) fn save(&self, directory: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).or_inconclusive("serializing the cluster descriptor")?;
        directories::write_atomically(&directory.join(FILE_NAME), json, 0o600)
    }

    /// Builds the cluster whose private directory is `directory`. It sends no request.
    pub(crate) fn into_cluster(
        self,
        engine: &Engine,
        directory: PathBuf,
        credentials: ApiCredentials,
    ) -> Result<Cluster> {
        let Self { name, labels, topology, image, egress, offline, api_port, node_api_ports } = self;
        let build_node = |member: &Member| Node {
            api_port: node_api_ports.get(&member.name).copied(),
            ..Node::new(engine, &name, &topology, member)
        };
        let nodes: Vec<Node> = topology.members.iter().map(build_node).collect();
        let control_planes = nodes[..topology.count_control_planes()].to_vec();
        let api = Api::new(directory.join(KUBECONFIG_FILE_NAME), api_port, control_planes, credentials)?;
        let (engine, secret_tracker) = (engine.clone(), SecretTracker::default());
        Ok(Cluster { engine, name, labels, directory, topology, image, nodes, api, offline, egress, secret_tracker })
    }
}

impl Cluster {
    /// Attaches to the cluster that was saved in `directory`. No other process can use it until the lock is dropped.
    pub(crate) async fn attach(engine: &Engine, directory: PathBuf) -> Result<(Arc<Self>, File)> {
        let path = directory.join(FILE_NAME);
        let descriptor: ClusterDescriptor = directories::read_json(&path)?.ok_or_else(|| {
            Error::inconclusive(format!("{} does not exist", path.display()))
                .with_hint("the cluster is still being created, or belongs to an older unkind or another UNKIND_CACHE")
        })?;
        let lock = directories::lock_directory(&directory).await?.ok_or_else(|| {
            Error::inconclusive(format!("cluster {} is in use by another unkind process", descriptor.name))
                .with_hint("wait for that run to end, or interrupt it")
        })?;
        let path = directory.join(KUBECONFIG_FILE_NAME);
        let credentials = ApiCredentials::from_kubeconfig(&yaml::read(&path)?, &path.display().to_string())?;
        Ok((Arc::new(descriptor.into_cluster(engine, directory, credentials)?), lock))
    }

    /// Builds a `three` cluster that has no containers, for tests of the logic that sends no request.
    #[cfg(test)]
    pub(crate) fn build_disconnected(directory: &Path) -> Arc<Self> {
        let descriptor = ClusterDescriptor {
            name: "unkind-disconnected".into(),
            labels: HashMap::new(),
            topology: Topology::named("three", directory).unwrap(),
            image: NodeImage::default(),
            egress: Egress::Deny,
            offline: true,
            api_port: 0,
            node_api_ports: BTreeMap::new(),
        };
        descriptor.save(directory).unwrap();
        let credentials = ApiCredentials { authority_data: String::new(), user: serde_json::json!({}) };
        Arc::new(
            descriptor.into_cluster(&Engine::build_disconnected(directory), directory.into(), credentials).unwrap(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn attach_restores_the_saved_cluster_for_one_owner_at_a_time() {
        let directory = tempfile::tempdir().unwrap();
        let original = Cluster::build_disconnected(directory.path());
        let attach = || Cluster::attach(&original.engine, directory.path().into());
        let (attached, lock) = attach().await.unwrap();
        let describe_nodes = |cluster: &Cluster| {
            cluster.nodes.iter().map(|node| format!("{} {}", node.container, node.address)).collect::<Vec<_>>()
        };
        assert_eq!(describe_nodes(&attached), describe_nodes(&original));
        assert!(attach().await.err().unwrap().to_string().contains("is in use by another unkind process"));
        drop(lock);
        assert!(attach().await.is_ok());
    }
}
