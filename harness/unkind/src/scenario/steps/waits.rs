//! The steps that assert.

use async_trait::async_trait;
use tokio::time::{Instant, timeout};

use crate::{
    model::{Names, Result, ScenarioDuration, fields},
    scenario::{
        Action, Checker, Context,
        conditions::{AnyCondition, Extra, ReadyRules, ready},
    },
    wait::{Budget, FINAL_POLL_TIMEOUT, PollDurations, detect_stall, hold_condition},
};

fields! {
    /// Waits until the cluster is ready, and has stayed so for the hold.
    Ready {
        /// The budget. The hold does not count against it.
        within: ScenarioDuration,
    } optional {
        /// After a miss, goes on until this long has passed, to report how late it was. The step still fails.
        give_up: ScenarioDuration,
        /// How long it must stay true. By default, 1s.
        hold: ScenarioDuration,
        /// What need not be ready: a node, a component, a workload, Job or Pod as `Kind/namespace/name`,
        /// `APIService/name`, or one of the clauses `write`, `nodes`, `pod`, `workloads` and `conditions`.
        except: Names,
        /// Conditions that must hold as well.
        conditions: Vec<Extra>,
    }
}

impl Ready {
    /// With this budget.
    pub fn within(budget: ScenarioDuration) -> Self {
        Self::new(budget)
    }

    fn rules(&self) -> ReadyRules {
        ReadyRules { hold: self.hold, except: self.except.clone(), conditions: self.conditions.clone() }
    }
}

#[async_trait]
impl Action for Ready {
    async fn run(&self, context: &Context) -> Result<()> {
        let defaults = context.run_state.ready_rules.lock().clone();
        let defaults = context.expand(&defaults)?.unwrap_or(defaults);
        ready::wait(context, &self.rules().over(defaults), self.within, self.give_up).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.budget("within", self.within, self.give_up);
        self.rules().check(checker);
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within)
    }
}

fields! {
    /// Waits until a condition is true.
    Eventually with condition: AnyCondition {
        /// The budget.
        within: ScenarioDuration,
    } optional {
        /// After a miss, goes on until this long has passed, to report how late it was. The step still fails.
        give_up: ScenarioDuration,
        /// How long it must then stay true, which does not count against the budget.
        hold: ScenarioDuration,
    }
}

#[async_trait]
impl Action for Eventually {
    async fn run(&self, context: &Context) -> Result<()> {
        let budget = Budget { within: self.within, give_up: self.give_up, hold: self.hold.unwrap_or_default() };
        context.wait("true", budget, self.condition.inner().create_poller(context).as_mut()).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.budget("within", self.within, self.give_up);
        self.condition.check(checker);
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within)
    }
}

fields! {
    /// Requires a condition to be true now, and to stay so.
    Consistently with condition: AnyCondition {
        /// For how long.
        r#for: ScenarioDuration,
    } optional {}
}

#[async_trait]
impl Action for Consistently {
    async fn run(&self, context: &Context) -> Result<()> {
        let start_time = Instant::now();
        let mut poller = self.condition.inner().create_poller(context);
        poller.prepare_hold();
        let watch = async {
            let mut durations = PollDurations::default();
            let first_poll = timeout(self.r#for.0 + FINAL_POLL_TIMEOUT, durations.measure(poller.poll()));
            first_poll.await.unwrap_or_else(|_| Err(context.waiter.build_no_response_error()))?;
            hold_condition(poller.as_mut(), self.r#for, &mut durations, || context.waiter.build_no_response_error())
                .await?;
            // A single evaluation makes no claim about a period.
            if self.r#for <= crate::model::millis(1) {
                return Ok(());
            }
            durations.require_no_hang(poller.as_ref()).map_err(crate::model::Error::into_setup_error)
        };
        tokio::select! {
            biased;
            gap = detect_stall() => Err(gap),
            outcome = watch => outcome.map_err(|error| match self.r#for > crate::model::millis(1) {
                true => error.add_context(format_args!("did not hold for {}, as seen after {}", self.r#for, ScenarioDuration(start_time.elapsed()))),
                false => error, // It was one look.
            }),
        }
    }

    fn check(&self, checker: &mut Checker) {
        checker.budget("for", self.r#for, None);
        self.condition.check(checker);
    }
}
