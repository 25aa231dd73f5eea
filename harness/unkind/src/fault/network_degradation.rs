//! Delays, drops and rate-limits packets with a process on the node that holds them in an NFQUEUE.
//!
//! netem is not used, because some kernels are built without it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    Fault, FaultContext, FaultStep, Pods, RecoveryMode, StepValidator,
    units::{parse_data_rate, parse_percentage, validate_text},
};
use crate::{
    cluster::{Member, Node, PodContainer},
    engine::ContainerState,
    model::{Error, FaultTarget, Names, Result, ScenarioDuration, fields, secs},
    require,
};

/// kindnet uses the queues from 100.
const QUEUE_NUMBER: &str = "30059";
const MAX_DELAY: ScenarioDuration = secs(60);
const MIN_BYTES_PER_SECOND: f64 = 1000.0;

fields! {
    /// Delays, drops and rate-limits the packets of nodes or pods.
    DegradeNetwork {} optional {
        /// The nodes, with their pods' traffic to other nodes.
        node: Names,
        /// In place of `node`: the pods.
        pods: Pods,
        /// Added to each outgoing packet, up to 60s.
        delay: ScenarioDuration,
        /// The most that `delay` varies in either direction. Packets keep their order.
        jitter: ScenarioDuration,
        /// The share of outgoing packets that are dropped, such as `5%`.
        loss: String,
        /// The rate in each direction, such as `10Mbit` or `100kB/s`.
        bandwidth: String,
        /// Drops IP packets of more bytes in both directions, without an ICMP error.
        mtu: i64,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NetworkDegradation {
    unit_name: String,
    node: String,
    /// `None` for the node's own network namespace.
    sandbox: Option<PodContainer>,
    description: String,
    /// The arguments of `degrade-network.pl` from DELAY on.
    settings: [String; 5],
}

fn parse_bandwidth(text: &str) -> Result<f64> {
    let rate = Some(parse_data_rate(text)?).filter(|rate| *rate >= MIN_BYTES_PER_SECOND);
    rate.ok_or_else(|| Error::invalid(format!("`bandwidth` must be at least 8kbit, got `{text}`")))
}

impl DegradeNetwork {
    fn describe_settings(&self) -> String {
        let settings = [
            self.delay.map(|delay| format!("delay {delay}")),
            self.jitter.map(|jitter| format!("jitter {jitter}")),
            self.loss.as_ref().map(|loss| format!("loss {loss}")),
            self.bandwidth.as_ref().map(|bandwidth| format!("bandwidth {bandwidth}")),
            self.mtu.map(|mtu| format!("MTU {mtu}")),
        ];
        Vec::from_iter(settings.into_iter().flatten()).join(", ")
    }

    fn build_fault(&self, node: &str, sandbox: Option<PodContainer>) -> Result<NetworkDegradation> {
        let [delay, jitter] = [self.delay, self.jitter].map(|duration| duration.unwrap_or_default().0.as_secs_f64());
        let loss = self.loss.as_deref().map_or(Ok(0.0), parse_percentage)?;
        let rate = self.bandwidth.as_deref().map_or(Ok(0.0), parse_bandwidth)?;
        Ok(NetworkDegradation {
            unit_name: format!("unkind-degrade-{:08x}", fastrand::u32(..)),
            node: node.into(),
            sandbox,
            description: self.describe_settings(),
            settings: [delay, jitter, loss, rate, self.mtu.unwrap_or(0) as f64].map(|number| number.to_string()),
        })
    }
}

impl NetworkDegradation {
    fn describe_target(&self) -> String {
        self.sandbox.as_ref().map_or(format!("node {}", self.node), ToString::to_string)
    }
}

/// Returns an address on the cluster's network that is routed through `eth0` of `node`. It need not respond.
fn choose_probe_address(context: &FaultContext, node: &Node) -> String {
    let peer = context.cluster.nodes.iter().find(|peer| peer.name() != node.name());
    context.cluster.topology.get_address(&peer.map_or_else(Member::spare, |peer| peer.member.clone()))
}

#[async_trait]
impl Fault for NetworkDegradation {
    fn describe_injection(&self) -> String {
        format!("degraded the network of {}: {}", self.describe_target(), self.description)
    }

    fn describe_revert(&self) -> String {
        format!("restored the network of {}", self.describe_target())
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![self.sandbox.as_ref().map_or(FaultTarget::from_node(&self.node), PodContainer::get_target)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::RevertOrRestart
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        // A packet that one queue accepts skips the later rules.
        if context
            .list_faults::<Self>()
            .iter()
            .any(|other| (&other.node, &other.sandbox) == (&self.node, &self.sandbox))
        {
            return Err(Error::failed(format!("the network of {} is already degraded", self.describe_target()))
                .with_hint("combine the settings in one step, or `heal` first"));
        }
        context.cluster.node(&self.node).await?.require_state(&[ContainerState::Running]).await
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let (cluster, script) = (&context.cluster, include_str!("scripts/start-degradation.bash"));
        let node = cluster.node(&self.node).await?;
        // unkind's own API requests come from the gateway.
        let gateway = if self.sandbox.is_some() { String::new() } else { node.read_gateway_address().await? };
        let mut arguments = vec![&self.unit_name, include_str!("scripts/degrade-network.pl"), QUEUE_NUMBER, &gateway];
        arguments.extend(self.settings.iter().map(String::as_str));
        match &self.sandbox {
            Some(sandbox) => cluster.run_for_container(sandbox, script, &arguments).await.map(drop),
            None => node.script(script, &arguments).await.map(drop),
        }
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        let address = if self.sandbox.is_some() { node.address().into() } else { choose_probe_address(context, node) };
        let arguments = [&self.unit_name, QUEUE_NUMBER, &address];
        node.script(include_str!("scripts/probe-degradation.bash"), &arguments).await.map(drop)
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        if node.get_state().await? == ContainerState::Exited {
            return Ok(());
        }
        node.script(include_str!("scripts/stop-degradation.bash"), &[&self.unit_name, QUEUE_NUMBER]).await.map(drop)
    }
}

#[async_trait]
impl FaultStep for DegradeNetwork {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        let faults: Result<Vec<_>> = match (&self.pods, &self.node) {
            (Some(pods), _) => {
                let sandboxes = pods.resolve_sandboxes(context).await?;
                sandboxes.iter().map(|sandbox| self.build_fault(&sandbox.node, Some(sandbox.clone()))).collect()
            }
            (None, node_names) => {
                let nodes = context.resolve_target_nodes(node_names.as_deref().unwrap_or_default()).await?;
                require!(!nodes.is_empty(), "there is no node to degrade");
                nodes.iter().map(|node| self.build_fault(node.name(), None)).collect()
            }
        };
        context.inject_faults(faults?).await
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_one_of(&[("node", self.node.is_some()), ("pods", self.pods.is_some())]);
        if let Some(node_names) = &self.node {
            validator.require_nodes("node", node_names);
        }
        if let Some(pods) = &self.pods {
            pods.validate_network_fields("pods", validator);
        }
        let message = "expected at least one of `delay`, `loss`, `bandwidth` and `mtu`";
        validator.require_valid("", !self.describe_settings().is_empty(), message);
        if let Some(delay) = self.delay {
            let message = format!("`delay` must be above 0s and at most {MAX_DELAY}, got {delay}");
            validator.require_valid("delay", !delay.0.is_zero() && delay <= MAX_DELAY, &message);
        }
        validator.require_valid(
            "jitter",
            self.jitter <= self.delay,
            "`jitter` requires a `delay` that is at least as long",
        );
        validate_text(validator, "loss", self.loss.as_ref(), parse_percentage);
        validate_text(validator, "bandwidth", self.bandwidth.as_ref(), parse_bandwidth);
        if let Some(mtu) = self.mtu {
            let message = format!("`mtu` must be from 68 to 1499, below the MTU of the cluster's network, got {mtu}");
            validator.require_valid("mtu", (68..1500).contains(&mtu), &message);
        }
    }
}
