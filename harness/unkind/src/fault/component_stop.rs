//! Stops a component: its systemd unit is stopped, or its manifest is moved away from the kubelet.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, Mode, RecoveryMode, static_pod};
use crate::{
    cluster::{Component, Manifest, Signal},
    model::{FaultTarget, Result},
    require,
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ComponentStop {
    pub node: String,
    pub component: Component,
    pub mode: Mode,
}

#[async_trait]
impl Fault for ComponentStop {
    fn describe_injection(&self) -> String {
        format!("stopped {} on {}", self.component, self.node)
    }

    fn describe_revert(&self) -> String {
        format!("started {} on {}", self.component, self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_component(&self.node, self.component)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        // A unit starts again when its node boots.
        if self.component.is_static_pod() { RecoveryMode::ExplicitRevert } else { RecoveryMode::RevertOrRestart }
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        if !component.is_static_pod() {
            return node.script(include_str!("scripts/require-unit-started.bash"), &[component.name()]).await.map(drop);
        }
        require!(node.has_manifest(component).await?, "{component} on {node} is already stopped");
        node.require_not_mounted(&Manifest::get_path(component)).await
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        let process = node.find_process(component).await?;
        if component.is_static_pod() {
            node.move_file(&Manifest::get_path(component), &Manifest::get_disabled_path(component)).await?;
        } else {
            node.run_program(&["systemctl", "stop", "--no-block", component.name()]).await?;
        }
        context.pending_restarts.cancel_restarts(&FaultTarget::from_component(node, component));
        if let Some(process) = process.filter(|_| self.mode == Mode::Fast) {
            static_pod::record_skipped_grace_period(context, node, component);
            let _ = node.send_signal(&process, Signal::Kill).await; // It may have exited already.
        }
        Ok(())
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        retry_with_timeout(LONG_TIMEOUT, || node.require_stopped(self.component)).await?;
        context.end_process_faults(&FaultTarget::from_component(node, self.component))
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        if component.is_static_pod() {
            static_pod::restore_manifest(context, node, component).await?;
        } else {
            node.run_program(&["systemctl", "start", "--no-block", component.name()]).await?;
        }
        // The component may need another one that is still stopped, so its start is verified later.
        context.pending_restarts.add_restart(node, component, None);
        Ok(())
    }
}
