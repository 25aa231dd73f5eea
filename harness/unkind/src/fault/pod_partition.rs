//! Drops packets inside the network namespaces of pods, where the rules do not depend on the CNI or on kube-proxy.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
};

use async_trait::async_trait;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::{
    Fault, FaultContext, Pods,
    packet_match::{Endpoints, format_set},
    partition::PROBE_ADDRESS,
};
use crate::{
    cluster::{Cluster, DELETE_NFTABLES_TABLE, PodContainer, RUN_IN_POD_NETWORK},
    model::{Error, FaultTarget, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

/// The chain of `drop-pod-packets.bash` that drops an outgoing packet.
const DISCARD: &str = "goto discard";
const MAX_DESCRIBED_PODS: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodPartition {
    table_name: String,
    description: String,
    filters: Vec<PodFilter>,
    /// Connections that must time out. They exercise every filter, and their count is linear in that of the pods.
    probes: Vec<(PodContainer, SocketAddr)>,
    /// Includes the pods on the sending side of a one-way partition, which have no filter.
    targets: Vec<FaultTarget>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodFilter {
    sandbox: PodContainer,
    incoming_rules: String,
    outgoing_rules: String,
}

struct AddressedPod {
    sandbox: PodContainer,
    addresses: Vec<IpAddr>,
}

async fn resolve_pods(context: &FaultContext, pods: &Pods) -> Result<Vec<AddressedPod>> {
    let add_addresses =
        async |sandbox| Ok(AddressedPod { addresses: context.cluster.list_pod_addresses(&sandbox).await?, sandbox });
    try_join_all(pods.resolve_sandboxes(context).await?.into_iter().map(add_addresses)).await
}

fn describe_pods(pods: &[AddressedPod]) -> String {
    let names = pods.iter().take(MAX_DESCRIBED_PODS).map(|pod| pod.sandbox.to_string());
    let rest = (pods.len() > MAX_DESCRIBED_PODS).then(|| format!("{} more pods", pods.len() - MAX_DESCRIBED_PODS));
    Vec::from_iter(names.chain(rest)).join(", ")
}

fn collect_addresses(pods: &[AddressedPod]) -> Endpoints {
    Endpoints { addresses: pods.iter().flat_map(|pod| pod.addresses.clone()).collect(), ports: BTreeSet::new() }
}

impl AddressedPod {
    /// Builds the filter that drops all packets from and to `remotes`.
    fn build_filter(&self, remotes: &[Endpoints]) -> PodFilter {
        let format_rules =
            |side, statement| remotes.iter().map(|remote| remote.format_rules(side, statement)).collect();
        let (incoming_rules, outgoing_rules) = (format_rules('s', "drop"), format_rules('d', DISCARD));
        PodFilter { sandbox: self.sandbox.clone(), incoming_rules, outgoing_rules }
    }

    /// Builds the filter that drops the connections from `clients`, and keeps those that this pod opens to them.
    async fn build_one_way_filter(&self, cluster: &Cluster, clients: &Endpoints) -> Result<PodFilter> {
        // conntrack cannot tell the direction of a TCP connection that is older than the filter, but its port does.
        let command = ["ss", "--tcp", "--listening", "--numeric", "--no-header"];
        let sockets = cluster.run_for_container(&self.sandbox, RUN_IN_POD_NETWORK, &command).await?;
        let parse_port = |line: &str| line.split_whitespace().nth(3)?.rsplit(':').next()?.parse::<u16>().ok();
        let ports: BTreeSet<u16> = sockets.lines().filter_map(parse_port).collect();
        let mut incoming_rules = clients.format_rules('s', "tcp flags & (syn | ack) == syn drop")
            + &clients.format_rules('s', "meta l4proto != tcp ct direction original drop");
        // This rule also makes conntrack see the datagrams that the pod sends.
        let mut outgoing_rules =
            clients.format_rules('d', &format!("meta l4proto != tcp ct direction reply {DISCARD}"));
        if !ports.is_empty() {
            incoming_rules += &clients.format_rules('s', &format!("tcp dport {} drop", format_set(&ports)));
            outgoing_rules += &clients.format_rules('d', &format!("tcp sport {} {DISCARD}", format_set(&ports)));
        }
        Ok(PodFilter { sandbox: self.sandbox.clone(), incoming_rules, outgoing_rules })
    }

    fn build_probe(&self, remotes: &[Endpoints]) -> Result<(PodContainer, SocketAddr)> {
        let address = remotes.iter().find_map(|remote| remote.find_probe_address(&self.addresses));
        let error = || Error::failed(format!("the other side has no address that {} can connect to", self.sandbox));
        Ok((self.sandbox.clone(), address.ok_or_else(error)?))
    }
}

/// Pairs the pods of the two sides so that each is in at least one probe.
fn build_pair_probes(clients: &[AddressedPod], servers: &[AddressedPod]) -> Result<Vec<(PodContainer, SocketAddr)>> {
    let pairs = clients.iter().cycle().zip(servers.chunks(1).cycle()).take(clients.len().max(servers.len()));
    pairs.map(|(client, server)| client.build_probe(&[collect_addresses(server)])).collect()
}

impl PodPartition {
    fn new<'a>(description: String, pods: impl IntoIterator<Item = &'a AddressedPod>) -> Self {
        let targets = pods.into_iter().map(|pod| pod.sandbox.get_target()).collect();
        let table_name = format!("unkind_partition_{:08x}", fastrand::u32(..));
        Self { table_name, description, filters: Vec::new(), probes: Vec::new(), targets }
    }

    /// Plans the partition of `pods` from `remotes`, which are called `remote_name`.
    pub(super) async fn plan_for_endpoints(
        context: &FaultContext,
        pods: &Pods,
        remote_name: &str,
        remotes: &[Endpoints],
    ) -> Result<Self> {
        let pods = resolve_pods(context, pods).await?;
        Ok(Self {
            filters: pods.iter().map(|pod| pod.build_filter(remotes)).collect(),
            probes: pods.iter().map(|pod| pod.build_probe(remotes)).collect::<Result<_>>()?,
            ..Self::new(format!("{} from {remote_name}", describe_pods(&pods)), &pods)
        })
    }

    /// Plans the partition of `pods` from those of `peers` that are not among them.
    pub(super) async fn plan_for_peers(
        context: &FaultContext,
        pods: &Pods,
        peers: &Pods,
        is_one_way: bool,
    ) -> Result<Self> {
        let (pods, mut peers) = tokio::try_join!(resolve_pods(context, pods), resolve_pods(context, peers))?;
        peers.retain(|peer| pods.iter().all(|pod| pod.sandbox != peer.sandbox));
        require!(!peers.is_empty(), "there is no pod on the other side: `pods` selects every pod of `fromPods`");
        let suffix = if is_one_way { ", one-way" } else { "" };
        let description = format!("{} from {}{suffix}", describe_pods(&pods), describe_pods(&peers));
        let mut partition = Self::new(description, pods.iter().chain(&peers));
        partition.probes = build_pair_probes(&pods, &peers)?;
        // A client sees only the cluster IP of a Service, so the server's filter is the one that matches such traffic.
        if is_one_way {
            let clients = collect_addresses(&pods);
            let filters = peers.iter().map(|peer| peer.build_one_way_filter(&context.cluster, &clients));
            partition.filters = try_join_all(filters).await?;
        } else {
            partition.probes.extend(build_pair_probes(&peers, &pods)?);
            for (side, other_side) in [(&pods, &peers), (&peers, &pods)] {
                let remotes = [collect_addresses(other_side)];
                partition.filters.extend(side.iter().map(|pod| pod.build_filter(&remotes)));
            }
        }
        Ok(partition)
    }
}

#[async_trait]
impl Fault for PodPartition {
    fn describe_injection(&self) -> String {
        format!("partitioned {}", self.description)
    }

    fn describe_revert(&self) -> String {
        format!("healed the partition of {}", self.description)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        self.targets.clone()
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let injections = self.filters.iter().map(async |filter| {
            let arguments = [self.table_name.as_str(), &filter.incoming_rules, &filter.outgoing_rules];
            let script = include_str!("scripts/drop-pod-packets.bash");
            context.cluster.run_for_container(&filter.sandbox, script, &arguments).await
        });
        try_join_all(injections).await.map(drop)
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let mut verifications = Vec::new();
        for (sandbox, address) in &self.probes {
            verifications.push(retry_with_timeout(SHORT_TIMEOUT, move || async move {
                let output = run_network_script(&context.cluster, sandbox, PROBE_ADDRESS, &address.to_string()).await?;
                let output = output.ok_or_else(|| Error::failed(format!("{sandbox} has exited")).into_final())?;
                require!(output.trim() == "unreachable", "{sandbox} can still reach {address}");
                Ok(())
            }));
        }
        try_join_all(verifications).await.map(drop)
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        // The rules of a pod that has exited are gone with its network namespace.
        let deletions = self.filters.iter().map(async |filter| {
            run_network_script(&context.cluster, &filter.sandbox, DELETE_NFTABLES_TABLE, &self.table_name).await
        });
        try_join_all(deletions).await.map(drop)
    }
}

/// Runs `script` in the pod's network namespace. Returns `None` if the pod has exited.
async fn run_network_script(
    cluster: &Cluster,
    sandbox: &PodContainer,
    script: &str,
    argument: &str,
) -> Result<Option<String>> {
    cluster.run_if_running(sandbox, RUN_IN_POD_NETWORK, &["bash", "-ec", script, "bash", argument]).await
}
