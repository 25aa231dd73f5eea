//! The steps that wait for the whole system.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{
    evaluation::{Checkpoint, SystemProblem, evaluate_system},
    exceptions::Exceptions,
    tracker::SystemTracker,
};
use crate::{
    model::{Error, Result, ScenarioDuration, secs},
    scenario::{
        Action, Checker, Context,
        conditions::{AnyCondition, Condition, Extra},
        steps::{Eventually, Ready},
    },
};

/// An evaluation lists every kind, so one that failed is not repeated for this long, plus twice its own duration.
const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(300);

/// Waits until the system is Current. Except just before the fault, the cluster must be ready as well.
pub(super) struct WaitForSystem {
    pub checkpoint: Checkpoint,
    pub within: ScenarioDuration,
    pub exceptions: Exceptions,
    /// Whether the system has a probe, which runs after the install and after the recovery.
    pub has_probe: bool,
}

struct SystemIsCurrent {
    checkpoint: Checkpoint,
    exceptions: Exceptions,
    permanent_errors: mpsc::UnboundedSender<Error>,
    /// The last error, and the time until which it is reused.
    last_error: Mutex<Option<(Error, Instant)>>,
}

#[async_trait]
impl Condition for SystemIsCurrent {
    async fn holds(&self, context: &Context) -> Result<()> {
        let start_time = Instant::now();
        if let Some((error, _)) = self.last_error.lock().as_ref().filter(|(_, expiry)| start_time < *expiry) {
            return Err(error.clone());
        }
        let Err(SystemProblem { error, is_permanent }) =
            evaluate_system(context, self.checkpoint, &self.exceptions).await
        else {
            return Ok(());
        };
        if is_permanent {
            let _ = self.permanent_errors.send(error.clone());
        }
        *self.last_error.lock() = Some((error.clone(), Instant::now() + MIN_RETRY_INTERVAL + 2 * start_time.elapsed()));
        Err(error)
    }
}

#[async_trait]
impl Action for WaitForSystem {
    async fn run(&self, context: &Context) -> Result<()> {
        let history = context.state::<SystemTracker>().lock().history.clone();
        let (permanent_errors, mut receiver) = mpsc::unbounded_channel();
        let (checkpoint, exceptions) = (self.checkpoint, self.exceptions.clone());
        let condition = SystemIsCurrent { checkpoint, exceptions, permanent_errors, last_error: Mutex::default() };
        let condition = AnyCondition::custom("the system is current", condition);
        let wait: Box<dyn Action> = match checkpoint {
            // The hold lets controllers react to the probe's last step.
            Checkpoint::BeforeFault => {
                Box::new(Eventually::new(self.within, condition).hold(secs(self.has_probe.into())))
            }
            _ => Box::new(Ready::within(self.within).conditions([Extra::new(condition)])),
        };
        // The system's own conditions are about all of its parts.
        let is_incomplete = matches!(checkpoint, Checkpoint::AfterPart | Checkpoint::Uninstalled);
        let suspended_conditions = context.run_state.ready_rules.lock().conditions.take_if(|_| is_incomplete);
        let outcome = tokio::select! {
            outcome = wait.run(context) => outcome,
            Some(error) = receiver.recv() => Err(error),
        };
        if suspended_conditions.is_some() {
            context.run_state.ready_rules.lock().conditions = suspended_conditions;
        }
        outcome?;
        if checkpoint == Checkpoint::BeforeFault {
            let _ = context.run_state.fault_start_time.set(context.cluster().nodes[0].read_clock().await?);
        }
        history.lock().is_probing =
            self.has_probe && matches!(checkpoint, Checkpoint::AfterInstall | Checkpoint::Recovery);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.budget("", self.within, None);
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within)
    }
}
