//! Runs steps, and records each one's start and end.

use std::mem::DropGuard;

use futures::future::BoxFuture;

use super::{
    IntoStep, Step,
    expansion::{Expand, expand_plan},
    releases::image_loader::{PodScope, abort_on_missing_image},
};
use crate::{
    history::{EventKind, RecordedError},
    model::{Error, Result},
    scenario::Context,
};

impl Context {
    /// Runs one step.
    pub async fn run(&self, step: impl IntoStep) -> Result<()> {
        self.execute_step(&step.into_step()).await
    }

    /// Runs those of the steps that belong to this run, in order, until one fails.
    pub async fn run_all(&self, steps: &[Step]) -> Result<()> {
        for step in steps.iter().filter(|step| step.belongs_to(self.variant)) {
            self.execute_step(step).await?;
        }
        Ok(())
    }

    pub(crate) fn execute_step<'a>(&'a self, step: &'a Step) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let step_id = self.record_step_start(step);
            // A step is dropped when an enclosing step times out, or a parallel one fails.
            let cancellation_guard = DropGuard::new((), |()| {
                self.record_step_end(step_id, &Err(Error::inconclusive("cut short").attribute_to_step(step_id)))
            });
            let mut context = self.clone();
            context.waiter = self.waiter.enter_step(step_id);
            if let Some(source) = &step.source {
                context.directory = source.directory().into();
            }
            let result = apply_expected_failure(step, context.run_action(step).await)
                .map_err(|error| error.attribute_to_step(step_id));
            context.waiter.take_reason();
            self.cluster().wait_for_command_termination().await;
            if result.is_err() {
                self.cluster().refresh_secrets().await;
            }
            DropGuard::dismiss(cancellation_guard);
            self.record_step_end(step_id, &result);
            result
        })
    }

    /// Returns the step's ID, which is its index among the `StepStarted` events.
    fn record_step_start(&self, step: &Step) -> usize {
        let mut step_count = self.run_state.step_count.lock();
        self.recorder().record(EventKind::StepStarted {
            step: *step_count,
            parent: self.waiter.get_step_id(),
            name: step.title().into(),
            budget_seconds: step.action.inner().budget().map(|budget| budget.0.as_secs_f64()),
            source: step.source.as_ref().map(ToString::to_string),
            is_recovery: step.is_recovery,
        });
        *step_count += 1;
        *step_count - 1
    }

    fn record_step_end(&self, step: usize, result: &Result<()>) {
        self.recorder()
            .record(EventKind::StepFinished { step, problem: result.as_ref().err().map(RecordedError::from) });
    }

    async fn run_action(&self, step: &Step) -> Result<()> {
        let expanded = if step.action.is_container() { None } else { self.expand(&step.action)? };
        let mut action = expanded.as_ref().unwrap_or(&step.action).inner().run(self);
        if step.aborts_on_missing_image {
            action = Box::pin(abort_on_missing_image(self, PodScope::All, action));
        }
        let Some(timeout) = step.abort_after else { return action.await };
        tokio::time::timeout(timeout.0, action).await.unwrap_or_else(|_| {
            let error = Error::failed(format!("aborted after {timeout}"));
            Err(match self.waiter.take_reason() {
                Some(reason) => error.append_observed(", while waiting: ").append_error(&reason),
                None => error,
            })
        })
    }

    /// Returns a copy of `plan` with this run's variables expanded, or `None` if it refers to none.
    pub(crate) fn expand<T: Expand>(&self, plan: &T) -> Result<Option<T>> {
        expand_plan(plan, &self.get_typed_variables())
    }
}

/// Inverts the outcome of a step with `fails`. Each of several independent errors must match the pattern.
fn apply_expected_failure(step: &Step, outcome: Result<()>) -> Result<()> {
    let Some(pattern) = &step.fails else { return outcome };
    let Err(error) = outcome else { return Err(Error::failed("the step succeeded, and should have failed")) };
    let mut unexpected_errors = Vec::new();
    for error in error.split() {
        if !error.is_failure() {
            unexpected_errors.push(error);
        } else if !pattern.is_in(&error.get_observed_message())? {
            unexpected_errors.push(error.add_context("the step failed, but not as `fails` says").clear_step_id());
        }
    }
    Error::combine(unexpected_errors)
}
