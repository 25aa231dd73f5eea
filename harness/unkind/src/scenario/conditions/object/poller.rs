//! The observer of an object condition, for waits and holds.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    MAX_STATUS_LAG, Object, StaleStatus, get_truth_value,
    tracker::{ObjectTracker, Progress},
};
use crate::{
    model::{Error, ObjectKey, Result},
    scenario::Context,
    wait::{ConditionPoller, POLL_INTERVAL},
};

/// How long the first observation waits for a stale status. A wait allows its first observation 2 s past the budget.
const INITIAL_STATUS_TIMEOUT: Duration = Duration::from_millis(1500);

pub(crate) struct ObjectWatch<'a> {
    condition: Object,
    context: &'a Context,
    /// `None` while the objects are unreadable. That has ended any hold, so the next observation lists them again.
    tracker: Option<ObjectTracker<'a>>,
    is_negated: bool,
    initial_status_timeout: Duration,
    is_listed: bool,
    has_observed: bool,
    /// The truth value of the last observation, which is constant during a hold.
    previous_value: Option<bool>,
    /// A gap in the watch since the truth value last changed.
    gap: Option<Error>,
}

impl<'a> ObjectWatch<'a> {
    pub(crate) fn new(condition: Object, context: &'a Context) -> Self {
        Self {
            condition,
            context,
            tracker: None,
            is_negated: false,
            initial_status_timeout: INITIAL_STATUS_TIMEOUT,
            is_listed: false,
            has_observed: false,
            previous_value: None,
            gap: None,
        }
    }

    /// Returns the key of the mismatch that the last observation reported.
    pub(crate) fn get_first_mismatch(&self) -> Option<&ObjectKey> {
        Some(self.tracker.as_ref()?.tally.get_first_mismatch()?.0)
    }

    fn get_tracker(&mut self) -> Result<&mut ObjectTracker<'a>> {
        let tracker = match self.tracker.take() {
            Some(tracker) => tracker,
            None => {
                self.is_listed = false;
                ObjectTracker::start(&self.condition, self.context)?
            }
        };
        Ok(self.tracker.insert(tracker))
    }

    /// Applies one update, and returns whether it completed a requested sync. This is cancel safe.
    async fn apply_update(&mut self) -> Result<bool> {
        match self.get_tracker()?.apply_update().await? {
            Progress::Changed => self.is_listed = true,
            Progress::Unchanged => {}
            Progress::Gap(gap) => self.gap = Some(gap),
            Progress::Synchronized => return Ok(true),
            Progress::Unreadable(error) => {
                (self.tracker, self.previous_value, self.gap) = (None, None, None);
                return Err(error);
            }
        }
        Ok(false)
    }

    async fn load_objects(&mut self) -> Result<()> {
        while self.get_tracker()?.has_pending_update() || !self.is_listed {
            self.apply_update().await?;
        }
        Ok(())
    }

    /// Applies updates until the status is current, the objects take another truth value, or `timeout` expires.
    async fn wait_for_current_status(&mut self, timeout: Duration) -> Result<()> {
        let (deadline, value) = (Instant::now() + timeout, self.get_intermediate_value()?);
        while self.get_tracker()?.is_waiting_for_status() && self.get_intermediate_value()? == value {
            let Ok(result) = timeout_at(deadline, self.apply_update()).await else { break };
            result?;
        }
        Ok(())
    }

    fn get_intermediate_value(&mut self) -> Result<Option<bool>> {
        Ok(get_truth_value(&self.get_tracker()?.evaluate_condition(StaleStatus::AsObserved)))
    }

    async fn report_result(&mut self, stale_status: StaleStatus) -> Result<()> {
        let tracker = self.get_tracker()?;
        let result = match (tracker.evaluate_condition(stale_status), tracker.verify_namespace().await) {
            (result, Ok(())) => result,
            (Ok(()), Err(error)) => Err(error),
            (Err(_), Err(error)) if self.is_negated => Err(error),
            // A later step or a controller may create the namespace.
            (Err(reason), Err(error)) => Err(reason.append_observed("; ").append_error(&error)),
        };
        let value = get_truth_value(&result);
        if std::mem::replace(&mut self.previous_value, value) != value {
            self.gap = None;
        }
        result
    }
}

#[async_trait]
impl ConditionPoller for ObjectWatch<'_> {
    async fn poll(&mut self) -> Result<()> {
        self.load_objects().await?;
        if !std::mem::replace(&mut self.has_observed, true) {
            self.wait_for_current_status(self.initial_status_timeout).await?;
        }
        // A stale status can continue a truth value, but cannot establish one.
        let is_unchanged = self.get_intermediate_value()? == self.previous_value;
        self.report_result(if is_unchanged { StaleStatus::AsObserved } else { StaleStatus::Unknown }).await
    }

    fn mark_negated(&mut self) {
        self.is_negated = true;
    }

    fn prepare_hold(&mut self) {
        self.initial_status_timeout = MAX_STATUS_LAG;
    }

    async fn wait_for_next_poll(&mut self) {
        match &mut self.tracker {
            Some(tracker) => tracker.wait_for_update().await,
            None => sleep(POLL_INTERVAL).await,
        }
    }

    async fn confirm(&mut self) -> Result<()> {
        if !self.has_observed || self.previous_value.is_none() {
            // No hold is in progress, so only the current state matters.
            (self.tracker, self.gap) = (None, None);
            self.load_objects().await?;
            return self.report_result(StaleStatus::Unknown).await;
        }
        self.get_tracker()?.request_sync();
        while self.get_intermediate_value()? == self.previous_value {
            if self.apply_update().await? {
                self.wait_for_current_status(MAX_STATUS_LAG).await?;
                break;
            }
        }
        let result = self.report_result(StaleStatus::Unknown).await;
        self.gap.take().map_or(result, Err)
    }
}
