//! Freezes every process of a node, through the cgroup freezer.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, RecoveryMode};
use crate::{
    engine::ContainerState,
    model::{FaultTarget, Result},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodePause {
    pub node: String,
}

#[async_trait]
impl Fault for NodePause {
    fn describe_injection(&self) -> String {
        format!("paused node {}", self.node)
    }

    fn describe_revert(&self) -> String {
        format!("resumed node {}", self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_node(&self.node)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::RevertOrRestart
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        context.cluster.node(&self.node).await?.require_state(&[ContainerState::Running]).await
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        node.engine.pause_container(&node.container).await
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        context.cluster.node(&self.node).await?.require_state(&[ContainerState::Paused]).await
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        if node.get_state().await? == ContainerState::Paused {
            node.engine.unpause_container(&node.container).await?;
        }
        node.require_state(&[ContainerState::Running]).await
    }
}
