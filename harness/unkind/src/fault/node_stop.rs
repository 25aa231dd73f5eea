//! Stops, kills or restarts the container of a node.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, GRACE_PERIOD, Mode, RecoveryMode};
use crate::{
    cluster::Node,
    engine::ContainerState,
    model::{FaultTarget, Result},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Shutdown {
    Stop(Mode),
    /// A stop, followed by a start.
    Restart(Mode),
    /// A power loss. Unlike [`Mode::Fast`], it is not a shortcut.
    Kill,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeStop {
    pub node: String,
    pub shutdown: Shutdown,
}

#[async_trait]
impl Fault for NodeStop {
    fn describe_injection(&self) -> String {
        let verb = match self.shutdown {
            Shutdown::Stop(_) => "stopped",
            Shutdown::Restart(_) => "restarted",
            Shutdown::Kill => "killed",
        };
        format!("{verb} node {}", self.node)
    }

    fn describe_revert(&self) -> String {
        format!("started node {}", self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_node(&self.node)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        match self.shutdown {
            Shutdown::Restart(_) => RecoveryMode::Automatic,
            Shutdown::Stop(_) | Shutdown::Kill => RecoveryMode::ExplicitRevert,
        }
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        context.cluster.node(&self.node).await?.require_state(&[ContainerState::Running, ContainerState::Paused]).await
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        match self.shutdown {
            Shutdown::Stop(Mode::Graceful) | Shutdown::Restart(Mode::Graceful) => {
                node.engine.stop_container(&node.container, GRACE_PERIOD.0).await?;
            }
            Shutdown::Stop(Mode::Fast) | Shutdown::Restart(Mode::Fast) => {
                node.engine.kill_container(&node.container).await?;
                context.record_shortcut(format_args!("node {node} got no time to shut down"));
            }
            Shutdown::Kill => node.engine.kill_container(&node.container).await?,
        }
        retry_with_timeout(SHORT_TIMEOUT, || node.require_state(&[ContainerState::Exited])).await?;
        context.mark_verified(self)?;
        let target = FaultTarget::from_node(node);
        context.pending_restarts.cancel_restarts(&target);
        context.end_process_faults(&target)?;
        if let Shutdown::Restart(_) = self.shutdown {
            node.engine.start_container(&node.container).await?;
        }
        Ok(())
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        match self.shutdown {
            Shutdown::Restart(_) => wait_until_booted(node).await,
            Shutdown::Stop(_) | Shutdown::Kill => node.require_state(&[ContainerState::Exited]).await,
        }
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        // The engine completes a `stop` request whose caller was cancelled, so it could stop the node after this revert.
        if !context.list_unverified_ids(self).is_empty() && node.get_state().await? != ContainerState::Exited {
            node.engine.stop_container(&node.container, GRACE_PERIOD.0).await?;
        }
        if node.get_state().await? == ContainerState::Exited {
            node.engine.start_container(&node.container).await?;
        }
        wait_until_booted(node).await
    }
}

/// The node has its address only after the boot hook, which runs before systemd.
async fn wait_until_booted(node: &Node) -> Result<()> {
    retry_with_timeout(SHORT_TIMEOUT, || node.script(include_str!("scripts/require-booted.bash"), &[])).await.map(drop)
}
