//! Requires that a condition stays true, and detects the gaps in which it was not sampled.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::ConditionPoller;
use crate::model::{Error, Result, ScenarioDuration};

/// How long a poll may continue past the end of a hold.
pub(crate) const FINAL_POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// How much longer than three times the fastest poll of a hold another may take.
const HANG_MARGIN: Duration = Duration::from_secs(4);

/// The shortest and the longest of the successful polls of a hold.
#[derive(Default)]
pub(crate) struct PollDurations(Option<(Duration, Duration)>);

impl PollDurations {
    pub(crate) async fn measure(&mut self, poll: impl Future<Output = Result<()>>) -> Result<()> {
        let start_time = Instant::now();
        poll.await?;
        let (duration, (shortest, longest)) = (start_time.elapsed(), self.0.unwrap_or((Duration::MAX, Duration::ZERO)));
        self.0 = Some((shortest.min(duration), longest.max(duration)));
        Ok(())
    }

    /// A poll that hung and then succeeded is a gap in the samples. One that is always slow did not hang.
    pub(crate) fn require_no_hang(&self, poller: &dyn ConditionPoller) -> Result<()> {
        let (shortest, longest) = self.0.unwrap_or_default();
        if longest <= poller.get_poll_timeout().unwrap_or(3 * shortest + HANG_MARGIN) {
            return Ok(());
        }
        let (shortest, longest) = (ScenarioDuration(shortest), ScenarioDuration(longest));
        Err(Error::unknown(format!("one sample hung for {longest}, while another took {shortest}"))
            .with_hint("if a sample may take that long, give the condition a `timeout`"))
    }
}

/// Requires that the condition, which was true at the last poll, stays true for `duration`.
pub(crate) async fn hold_condition(
    poller: &mut dyn ConditionPoller,
    duration: ScenarioDuration,
    poll_durations: &mut PollDurations,
    build_timeout_error: impl Fn() -> Error,
) -> Result<()> {
    if duration.0.is_zero() {
        return Ok(());
    }
    let end_time = Instant::now() + duration.0;
    let poll_loop = async {
        while Instant::now() < end_time && timeout_at(end_time, poller.wait_for_next_poll()).await.is_ok() {
            poll_durations.measure(poller.poll()).await?;
        }
        poll_durations.measure(poller.confirm()).await
    };
    timeout_at(end_time + FINAL_POLL_TIMEOUT, poll_loop).await.unwrap_or_else(|_| Err(build_timeout_error()))
}

/// Returns when this process was not scheduled for over a second, which is a gap in everything that it samples.
pub(crate) async fn detect_stall() -> Error {
    const TICK_INTERVAL: Duration = Duration::from_millis(250);
    const MAX_DELAY: Duration = Duration::from_secs(1);
    loop {
        let start_time = Instant::now();
        sleep(TICK_INTERVAL).await;
        let delay = ScenarioDuration(start_time.elapsed().saturating_sub(TICK_INTERVAL));
        if delay.0 > MAX_DELAY {
            return Error::inconclusive(format!(
                "unkind itself did not run for {delay}, so it may have missed something"
            ));
        }
    }
}
