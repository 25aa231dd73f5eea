//! Steps that hold other steps.

use std::{path::PathBuf, time::Duration};

use async_trait::async_trait;

use super::AnyAction;
use crate::{
    model::{Result, ScenarioDuration, fields},
    scenario::{Action, Checker, Context, Step, Variant},
};

fields! {
    /// Steps in order, under one name and one budget.
    Group {
        /// The steps.
        steps: Vec<Step>,
    } optional {
        /// The budget of all of them together.
        within: ScenarioDuration,
        /// After a miss, goes on until this long has passed, to report how late it was. The step still fails.
        give_up: ScenarioDuration,
    }
}

#[async_trait]
impl Action for Group {
    async fn run(&self, context: &Context) -> Result<()> {
        match self.within {
            Some(within) => context.within(within, self.give_up, context.run_all(&self.steps)).await,
            None => context.run_all(&self.steps).await,
        }
    }

    fn check(&self, checker: &mut Checker) {
        checker.require("giveUp", self.give_up.is_none() || self.within.is_some(), "`giveUp` needs `within`");
        if let Some(within) = self.within {
            checker.budget("within", within, self.give_up);
            let least = ScenarioDuration(list_min_durations(&self.steps, checker.variant()).sum());
            checker.require(
                "within",
                least < within,
                format_args!("{within} is not enough for `consistently` steps that take {least}"),
            );
        }
        checker.inside(self.within, |checker| checker.steps("steps", &self.steps));
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        self.within
    }
}

/// How long each step takes even if all goes well.
fn list_min_durations(steps: &[Step], variant: Option<Variant>) -> impl Iterator<Item = Duration> {
    let runs_to_its_end = move |step: &&Step| step.belongs_to(variant) && step.fails.is_none();
    steps.iter().filter(runs_to_its_end).map(move |step| match &step.action {
        AnyAction::Consistently(wait) => wait.r#for.0,
        AnyAction::Parallel(parallel) => list_min_durations(&parallel.steps, variant).max().unwrap_or_default(),
        other => list_min_durations(other.children(), variant).sum(),
    })
}

fields! {
    /// Steps at the same time. The first failure ends the others.
    Parallel {
        /// The steps.
        steps: Vec<Step>,
    } optional {}
}

#[async_trait]
impl Action for Parallel {
    async fn run(&self, context: &Context) -> Result<()> {
        let steps = self.steps.iter().filter(|step| step.belongs_to(context.variant));
        futures::future::try_join_all(steps.map(|step| context.execute_step(step))).await.map(drop)
    }

    fn check(&self, checker: &mut Checker) {
        checker.steps("steps", &self.steps);
    }
}

fields! {
    /// The steps of another file, which has `kind: Steps`.
    Include {
        /// Its path.
        file: PathBuf,
    } optional {} hidden {
        steps: Vec<Step>,
    }
}

#[async_trait]
impl Action for Include {
    async fn run(&self, context: &Context) -> Result<()> {
        crate::require!(
            !self.steps.is_empty(),
            "`include` is for scenario files; in Rust, share a function that returns a Group"
        );
        context.run_all(&self.steps).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.steps("file", &self.steps);
    }
}
