//! Limits the disk writes of etcd or of a pod's container, with the kernel's block I/O throttling.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    Fault, FaultContext, FaultStep, Pods, StepValidator,
    units::{parse_data_rate, validate_text},
};
use crate::{
    cluster::{Component, Node, PodContainer},
    model::{Error, ErrorContext, FaultTarget, Names, Result, fields},
    require,
};

const SET_WRITE_LIMITS: &str = include_str!("scripts/set-write-limits.bash");
const BLOCK_BYTES: u64 = 4096;
/// cgroup v2 rejects a limit of 1.
const MIN_IOPS: i64 = 2;
const MAX_IOPS: i64 = 10_000;
const MAX_BYTES_PER_SECOND: u64 = 100 << 20;
/// The time that the verification's writes take at the limit.
const PROBE_SECONDS: f64 = 0.5;
/// The kernel allows a burst of up to 0.1 s.
const MIN_PROBE_SECONDS: f64 = 0.25;

fields! {
    /// Limits the writes of etcd or of pods to disk. An `fsync` waits for its throttled writes.
    ThrottleDisk {} optional {
        /// Only `etcd`.
        component: Component,
        /// With `component`: the nodes. By default, `control-plane`.
        node: Names,
        /// In place of `component`: the pods.
        pods: Pods,
        /// The write requests per second of each container, from 2 to 10000.
        iops: i64,
        /// The write rate of each container, from `4KiB/s` to `100MiB/s`.
        bandwidth: String,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DiskThrottle {
    container: PodContainer,
    /// A directory on the node, on the disk that the container writes to.
    probe_directory: String,
    iops: Option<u64>,
    bytes_per_second: Option<u64>,
}

fn parse_bandwidth(text: &str) -> Result<u64> {
    let rate = Some(parse_data_rate(text)? as u64).filter(|rate| (BLOCK_BYTES..=MAX_BYTES_PER_SECOND).contains(rate));
    rate.ok_or_else(|| Error::invalid(format!("`bandwidth` must be from 4KiB/s to 100MiB/s, got `{text}`")))
}

/// Returns the count and the size of the writes that take at least `PROBE_SECONDS` at these limits.
fn plan_probe(iops: Option<u64>, bytes_per_second: Option<u64>) -> (u64, u64) {
    // On cgroup v2 the buffer counts against the container's memory limit.
    const MAX_BLOCKS_PER_WRITE: u64 = 16;
    let scale = |rate: u64| (rate as f64 * PROBE_SECONDS).ceil() as u64;
    match (iops, bytes_per_second.map(|rate| rate / BLOCK_BYTES)) {
        (Some(iops), block_rate) if block_rate.is_none_or(|rate| iops <= rate) => (scale(iops) + 1, BLOCK_BYTES),
        (_, block_rate) => {
            let block_count = scale(block_rate.unwrap_or(0)).max(2);
            let blocks_per_write = (block_count / 8).clamp(1, MAX_BLOCKS_PER_WRITE);
            (block_count.div_ceil(blocks_per_write), blocks_per_write * BLOCK_BYTES)
        }
    }
}

#[async_trait]
impl Fault for DiskThrottle {
    fn describe_injection(&self) -> String {
        let iops = self.iops.map(|iops| format!("{iops} requests"));
        let bytes = self.bytes_per_second.map(|bytes| format!("{bytes} bytes"));
        let limits = Vec::from_iter(iops.into_iter().chain(bytes)).join(" and ");
        format!("limited the disk writes of {} to {limits} per second", self.container)
    }

    fn describe_revert(&self) -> String {
        format!("removed the disk limits of {}", self.container)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![self.container.get_target()]
    }

    fn get_container(&self) -> Option<&PodContainer> {
        Some(&self.container)
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        let is_throttled = context.has_container_fault::<Self>(&self.container);
        require!(!is_throttled, "the disk of {} is already throttled", self.container);
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let [iops, bytes] = [self.iops, self.bytes_per_second].map(|limit| limit.unwrap_or(0).to_string());
        context.cluster.run_for_container(&self.container, SET_WRITE_LIMITS, &[&iops, &bytes]).await.map(drop)
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let (block_count, block_bytes) = plan_probe(self.iops, self.bytes_per_second);
        let arguments = [self.probe_directory.as_str(), &block_count.to_string(), &block_bytes.to_string()];
        let script = include_str!("scripts/time-writes.bash");
        let output = context.cluster.run_for_container(&self.container, script, &arguments).await?;
        let seconds =
            output.trim().parse::<f64>().or_inconclusive(format_args!("parsing the duration `{output}`"))? / 1e6;
        if seconds >= MIN_PROBE_SECONDS {
            return Ok(());
        }
        let message = format!(
            "the limit has no effect on {} of node {}: writes took {seconds:.3} s, expected at least {MIN_PROBE_SECONDS} s",
            self.probe_directory, self.container.node
        );
        Err(Error::inconclusive(message).with_hint("the directory must be on a block device, as with ext4 or XFS"))
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        context.cluster.run_if_running(&self.container, SET_WRITE_LIMITS, &["0", "0"]).await.map(drop)
    }
}

async fn find_etcd_container(node: &Node) -> Result<PodContainer> {
    let process = node.process(Component::Etcd).await?;
    let mut containers = node.list_running_pods().await?.into_iter().flat_map(|pod| pod.containers);
    containers
        .find(|container| container.id == process.id)
        .ok_or_else(|| Error::failed(format!("etcd on {node} has exited")))
}

#[async_trait]
impl FaultStep for ThrottleDisk {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        let (iops, bytes_per_second) =
            (self.iops.map(i64::unsigned_abs), self.bandwidth.as_deref().map(parse_bandwidth).transpose()?);
        let build_fault =
            |container, probe_directory| DiskThrottle { container, probe_directory, iops, bytes_per_second };
        let mut faults = Vec::new();
        if let Some(pods) = &self.pods {
            let containers = pods.resolve_containers(context).await?;
            faults.extend(containers.into_iter().map(|container| build_fault(container, "/var/lib/kubelet".into())));
        } else {
            for node in context.resolve_target_nodes(self.node.as_ref().unwrap_or(&"control-plane".into())).await? {
                faults.push(build_fault(find_etcd_container(node).await?, node.read_etcd_data_directory().await));
            }
        }
        context.inject_faults(faults).await
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_one_of(&[("component", self.component.is_some()), ("pods", self.pods.is_some())]);
        if let Some(component) = self.component {
            let message = format!("`component` must be `etcd`, got `{component}`");
            validator.require_valid("component", component == Component::Etcd, &message);
        }
        if let Some(node_names) = &self.node {
            validator.require_valid("node", self.pods.is_none(), "`node` cannot be combined with `pods`");
            validator.require_component("node", node_names, Component::Etcd);
        }
        if let Some(pods) = &self.pods {
            pods.validate_fields("pods", validator);
        }
        let has_limit = self.iops.is_some() || self.bandwidth.is_some();
        validator.require_valid("", has_limit, "expected `iops`, `bandwidth` or both");
        if let Some(iops) = self.iops {
            let message = format!("`iops` must be from {MIN_IOPS} to {MAX_IOPS}, got {iops}");
            validator.require_valid("iops", (MIN_IOPS..=MAX_IOPS).contains(&iops), &message);
        }
        validate_text(validator, "bandwidth", self.bandwidth.as_ref(), parse_bandwidth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probe_is_long_enough_to_measure_and_short_at_any_limit() {
        for iops in [None, Some(2), Some(7), Some(10_000)] {
            for rate in [None, Some(4096), Some(50_000), Some(MAX_BYTES_PER_SECOND)]
                .into_iter()
                .filter(|rate| iops.or(*rate).is_some())
            {
                let (count, bytes) = plan_probe(iops, rate);
                let compute_seconds =
                    |amount: u64, limit: Option<u64>| limit.map_or(0.0, |limit| amount as f64 / limit as f64);
                let seconds = compute_seconds(count, iops).max(compute_seconds(count * bytes, rate));
                assert!((0.45..=2.0).contains(&seconds), "{iops:?} {rate:?}: {seconds}");
            }
        }
    }
}
