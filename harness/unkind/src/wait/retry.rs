//! Retries an operation that has a timeout but no budget, such as a step's verification of its own effect.

use tokio::time::{Instant, sleep, timeout_at};

use super::poller::{POLL_INTERVAL, compute_poll_delay};
use crate::model::{Error, Result, ScenarioDuration, secs};

/// The timeout of a verification that takes a moment on a healthy cluster.
pub(crate) const SHORT_TIMEOUT: ScenarioDuration = secs(30);
/// The timeout of a verification that may include a grace period and a restart back-off.
pub(crate) const LONG_TIMEOUT: ScenarioDuration = secs(180);

/// Calls `attempt` until it succeeds, returns an error that is not a failure, or `timeout` has elapsed.
pub async fn retry_with_timeout<T, Attempt: Future<Output = Result<T>>>(
    timeout: ScenarioDuration,
    mut attempt: impl FnMut() -> Attempt,
) -> Result<T> {
    let deadline = Instant::now() + timeout.0;
    let (mut reason, mut start_time) = (Error::unknown("no answer"), Instant::now());
    while let Ok(result) = timeout_at(deadline, attempt()).await {
        match result {
            Err(error) if error.is_retryable() => reason = error,
            result => return result,
        }
        if timeout_at(deadline, sleep(compute_poll_delay(start_time).max(POLL_INTERVAL / 2))).await.is_err() {
            break;
        }
        start_time = Instant::now();
    }
    Err(reason.add_context(format_args!("after {timeout}")))
}
