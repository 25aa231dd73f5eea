//! Limits the CPU of a node with a CFS quota, which puts no load on the host.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    Fault, FaultContext, FaultStep, Pods, StepValidator,
    container_cpu_quota::{relieve_pods, starve_pods},
};
use crate::{
    cluster::Node,
    model::{ErrorContext, FaultTarget, Names, Result, fields},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const PERIOD_MICROSECONDS: i64 = 100_000;
const UNLIMITED: i64 = -1;
const DEFAULT_CORES: f64 = 0.1;

fields! {
    /// Limits the processes of nodes or pods with a CPU quota.
    Starve {
        /// The nodes.
        #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
        node: Names,
    } optional {
        /// In place of `node`: the pods.
        pods: Pods,
        /// The cores that each node or container may use, from 0.01. By default, 0.1.
        cpu: f64,
    }
}

fields! {
    /// Reverts `starve`.
    Relieve {
        /// The nodes.
        #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
        node: Names,
    } optional {
        /// In place of `node`: the pods.
        pods: Pods,
    }
}

impl Starve {
    /// Targets the containers of pods.
    pub fn for_pods(pods: Pods) -> Self {
        Self::new(Names::default()).pods(pods)
    }
}

impl Relieve {
    /// Targets the containers of pods.
    pub fn for_pods(pods: Pods) -> Self {
        Self::new(Names::default()).pods(pods)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CpuQuota {
    node: String,
    cores: f64,
}

impl CpuQuota {
    fn get_quota_microseconds(&self) -> i64 {
        (self.cores * PERIOD_MICROSECONDS as f64) as i64
    }
}

#[async_trait]
impl Fault for CpuQuota {
    fn describe_injection(&self) -> String {
        format!("limited node {} to {} cores", self.node, self.cores)
    }

    fn describe_revert(&self) -> String {
        format!("removed the CPU limit of node {}", self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_node(&self.node)]
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let result = set_cpu_quota(context.cluster.node(&self.node).await?, self.get_quota_microseconds()).await;
        result
            .map_err(|error| error.with_hint("on cgroup v1, `cpu` cannot be below the CPU limit of a pod on the node"))
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        wait_for_cpu_quota(context.cluster.node(&self.node).await?, self.get_quota_microseconds()).await
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        set_cpu_quota(node, UNLIMITED).await?;
        wait_for_cpu_quota(node, UNLIMITED).await
    }
}

async fn set_cpu_quota(node: &Node, quota_microseconds: i64) -> Result<()> {
    let result = node.engine.set_cpu_quota(&node.container, quota_microseconds, PERIOD_MICROSECONDS).await;
    result.map_err(|error| node.add_error_context(error))
}

async fn read_cpu_quota(node: &Node) -> Result<i64> {
    let output = node.script(include_str!("scripts/read-cpu-quota.bash"), &[]).await?;
    output.trim().parse().or_inconclusive(format_args!("parsing the CPU quota `{output}` of node {node}"))
}

async fn wait_for_cpu_quota(node: &Node, expected: i64) -> Result<()> {
    retry_with_timeout(SHORT_TIMEOUT, async || {
        let actual = read_cpu_quota(node).await?;
        require!(actual == expected, "the cgroup of node {node} has CPU quota {actual}, expected {expected}");
        Ok(())
    })
    .await
}

fn validate_targets(node_names: &Names, pods: Option<&Pods>, validator: &mut dyn StepValidator) {
    validator.require_one_of(&[("node", !node_names.is_empty()), ("pods", pods.is_some())]);
    if !node_names.is_empty() {
        validator.require_nodes("node", node_names);
    }
    pods.inspect(|pods| pods.validate_fields("pods", validator));
}

#[async_trait]
impl FaultStep for Starve {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        let cores = self.cpu.unwrap_or(DEFAULT_CORES);
        if let Some(pods) = &self.pods {
            return starve_pods(context, pods, cores).await;
        }
        for node in context.resolve_target_nodes(&self.node).await? {
            context.inject_fault(CpuQuota { node: node.name().into(), cores }).await?;
        }
        Ok(())
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validate_targets(&self.node, self.pods.as_ref(), validator);
        let cores = self.cpu.unwrap_or(DEFAULT_CORES);
        let message = format!("`cpu` must be a number of cores from 0.01 to 1000, got {cores}");
        validator.require_valid("cpu", (0.01..=1000.0).contains(&cores), &message);
    }
}

#[async_trait]
impl FaultStep for Relieve {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        if let Some(pods) = &self.pods {
            return relieve_pods(context, pods).await;
        }
        for node in context.resolve_revert_nodes(&self.node).await? {
            let quota = read_cpu_quota(node).await?;
            require!(quota != UNLIMITED, "node {node} is not starved");
            let cores = quota as f64 / PERIOD_MICROSECONDS as f64;
            context.revert_equivalent_faults(CpuQuota { node: node.name().into(), cores }).await?;
        }
        Ok(())
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validate_targets(&self.node, self.pods.as_ref(), validator);
    }
}
