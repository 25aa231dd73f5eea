//! Freezes every process of a pod's container with SIGSTOP.
//!
//! The cgroup freezer is not used: on cgroup v1 a frozen process cannot be killed, and neither can its node.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, Pods};
use crate::{
    cluster::{PodContainer, Signal},
    model::{Error, FaultTarget, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ContainerPause {
    pods: Pods,
    container: PodContainer,
}

pub(crate) async fn pause_pods(context: &FaultContext, pods: &Pods) -> Result<()> {
    let containers = pods.resolve_containers(context).await?;
    context
        .inject_faults(containers.into_iter().map(|container| ContainerPause { pods: pods.clone(), container }))
        .await
}

pub(crate) async fn resume_pods(context: &FaultContext, pods: &Pods) -> Result<()> {
    let resumed_count = pods.revert_faults(context, |pause: &ContainerPause| &pause.pods).await?;
    require!(resumed_count > 0, "no container of {} is paused", pods.get_selection());
    Ok(())
}

impl ContainerPause {
    /// Sends `signal` until every process is in the resulting state. Returns false if the container has exited.
    async fn signal_processes(&self, context: &FaultContext, signal: Signal) -> Result<bool> {
        let (container, signal) = (&self.container, signal.get_name());
        retry_with_timeout(SHORT_TIMEOUT, async || {
            let script = include_str!("scripts/signal-container.bash");
            let Some(output) = context.cluster.run_if_running(container, script, &[signal]).await? else {
                return Ok(false);
            };
            let process_count = output.lines().count();
            require!(process_count == 0, "{process_count} processes of {container} have not reacted to SIG{signal}");
            Ok(true)
        })
        .await
    }
}

#[async_trait]
impl Fault for ContainerPause {
    fn describe_injection(&self) -> String {
        format!("paused {}", self.container)
    }

    fn describe_revert(&self) -> String {
        format!("resumed {}", self.container)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![self.container.get_target()]
    }

    fn get_container(&self) -> Option<&PodContainer> {
        Some(&self.container)
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        require!(!context.has_container_fault::<Self>(&self.container), "{} is already paused", self.container);
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let (script, signal) = (include_str!("scripts/signal-container.bash"), Signal::Stop.get_name());
        context.cluster.run_for_container(&self.container, script, &[signal]).await.map(drop)
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        match self.signal_processes(context, Signal::Stop).await? {
            true => Ok(()),
            false => Err(Error::failed(format!("{} exited before it was paused", self.container))),
        }
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        // The kubelet replaces a paused container once its liveness probe has failed.
        self.signal_processes(context, Signal::Continue).await.map(drop)
    }
}
