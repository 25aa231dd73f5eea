//! Evaluates a condition repeatedly.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use crate::model::{Error, Result, ScenarioDuration};

/// The interval between two polls of a condition that cannot be watched.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Returns twice the time since `poll_start`, capped at `3 * POLL_INTERVAL`, so that polling backs off under CPU load.
pub(super) fn compute_poll_delay(poll_start: Instant) -> Duration {
    (2 * poll_start.elapsed()).min(3 * POLL_INTERVAL)
}

/// Evaluates one condition repeatedly.
#[async_trait]
pub trait ConditionPoller: Send {
    /// Succeeds if the condition is true now. A failure gives the reason why it is not.
    async fn poll(&mut self) -> Result<()>;

    /// Returns when the result may have changed.
    async fn wait_for_next_poll(&mut self) {
        sleep(POLL_INTERVAL).await;
    }

    /// Performs the last poll of a hold, which must not use cached state.
    async fn confirm(&mut self) -> Result<()> {
        self.poll().await
    }

    /// Names the request that a cancelled poll was waiting for, if a poll sends several.
    fn get_pending_request(&self) -> Option<&'static str> {
        None
    }

    /// Called before the first poll if `not` inverts the results.
    fn mark_negated(&mut self) {}

    /// Called before the first poll if that poll starts a hold, and so is not retried.
    fn prepare_hold(&mut self) {}

    /// How long one poll may take, if the condition bounds that itself. Otherwise a hold detects a poll that hangs.
    fn get_poll_timeout(&self) -> Option<Duration> {
        None
    }

    /// Returns the error of a wait whose budget has ended, given the result of its last poll.
    fn explain_timeout(&mut self, last_reason: Error) -> Error {
        last_reason
    }
}

/// Adapts a function that evaluates a condition once to a [`ConditionPoller`].
pub struct Poll<F>(pub F);

#[async_trait]
impl<F: FnMut() -> Attempt + Send, Attempt: Future<Output = Result<()>> + Send> ConditionPoller for Poll<F> {
    async fn poll(&mut self) -> Result<()> {
        (self.0)().await
    }
}

/// A [`Poll`] whose function has its own timeout, if the scenario gave one.
pub(crate) struct BoundedPoll<F>(pub Poll<F>, pub Option<ScenarioDuration>);

#[async_trait]
impl<F> ConditionPoller for BoundedPoll<F>
where
    Poll<F>: ConditionPoller,
{
    async fn poll(&mut self) -> Result<()> {
        self.0.poll().await
    }

    fn get_poll_timeout(&self) -> Option<Duration> {
        // The function enforces the timeout, which applies to each of its nodes.
        self.1.map(|_| Duration::MAX)
    }
}
