//! "Always" and "never" on a command, which is polled.

use std::time::Duration;

use tokio::time::Instant;

use super::Control;
use crate::{
    model::{Error, Result, ScenarioDuration, secs},
    scenario::{Context, conditions::Condition, steps::Run},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const DEFAULT_TIMEOUT: ScenarioDuration = secs(30);

/// Requires that `command` has the truth value `expected` at each poll, of which the last starts after the stop.
pub(super) async fn monitor_command(
    command: &Run,
    expected: bool,
    context: &Context,
    mut control: Control,
) -> Result<String> {
    let command = Run { timeout: command.timeout.or(Some(DEFAULT_TIMEOUT)), ..command.clone() };
    // Its own waiter keeps the command's output out of the wait reasons of the steps.
    let context = &Context { waiter: context.fork_unrecorded().waiter, ..context.clone() };
    let (start_time, mut first_unknown, mut poll_count) = (Instant::now(), None, 0);
    loop {
        let is_last = control.stop.is_cancelled();
        let time = format!("{} after it started", ScenarioDuration(start_time.elapsed()));
        let outcome = match expected {
            true => command.holds(context).await,
            false => command.find_match(context).await.and_then(|output| {
                output.map_or(Ok(()), |output| Err(Error::failed(format!("the command is true: {output}"))))
            }),
        };
        match outcome.map_err(|error| error.add_context(time)) {
            // A later violation takes precedence.
            Err(error) if error.is_unknown() && poll_count > 0 => {
                first_unknown = first_unknown.or(Some(error.into_setup_error()));
            }
            Err(error) if error.is_unknown() => return Err(error.into_setup_error()),
            outcome => outcome?,
        }
        poll_count += 1;
        control.start();
        if is_last {
            return first_unknown
                .map_or(Ok(format!("held through {poll_count} runs; changes between them were not observed")), Err);
        }
        control.stop.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await;
    }
}
