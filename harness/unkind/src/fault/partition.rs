//! Drops packets between nodes, or between an apiserver and its etcd, with one nftables table for each partition.

use async_trait::async_trait;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

pub use super::partition_steps::{Heal, Partition};
use super::{Fault, FaultContext, packet_match::PROBE_PORT};
use crate::{
    cluster::{Cluster, Component, IpFamily, LOAD_BALANCER, Node, Role},
    engine::ContainerState,
    model::{Error, FaultTarget, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

pub(super) const PROBE_ADDRESS: &str = include_str!("scripts/probe-address.bash");

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NetworkPartition {
    table_name: String,
    description: String,
    filters: Vec<PacketFilter>,
}

/// The rule of one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PacketFilter {
    node: String,
    /// The nftables expression that matches the incoming packets to drop.
    expression: String,
    /// Each `ADDRESS:PORT` that the rule makes unreachable from the node.
    blocked_addresses: Vec<String>,
}

impl NetworkPartition {
    fn new(description: String, filters: Vec<PacketFilter>) -> Self {
        Self { table_name: format!("unkind_partition_{:08x}", fastrand::u32(..)), description, filters }
    }

    /// Plans the partition of `nodes` from those of `peers` that are not among them.
    pub(super) async fn plan_for_nodes(cluster: &Cluster, nodes: &[&Node], mut peers: Vec<&Node>) -> Result<Self> {
        peers.retain(|peer| nodes.iter().all(|node| node.name() != peer.name()));
        require!(!peers.is_empty(), "there is no node on the other side");
        let mut filters = build_node_filters(cluster, nodes, &peers).await?;
        filters.extend(build_node_filters(cluster, &peers, nodes).await?);
        Ok(Self::new(format!("{} from {}", join_node_names(nodes), join_node_names(&peers)), filters))
    }

    /// Plans the partition of the apiserver on each of `nodes` from its etcd.
    pub(super) async fn plan_for_etcd(cluster: &Cluster, nodes: &[&Node]) -> Result<Self> {
        let filters = try_join_all(nodes.iter().map(|node| build_etcd_filter(cluster, node))).await?;
        Ok(Self::new(format!("kube-apiserver from etcd on {}", join_node_names(nodes)), filters))
    }

    pub(crate) fn has_filter_on(&self, node: &Node) -> bool {
        self.filters.iter().any(|filter| filter.node == node.name())
    }

    /// Returns each node name with an address that it cannot reach.
    fn list_blocked_links(&self) -> Vec<(&str, &str)> {
        let links = self
            .filters
            .iter()
            .flat_map(|filter| filter.blocked_addresses.iter().map(|address| (filter.node.as_str(), address.as_str())));
        links.collect()
    }
}

#[async_trait]
impl Fault for NetworkPartition {
    fn describe_injection(&self) -> String {
        format!("partitioned {}", self.description)
    }

    fn describe_revert(&self) -> String {
        format!("healed the partition of {}", self.description)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        self.filters.iter().map(|filter| FaultTarget::from_node(&filter.node)).collect()
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        for filter in &self.filters {
            context.cluster.node(&filter.node).await?.require_state(&[ContainerState::Running]).await?;
        }
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let injections = self.filters.iter().map(async |filter| {
            let node = context.cluster.node(&filter.node).await?;
            node.script(include_str!("scripts/drop-packets.bash"), &[&self.table_name, &filter.expression]).await
        });
        try_join_all(injections).await.map(drop)
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        wait_for_reachability(&context.cluster, self.list_blocked_links(), false).await
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let deletions = self.filters.iter().map(async |filter| {
            let node = context.cluster.node(&filter.node).await?;
            // A stopped node has lost its rules, and can neither send nor answer a probe.
            if node.get_state().await? == ContainerState::Exited {
                return Ok(Some(node));
            }
            node.delete_nftables_table(&self.table_name).await.map(|()| None)
        });
        let stopped_nodes: Vec<&Node> = try_join_all(deletions).await?.into_iter().flatten().collect();
        let mut other_partitions = context.list_faults::<Self>();
        other_partitions.retain(|other| other.table_name != self.table_name);
        let mut links = self.list_blocked_links();
        links.retain(|link @ &(node_name, address)| {
            stopped_nodes.iter().all(|node| node.name() != node_name && node.authority(PROBE_PORT) != address)
                && other_partitions.iter().all(|other| !other.list_blocked_links().contains(link))
        });
        wait_for_reachability(&context.cluster, links, true).await
    }
}

async fn wait_for_reachability(cluster: &Cluster, links: Vec<(&str, &str)>, expects_reachable: bool) -> Result<()> {
    let require_reachability = async |node_name: &str, address: &str| {
        let node = cluster.node(node_name).await?;
        let is_reachable = node.script(PROBE_ADDRESS, &[address]).await?.trim() == "reachable";
        let actual = if is_reachable { "can still" } else { "still cannot" };
        require!(is_reachable == expects_reachable, "node {node} {actual} reach {address}");
        Ok(())
    };
    let require_reachability = &require_reachability;
    let mut verifications = Vec::new();
    for (node_name, address) in links {
        verifications.push(retry_with_timeout(SHORT_TIMEOUT, move || require_reachability(node_name, address)));
    }
    try_join_all(verifications).await.map(drop)
}

/// Builds the filters with which `receivers` drop the packets of `senders`.
async fn build_node_filters(cluster: &Cluster, receivers: &[&Node], senders: &[&Node]) -> Result<Vec<PacketFilter>> {
    let mut containers: Vec<String> = senders.iter().map(|node| node.container.clone()).collect();
    // The load balancer would bypass the partition, so it joins the side that has the majority of the control planes.
    let control_plane_count = cluster.topology.count_control_planes();
    let sender_count = senders.iter().filter(|node| node.role() == Role::ControlPlane).count();
    if control_plane_count > 1 && 2 * sender_count > control_plane_count {
        containers.push(format!("{}-{LOAD_BALANCER}", cluster.name()));
    }
    // A MAC address matches the traffic of the node's pods too.
    let mac_addresses =
        try_join_all(containers.iter().map(|container| cluster.engine.find_mac_address(container))).await?;
    let mac_addresses: Option<Vec<String>> = mac_addresses.into_iter().collect();
    let mac_addresses = mac_addresses.ok_or_else(|| Error::failed("a stopped node cannot be cut off"))?;
    let build_filter = |node: &&Node| PacketFilter {
        node: node.name().into(),
        expression: format!("ether saddr {{ {} }}", mac_addresses.join(", ")),
        blocked_addresses: senders.iter().map(|sender| sender.authority(PROBE_PORT)).collect(),
    };
    Ok(receivers.iter().map(build_filter).collect())
}

/// Builds the filter that drops connections to etcd's loopback address, which only the apiserver uses.
async fn build_etcd_filter(cluster: &Cluster, node: &Node) -> Result<PacketFilter> {
    let (expression, address) = match cluster.topology.ip_family {
        IpFamily::Ipv6 => ("ip6 daddr ::1 tcp dport 2379", "[::1]:2379"),
        IpFamily::Ipv4 | IpFamily::Dual => ("ip daddr 127.0.0.1 tcp dport 2379", "127.0.0.1:2379"),
    };
    let servers = node.read_manifest(Component::KubeApiserver).await?.0.get_flag("etcd-servers").unwrap_or_default();
    if servers != format!("https://{address}") {
        let message =
            format!("kube-apiserver on {node} has --etcd-servers={servers}, and only {address} can be partitioned");
        return Err(Error::invalid(message).with_hint("partition the node itself"));
    }
    Ok(PacketFilter {
        node: node.name().into(),
        expression: expression.into(),
        blocked_addresses: vec![address.into()],
    })
}

fn join_node_names(nodes: &[&Node]) -> String {
    nodes.iter().map(|node| node.name()).collect::<Vec<_>>().join(", ")
}
