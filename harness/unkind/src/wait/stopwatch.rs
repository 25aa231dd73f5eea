//! Measures an operation against its budget, and distinguishes a slow system from a host without spare CPU.

use async_trait::async_trait;
use tokio::time::Instant;

use super::Waiter;
use crate::{
    history::EventKind,
    model::{Error, Result, ScenarioDuration},
};

/// How long a wait may take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// The time within which the condition must become true.
    pub within: ScenarioDuration,
    /// The time at which a wait that has missed `within` ends, so that it can report how late the condition was.
    pub give_up: Option<ScenarioDuration>,
    /// How long the condition must stay true. This time is not counted.
    pub hold: ScenarioDuration,
}

/// Measures the CPU load that competes with the system under test.
pub(crate) trait LoadSource: Send + Sync {
    fn start_measurement(&self) -> Box<dyn LoadMeasurement>;
}

#[async_trait]
pub(crate) trait LoadMeasurement: Send + Sync {
    /// Describes the load since the start of the measurement, if it starved the system under test.
    async fn detect_starvation(&mut self) -> Option<String>;
}

pub(crate) struct Stopwatch<'a> {
    waiter: &'a Waiter,
    budget: Budget,
    start_time: Instant,
    load: Box<dyn LoadMeasurement>,
    is_extended: bool,
}

impl<'a> Stopwatch<'a> {
    pub(crate) fn start(waiter: &'a Waiter, budget: Budget) -> Self {
        let load = waiter.load_source.start_measurement();
        Self { waiter, budget, start_time: Instant::now(), load, is_extended: false }
    }

    pub(super) fn get_deadline(&self) -> Instant {
        let Budget { within, give_up, .. } = self.budget;
        self.start_time + give_up.map_or(within.0 * if self.is_extended { 2 } else { 1 }, |timeout| timeout.0)
    }

    /// Doubles the budget once on a starved host, so that a late result can be distinguished from none.
    pub(super) async fn try_extend_deadline(&mut self) -> bool {
        let is_granted =
            !self.is_extended && self.budget.give_up.is_none() && self.load.detect_starvation().await.is_some();
        self.is_extended |= is_granted;
        is_granted
    }

    /// Records and evaluates an operation that reached `goal` at `end_time`.
    pub(crate) async fn evaluate(&mut self, goal: &str, end_time: Instant) -> Result<()> {
        let (elapsed, within) = (ScenarioDuration(end_time - self.start_time), self.budget.within);
        if let Some(step) = self.waiter.get_step_id() {
            self.waiter.recorder.record(EventKind::Measured { step, seconds: elapsed.0.as_millis() as f64 / 1000.0 });
        }
        if elapsed <= within {
            return Ok(());
        }
        let message = format!("{goal} after {elapsed}, budget {within}");
        Err(match self.load.detect_starvation().await {
            Some(load) => Error::inconclusive(format!("{message}, but the host was starved: {load}"))
                .with_hint("run it again on a host with less load, or with fewer --jobs"),
            None => Error::failed(message),
        })
    }

    pub(super) fn build_timeout_error(&self, goal: &str, reason: Error) -> Error {
        let (timeout, within) = (ScenarioDuration(self.get_deadline() - self.start_time), self.budget.within);
        let extension = if timeout == within { String::new() } else { format!(", nor after {timeout}") };
        reason.add_context(format_args!("not {goal} within {within}{extension}"))
    }
}
