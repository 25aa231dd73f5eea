//! Terminates the process of a component, which the kubelet or systemd then replaces.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultContext, GRACE_PERIOD, Mode, RecoveryMode, static_pod};
use crate::{
    cluster::{Component, Manifest, Node, Process, Signal},
    model::{FaultTarget, Result},
    require,
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Termination {
    Restart(Mode),
    /// A crash: SIGKILL, with no shortcut and no pending restart.
    Kill,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ComponentRestart {
    node: String,
    component: Component,
    termination: Termination,
    /// Not saved: its command line may contain credentials, and the revert does not need it.
    #[serde(skip)]
    previous_process: Option<Process>,
}

impl ComponentRestart {
    pub(crate) fn new(node: &Node, component: Component, termination: Termination) -> Self {
        Self { node: node.name().into(), component, termination, previous_process: None }
    }

    async fn restart_static_pod(&self, context: &FaultContext, node: &Node, mode: Mode) -> Result<()> {
        match (mode, &self.previous_process) {
            (Mode::Graceful, Some(process)) => {
                node.send_signal(process, Signal::Terminate).await?;
                if retry_with_timeout(GRACE_PERIOD, || node.require_replaced(self.component, process)).await.is_err() {
                    let _ = node.send_signal(process, Signal::Kill).await; // It may have exited since the last poll.
                }
                Ok(())
            }
            // A pod in its restart back-off has no process to signal.
            _ => {
                static_pod::replace_pod(context, node, self.component, node.read_manifest(self.component).await?.0)
                    .await
            }
        }
    }
}

#[async_trait]
impl Fault for ComponentRestart {
    fn describe_injection(&self) -> String {
        let verb = if self.termination == Termination::Kill { "killed" } else { "restarted" };
        format!("{verb} {} on {}", self.component, self.node)
    }

    fn describe_revert(&self) -> String {
        format!("completed the restart of {} on {}", self.component, self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_component(&self.node, self.component)]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::Automatic
    }

    async fn prepare_injection(&mut self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        self.previous_process = match self.termination {
            Termination::Kill => Some(node.process(component).await?),
            Termination::Restart(_) => node.find_process(component).await?,
        };
        if component.is_static_pod() && self.termination != Termination::Kill {
            require!(node.has_manifest(component).await?, "{component} on {node} is stopped");
        }
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        match (self.termination, &self.previous_process) {
            (Termination::Kill, Some(process)) => node.send_signal(process, Signal::Kill).await,
            (Termination::Kill, None) => unreachable!("`prepare_injection` requires a process to kill"),
            (Termination::Restart(mode), _) if component.is_static_pod() => {
                self.restart_static_pod(context, node, mode).await
            }
            (Termination::Restart(mode), _) => {
                if mode == Mode::Fast {
                    static_pod::record_skipped_grace_period(context, node, component);
                }
                let signal = if mode == Mode::Fast { Signal::Kill.get_name() } else { "" };
                node.script(include_str!("scripts/restart-unit.bash"), &[component.name(), signal]).await.map(drop)
            }
        }
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        let (node, component) = (context.cluster.node(&self.node).await?, self.component);
        if let Some(process) = &self.previous_process {
            retry_with_timeout(LONG_TIMEOUT, || node.require_replaced(component, process)).await?;
        }
        if self.termination != Termination::Kill {
            context.pending_restarts.add_restart(node, component, self.previous_process.as_ref());
        }
        context.end_process_faults(&FaultTarget::from_component(node, component))
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        let node = context.cluster.node(&self.node).await?;
        // A fast restart that was cancelled may have left the manifest disabled.
        if self.component.is_static_pod() && self.termination != Termination::Kill {
            static_pod::restore_manifest(context, node, self.component).await?;
        }
        context.pending_restarts.add_restart(node, self.component, None);
        Ok(())
    }
}

/// Restarts `component` so that it reads a changed configuration. The caller records that change as the fault.
pub(crate) async fn restart_component(
    context: &FaultContext,
    node: &Node,
    component: Component,
    mode: Mode,
) -> Result<()> {
    let mut restart = ComponentRestart::new(node, component, Termination::Restart(mode));
    restart.prepare_injection(context).await?;
    let operation = async {
        restart.inject_fault(context).await?;
        restart.verify_injection(context).await
    };
    context.run_with_saved_fault(restart.clone(), operation).await
}

/// Replaces the static pod of `component` with `manifest`, as a fast restart does. The caller records the change.
pub(crate) async fn replace_manifest(
    context: &FaultContext,
    node: &Node,
    component: Component,
    manifest: Manifest,
) -> Result<()> {
    let restart = ComponentRestart::new(node, component, Termination::Restart(Mode::Fast));
    context.run_with_saved_fault(restart, static_pod::replace_pod(context, node, component, manifest)).await
}
