//! Sends SIGKILL to containers of a pod. The kubelet then applies the pod's restart policy.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, Pods, RecoveryMode};
use crate::{
    cluster::PodContainer,
    model::{FaultTarget, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ContainerKill {
    /// At least one, all of the same pod. They are killed at once, as one may exit when another does.
    containers: Vec<PodContainer>,
}

pub(crate) async fn kill_pods(context: &FaultContext, pods: &Pods) -> Result<()> {
    let containers = pods.resolve_containers(context).await?;
    let groups = containers.chunk_by(|first, second| first.get_target() == second.get_target());
    context.inject_faults(Vec::from_iter(groups.map(|group| ContainerKill { containers: group.into() }))).await
}

impl ContainerKill {
    fn describe_containers(&self) -> String {
        Vec::from_iter(self.containers.iter().map(ToString::to_string)).join(", ")
    }
}

#[async_trait]
impl Fault for ContainerKill {
    fn describe_injection(&self) -> String {
        format!("killed {}", self.describe_containers())
    }

    fn describe_revert(&self) -> String {
        format!("left the restart of {} to the kubelet", self.describe_containers())
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![self.containers[0].get_target()]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::Automatic
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let pids = Vec::from_iter(self.containers.iter().map(|container| container.pid.as_str()));
        context
            .cluster
            .run_for_container(&self.containers[0], include_str!("scripts/kill-containers.bash"), &pids)
            .await?;
        context.killed_container_ids.lock().extend(self.containers.iter().map(|container| container.id.clone()));
        Ok(())
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        for container in &self.containers {
            retry_with_timeout(SHORT_TIMEOUT, || async move {
                let is_running = context.cluster.run_if_running(container, "", &[]).await?.is_some();
                require!(!is_running, "{container} is still running after SIGKILL");
                Ok(())
            })
            .await?;
            context.end_container_faults(container)?;
        }
        Ok(())
    }

    async fn revert_fault(&self, _context: &FaultContext) -> Result<()> {
        Ok(())
    }
}
