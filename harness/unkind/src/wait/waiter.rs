//! Waits within a budget on behalf of one step, and tracks the reason for each wait in progress.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Budget, ConditionPoller, LoadSource, POLL_INTERVAL, PollDurations, Stopwatch, hold_condition,
    poller::compute_poll_delay,
};
use crate::{
    history::{EventKind, Recorder},
    model::{Error, Result, ScenarioDuration},
};

/// How long the first poll may continue past the deadline. Without its result, a timeout would have no reason.
const FIRST_POLL_GRACE: Duration = Duration::from_secs(2);
/// A cancelled poll that ran for less than this is not reported as hung.
const MIN_HUNG_POLL_DURATION: Duration = Duration::from_secs(5);

/// The IDs of a step's ancestors, outermost first, and then its own.
type StepPath = Vec<usize>;

#[derive(Clone)]
pub(crate) struct Waiter {
    pub(super) recorder: Recorder,
    pub(super) load_source: Arc<dyn LoadSource>,
    step_path: StepPath,
    /// The last reason of each waiting step, the most recent last.
    reasons: Arc<Mutex<Vec<(StepPath, Error)>>>,
}

impl Waiter {
    pub(crate) fn new(recorder: Recorder, load_source: Arc<dyn LoadSource>) -> Self {
        Self { recorder, load_source, step_path: Vec::new(), reasons: Arc::default() }
    }

    /// Returns the waiter of the child step `step_id`.
    pub(crate) fn enter_step(&self, step_id: usize) -> Self {
        Self { step_path: [&self.step_path[..], &[step_id]].concat(), ..self.clone() }
    }

    pub(crate) fn get_step_id(&self) -> Option<usize> {
        self.step_path.last().copied()
    }

    /// Sets the reason to report if the current poll is cancelled, and returns the previous one.
    pub(crate) fn replace_reason(&self, reason: Error) -> Option<Error> {
        let mut reasons = self.reasons.lock();
        let previous = reasons.extract_if(.., |(path, _)| *path == self.step_path).last();
        reasons.push((self.step_path.clone(), reason));
        previous.map(|(_, reason)| reason)
    }

    /// Removes the reasons of this step and its descendants, and returns the most recent.
    pub(crate) fn take_reason(&self) -> Option<Error> {
        self.reasons
            .lock()
            .extract_if(.., |(path, _)| path.starts_with(&self.step_path))
            .last()
            .map(|(_, reason)| reason)
    }

    /// Sets the reason, and records an event unless only its numbers have changed.
    pub(crate) fn record_wait_reason(&self, reason: &Error) {
        let get_first_line = |error: &Error| error.to_string().lines().next().unwrap_or_default().to_owned();
        // Ports, counters and timestamps change at every poll.
        let remove_digits = |text: &str| text.replace(|character: char| character.is_ascii_digit(), "");
        let (previous, reason) = (self.replace_reason(reason.clone()), get_first_line(reason));
        if previous.is_none_or(|previous| remove_digits(&get_first_line(&previous)) != remove_digits(&reason)) {
            self.recorder.record(EventKind::Waiting { reason });
        }
    }

    /// Builds the error of a poll that timed out.
    pub(crate) fn build_no_response_error(&self) -> Error {
        match self.take_reason() {
            Some(reason) => Error::unknown("no answer; ").append_error(&reason),
            None => Error::unknown("no answer"),
        }
    }

    /// Runs `operation`, which must succeed within `budget`.
    pub(crate) async fn run_with_budget(
        &self,
        budget: Budget,
        operation: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let mut stopwatch = Stopwatch::start(self, budget);
        let mut operation = pin!(operation);
        loop {
            match timeout_at(stopwatch.get_deadline(), &mut operation).await {
                Ok(Ok(())) => return stopwatch.evaluate("done", Instant::now()).await,
                Ok(result) => return result,
                Err(_) if stopwatch.try_extend_deadline().await => {}
                Err(_) => {
                    let step_name = self.get_step_id().and_then(|step_id| self.recorder.find_running_step(step_id));
                    let quoted_name = step_name.map_or_default(|name| format!(", `{name}`,"));
                    let still_running =
                        Error::failed("a step").append_input(quoted_name).append_observed(" was still running");
                    return Err(stopwatch.build_timeout_error("done", self.take_reason().unwrap_or(still_running)));
                }
            }
        }
    }

    /// Waits until the condition has been true for `budget.hold`. A timeout reads `not GOAL within ...`.
    pub(crate) async fn wait_for_condition(
        &self,
        goal: &str,
        budget: Budget,
        poller: &mut dyn ConditionPoller,
    ) -> Result<()> {
        let mut stopwatch = Stopwatch::start(self, budget);
        let mut previous_reason = None;
        loop {
            let poll_start = Instant::now();
            let poll_result = {
                let mut poll = poller.poll();
                loop {
                    match timeout_at(stopwatch.get_deadline(), &mut poll).await {
                        Err(_) if stopwatch.try_extend_deadline().await => {}
                        Err(_) if previous_reason.is_none() => break timeout(FIRST_POLL_GRACE, &mut poll).await,
                        result => break result,
                    }
                }
            };
            let poll_end = Instant::now();
            let result = match poll_result {
                Ok(Ok(())) => {
                    let mut durations = PollDurations::default();
                    let result =
                        hold_condition(poller, budget.hold, &mut durations, || self.build_no_response_error()).await;
                    result.and_then(|()| durations.require_no_hang(poller))
                }
                Ok(result) => result,
                Err(_) => {
                    let reason =
                        explain_cancelled_poll(poller.get_pending_request(), poll_start.elapsed(), previous_reason);
                    return Err(stopwatch.build_timeout_error(goal, poller.explain_timeout(reason)));
                }
            };
            let reason = match result {
                Ok(()) => return stopwatch.evaluate(goal, poll_end).await,
                Err(error) if error.is_retryable() => error,
                Err(error) => return Err(error),
            };
            self.record_wait_reason(&reason);
            let backoff = compute_poll_delay(poll_start).saturating_sub(POLL_INTERVAL);
            let delay = async {
                if !backoff.is_zero() {
                    sleep(backoff).await;
                }
                poller.wait_for_next_poll().await
            };
            let deadline = stopwatch.get_deadline();
            let is_late = timeout_at(deadline, delay).await.is_err() || Instant::now() >= deadline;
            if is_late && !stopwatch.try_extend_deadline().await {
                return Err(stopwatch.build_timeout_error(goal, poller.explain_timeout(reason)));
            }
            previous_reason = Some(reason);
        }
    }
}

/// Returns the reason for a wait whose deadline cancelled a poll after `poll_duration`.
pub(super) fn explain_cancelled_poll(
    pending_request: Option<&str>,
    poll_duration: Duration,
    previous_reason: Option<Error>,
) -> Error {
    let message = pending_request.map_or("no answer".into(), |request| format!("no answer to {request}"));
    match previous_reason {
        Some(reason) if poll_duration < MIN_HUNG_POLL_DURATION => reason,
        Some(reason) => {
            reason.add_context(format_args!("{message} for {}, and before that", ScenarioDuration(poll_duration)))
        }
        None => Error::unknown(message),
    }
}
