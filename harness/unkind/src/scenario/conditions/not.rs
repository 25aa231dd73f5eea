//! The opposite of a condition.

use async_trait::async_trait;

use super::{AnyCondition, Condition};
use crate::{
    model::{Error, Pattern, Result, fields},
    scenario::{Checker, Context},
    wait::ConditionPoller,
};

fields! {
    /// A condition that is false, for a known reason.
    Negation with condition: AnyCondition {
        /// What the reason must match. Without it, a typo in the condition would pass.
        because: Pattern,
    } optional {}
}

/// A condition that is false, for a known reason.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Not(Box<Negation>);

impl Not {
    /// True while the condition is false with a reason that matches `because`.
    pub fn new(because: &str, condition: impl Into<AnyCondition>) -> Self {
        Self(Box::new(Negation::new(because, condition)))
    }

    pub(crate) fn get_parts_mut(&mut self) -> (&mut Pattern, &mut AnyCondition) {
        (&mut self.0.because, &mut self.0.condition)
    }
}

struct Opposite<'a> {
    negation: &'a Negation,
    inner: Box<dyn ConditionPoller + 'a>,
}

impl Opposite<'_> {
    fn invert(&self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Ok(()) => Err(Error::failed(format!("the `{}` condition is true", self.negation.condition.key()))),
            Err(reason) if !reason.is_failure() || reason.is_unknown() => Err(reason),
            Err(reason) if self.negation.because.is_in(&reason.get_observed_message())? => Ok(()),
            // An outer `not` must not take this for a condition that is true.
            Err(reason) => Err(reason.add_context("it is false, but not as `because` says").into_unknown()),
        }
    }
}

#[async_trait]
impl ConditionPoller for Opposite<'_> {
    async fn poll(&mut self) -> Result<()> {
        let outcome = self.inner.poll().await;
        self.invert(outcome)
    }

    fn prepare_hold(&mut self) {
        self.inner.prepare_hold();
    }

    fn get_poll_timeout(&self) -> Option<std::time::Duration> {
        self.inner.get_poll_timeout()
    }

    async fn wait_for_next_poll(&mut self) {
        self.inner.wait_for_next_poll().await;
    }

    async fn confirm(&mut self) -> Result<()> {
        let outcome = self.inner.confirm().await;
        self.invert(outcome)
    }
}

#[async_trait]
impl Condition for Not {
    async fn holds(&self, context: &Context) -> Result<()> {
        self.create_poller(context).poll().await
    }

    fn create_poller<'a>(&'a self, context: &'a Context) -> Box<dyn ConditionPoller + 'a> {
        let mut inner = self.0.condition.inner().create_poller(context);
        inner.mark_negated();
        Box::new(Opposite { negation: &self.0, inner })
    }

    fn check(&self, checker: &mut Checker) {
        checker.check_failure_pattern("because", &self.0.because);
        self.0.condition.check(checker);
    }
}
