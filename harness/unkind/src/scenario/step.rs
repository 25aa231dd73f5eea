//! A step: one action, and how the scenario treats it.

use async_trait::async_trait;

use super::{Checker, Source, Variant};
use crate::{
    model::{Pattern, Result, ScenarioDuration, fields},
    scenario::{Context, steps::AnyAction},
};

/// Something that a scenario does. Implement it for a step of your own, and wrap that in [`AnyAction::custom`].
#[async_trait]
pub trait Action: Send + Sync {
    /// Does it. An error of kind `Failed` is a verdict on the system under test.
    async fn run(&self, context: &Context) -> Result<()>;

    /// Reports what is wrong with it, before there is a cluster. A step that can fail calls [`Checker::asserts`].
    fn check(&self, _checker: &mut Checker) {}

    /// The budget that it is held to, if it has one.
    fn budget(&self) -> Option<ScenarioDuration> {
        None
    }
}

fields! {
    /// One action.
    Step with action: AnyAction {} optional {
        /// What reports and `failsAt` call it. By default, its action's key.
        name: String,
        /// The one run of a pair that has this step.
        only: Variant,
        /// The step must fail, with a message that matches this.
        fails: Pattern,
        /// A timeout of the procedure under test: the step is killed then, and fails. It is not a budget.
        abort_after: ScenarioDuration,
    } hidden {
        source: Option<Source>,
        is_recovery: bool,
        aborts_on_missing_image: bool,
    }
}

impl Step {
    /// What reports call it.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(self.action.key())
    }

    pub(crate) fn belongs_to(&self, variant: Option<Variant>) -> bool {
        self.only.is_none() || self.only == variant
    }
}

/// A step, or an action that becomes one.
pub trait IntoStep: Sized {
    /// The step.
    fn into_step(self) -> Step;

    /// The step, with a name.
    fn named(self, name: &str) -> Step {
        self.into_step().name(name)
    }

    /// The step, for one run of a pair.
    fn only(self, variant: Variant) -> Step {
        Step::only(self.into_step(), variant)
    }

    /// The step, which must fail with such a message.
    fn fails(self, message: &str) -> Step {
        Step::fails(self.into_step(), message)
    }
}

impl IntoStep for Step {
    fn into_step(self) -> Step {
        self
    }
}

impl<A: Into<AnyAction>> IntoStep for A {
    fn into_step(self) -> Step {
        Step::new(self)
    }
}
