//! Restarts that a step has started but not verified. The next `ready`, or else the end of the run, verifies them.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    cluster::{Cluster, Component, Node, Process},
    model::{FaultTarget, Result, secs},
    require,
    wait::{Budget, Poll, Waiter},
};

const VERIFICATION_BUDGET: Budget = Budget { within: secs(120), give_up: Some(secs(120)), hold: secs(1) };

/// A component whose process must be replaced by one that matches its manifest.
#[derive(Clone)]
pub(crate) struct PendingRestart {
    pub node: String,
    pub component: Component,
    previous_process_id: Option<String>,
}

/// Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct PendingRestarts(Arc<Mutex<Vec<PendingRestart>>>);

impl PendingRestarts {
    pub(crate) fn add_restart(&self, node: &Node, component: Component, previous_process: Option<&Process>) {
        let previous_process_id = previous_process.map(|process| process.id.clone());
        self.0.lock().push(PendingRestart { node: node.name().into(), component, previous_process_id });
    }

    pub(crate) fn remove_restarts(&self, is_selected: impl Fn(&PendingRestart) -> bool) {
        self.0.lock().retain(|restart| !is_selected(restart));
    }

    /// Cancels the restarts of `target`, which has been stopped.
    pub(crate) fn cancel_restarts(&self, target: &FaultTarget) {
        self.remove_restarts(|restart| target.contains(&FaultTarget::from_component(&restart.node, restart.component)));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Returns the current process of `component`, or a failure if that process is due to be replaced.
    pub(crate) async fn require_new_process(&self, node: &Node, component: Component) -> Result<Process> {
        let process = node.get_current_process(component).await?;
        let is_previous = self.0.lock().iter().any(|restart| restart.previous_process_id.as_ref() == Some(&process.id));
        require!(!is_previous, "{component} on {node} is still the old process");
        Ok(process)
    }

    /// Waits until every pending restart has completed.
    pub(crate) async fn verify_restarts(&self, cluster: &Cluster, waiter: &Waiter) -> Result<()> {
        let restarts = self.0.lock().clone();
        let restarts = &restarts;
        let mut poller = Poll(|| async move {
            for restart in restarts {
                self.require_new_process(cluster.node(&restart.node).await?, restart.component).await?;
            }
            Ok(())
        });
        waiter.wait_for_condition("in effect", VERIFICATION_BUDGET, &mut poller).await?;
        self.remove_restarts(|_| true);
        Ok(())
    }
}
