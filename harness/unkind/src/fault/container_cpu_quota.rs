//! Limits the CPU of a pod's container with a CFS quota.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, Pods};
use crate::{
    cluster::PodContainer,
    model::{Error, FaultTarget, Result},
    require,
};

const READ_QUOTA: &str = include_str!("scripts/read-container-quota.bash");
const SET_QUOTA: &str = include_str!("scripts/set-container-quota.bash");

/// In microseconds. A negative `quota` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct CfsLimit {
    quota: i64,
    period: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ContainerCpuQuota {
    pods: Pods,
    container: PodContainer,
    cores: f64,
    original_limit: CfsLimit,
}

pub(super) async fn starve_pods(context: &FaultContext, pods: &Pods, cores: f64) -> Result<()> {
    let build_fault =
        |container| ContainerCpuQuota { pods: pods.clone(), container, cores, original_limit: CfsLimit::default() };
    context.inject_faults(pods.resolve_containers(context).await?.into_iter().map(build_fault)).await
}

pub(super) async fn relieve_pods(context: &FaultContext, pods: &Pods) -> Result<()> {
    let count = pods.revert_faults(context, |quota: &ContainerCpuQuota| &quota.pods).await?;
    require!(count > 0, "no container of {} is starved", pods.get_selection());
    Ok(())
}

impl CfsLimit {
    fn parse(text: &str) -> Result<Self> {
        let parse_pair = |(quota, period): (&str, &str)| quota.parse().ok().zip(period.parse().ok());
        let (quota, period) = text.trim().split_once(' ').and_then(parse_pair).ok_or_else(|| {
            Error::inconclusive(format!("the container's CFS limit is `{text}`, expected a quota and a period"))
        })?;
        Ok(Self { quota, period })
    }
}

impl ContainerCpuQuota {
    fn get_limit(&self) -> CfsLimit {
        let period = self.original_limit.period;
        // systemd, and so runc, stores a quota in whole percents of a core.
        CfsLimit { quota: (self.cores * 100.0).round() as i64 * period / 100, period }
    }

    async fn set_limit(&self, context: &FaultContext, limit: CfsLimit) -> Result<()> {
        let (quota, period) = (limit.quota.to_string(), limit.period.to_string());
        context.cluster.run_if_running(&self.container, SET_QUOTA, &[&quota, &period]).await.map(drop)
    }

    fn require_limit(&self, output: &str, expected: CfsLimit) -> Result<()> {
        let (container, actual) = (&self.container, CfsLimit::parse(output)?);
        require!(
            actual == expected,
            "the cgroup of {container} has CPU quota {}, expected {}",
            actual.quota,
            expected.quota
        );
        Ok(())
    }
}

#[async_trait]
impl Fault for ContainerCpuQuota {
    fn describe_injection(&self) -> String {
        format!("limited {} to {} cores", self.container, self.cores)
    }

    fn describe_revert(&self) -> String {
        format!("restored the CPU limit of {}", self.container)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![self.container.get_target()]
    }

    fn get_container(&self) -> Option<&PodContainer> {
        Some(&self.container)
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        require!(!context.has_container_fault::<Self>(&self.container), "{} is already starved", self.container);
        let original = CfsLimit::parse(&context.cluster.run_for_container(&self.container, READ_QUOTA, &[]).await?)?;
        self.original_limit = original;
        require!(
            original.quota < 0 || self.get_limit().quota < original.quota,
            "{} is already limited to {} cores, so `cpu: {}` would not slow it",
            self.container,
            original.quota as f64 / original.period as f64,
            self.cores
        );
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        self.set_limit(context, self.get_limit()).await
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        self.require_limit(
            &context.cluster.run_for_container(&self.container, READ_QUOTA, &[]).await?,
            self.get_limit(),
        )
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        self.set_limit(context, self.original_limit).await?;
        let output = context.cluster.run_if_running(&self.container, READ_QUOTA, &[]).await?;
        output.map_or(Ok(()), |output| self.require_limit(&output, self.original_limit))
    }
}
