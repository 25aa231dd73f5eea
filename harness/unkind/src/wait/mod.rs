//! Polling and budgets. A wait retries a failure, and reports the last one at its timeout.

mod hold;
mod poller;
mod retry;
mod stopwatch;
#[cfg(test)]
mod tests;
mod waiter;

pub(crate) use hold::{FINAL_POLL_TIMEOUT, PollDurations, detect_stall, hold_condition};
pub(crate) use poller::{BoundedPoll, POLL_INTERVAL};
pub use poller::{ConditionPoller, Poll};
pub use retry::retry_with_timeout;
pub(crate) use retry::{LONG_TIMEOUT, SHORT_TIMEOUT};
pub use stopwatch::Budget;
pub(crate) use stopwatch::{LoadMeasurement, LoadSource, Stopwatch};
pub(crate) use waiter::Waiter;
