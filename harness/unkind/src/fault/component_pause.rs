//! Freezes the process of a component with SIGSTOP.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, RecoveryMode};
use crate::{
    cluster::{Component, Node, Signal},
    model::{FaultTarget, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ComponentPause {
    pub node: String,
    pub component: Component,
}

#[async_trait]
impl Fault for ComponentPause {
    fn describe_injection(&self) -> String {
        format!("paused {} on {}", self.component, self.node)
    }

    fn describe_revert(&self) -> String {
        format!("resumed {} on {}", self.component, self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_component(&self.node, self.component)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::RevertOrRestart
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        require!(!node.process(component).await?.paused, "{component} on {node} is already paused");
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        node.send_signal(&node.process(self.component).await?, Signal::Stop).await
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        wait_for_pause_state(context.cluster.node(&self.node).await?, self.component, true).await
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        // The kubelet replaces a paused static pod once its liveness probe has failed.
        if let Some(process) = node.find_process(self.component).await?.filter(|process| process.paused) {
            node.send_signal(&process, Signal::Continue).await?;
        }
        wait_for_pause_state(node, self.component, false).await
    }
}

async fn wait_for_pause_state(node: &Node, component: Component, expects_paused: bool) -> Result<()> {
    let signal = if expects_paused { "SIGSTOP" } else { "SIGCONT" };
    retry_with_timeout(SHORT_TIMEOUT, async || {
        let is_paused = node.find_process(component).await?.is_some_and(|process| process.paused);
        require!(is_paused == expects_paused, "{component} on {node} has not changed its state after {signal}");
        Ok(())
    })
    .await
}
