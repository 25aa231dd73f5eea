//! Creates copies of kind's containers, for clones and spare nodes.

use std::net::TcpListener;

use futures::future::try_join_all;

use super::ClusterProvisioner;
use crate::{
    cluster::{Cluster, LOAD_BALANCER, Member, Role},
    engine::{ContainerSpec, ResourceGroup},
    model::{ErrorContext, Result},
};

/// A cluster starts with few CPU shares, so that it does not slow one that is being timed.
pub(super) const STARTING_CPU_SHARES: i64 = 256;
const DEFAULT_CPU_SHARES: i64 = 1024;
const API_PORT: &str = "6443/tcp";

impl ClusterProvisioner<'_> {
    /// Creates the container of the node `node_name` in `group` from another container's `spec`, and returns its name.
    pub(super) async fn create_node_container(
        &self,
        spec: ContainerSpec,
        group: &ResourceGroup,
        node_name: &str,
    ) -> Result<String> {
        let spec = spec
            .with_labels(group.get_labels())
            .with_labels([("io.x-k8s.kind.cluster".into(), group.name.clone())])
            .with_network(&group.name, format!("unkind-{node_name}"))
            .with_cpu_shares(STARTING_CPU_SHARES)
            .reassign_host_ports(&self.order.topology.list_fixed_ports(), find_free_port)?;
        let container = format!("{}-{node_name}", group.name);
        self.engine.create_container(&container, spec).await.map(|()| container)
    }

    /// Starts a node that has not joined the cluster, if the topology has one.
    pub(super) async fn create_spare(&self, group: &ResourceGroup) -> Result<()> {
        let [.., template, spare @ Member { role: Role::Spare, .. }] = &self.order.topology.members[..] else {
            return Ok(());
        };
        let spec = self.engine.read_container_spec(&format!("{}-{}", group.name, template.name)).await?;
        let spec = spec
            .with_hostname(Member::spare().hostname())
            .without_ports()
            .with_labels([("io.x-k8s.kind.role".into(), "worker".into())]);
        let container = self.create_node_container(spec, group, &spare.name).await?;
        self.engine.start_container(&container).await
    }

    pub(super) async fn find_api_port(&self, container: &str) -> Result<Option<u16>> {
        Ok(self.engine.read_container_spec(container).await?.find_host_port(API_PORT))
    }
}

/// A port that the engine chose would change when the node restarts. This one is below the ephemeral range, from which
/// an outgoing connection could take it while the node is stopped.
fn find_free_port() -> Result<u16> {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).take(100);
    let free_port = candidates.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    free_port.ok_or("none is free").or_inconclusive("choosing a port on loopback")
}

impl Cluster {
    /// Gives the cluster the default CPU shares, before anything is timed on it.
    pub(crate) async fn restore_cpu_shares(&self) -> Result<()> {
        let balancer = (self.topology.count_control_planes() > 1).then(|| format!("{}-{LOAD_BALANCER}", self.name));
        let containers = self.nodes.iter().map(|node| &node.container).chain(&balancer);
        try_join_all(containers.map(|container| self.engine.set_cpu_shares(container, DEFAULT_CPU_SHARES))).await?;
        Ok(())
    }
}
