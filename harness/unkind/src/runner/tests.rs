//! Tests of budgets, groups and pairs on paused time. Their steps send no request, so they need no cluster.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use super::{
    PlannedRun,
    execution::{build_start_event, execute_run},
};
use crate::{
    cluster::Cluster,
    history::{EventKind, RecordedError, Recorder},
    model::{Result, secs},
    provision::Settings,
    require,
    scenario::{
        Action, Context, IntoStep, Reproduces, Scenario, Step, Variant,
        conditions::{AnyCondition, Condition},
        steps::{AnyAction, Consistently, Eventually, Group, Parallel},
    },
    verdict::{RunRecord, RunResult, StepStatus, Verdict},
    wait::{LoadMeasurement, LoadSource, Waiter},
};

#[derive(Clone, Copy, PartialEq)]
enum HostLoad {
    Idle,
    Starved,
}

impl LoadSource for HostLoad {
    fn start_measurement(&self) -> Box<dyn LoadMeasurement> {
        Box::new(*self)
    }
}

#[async_trait]
impl LoadMeasurement for HostLoad {
    async fn detect_starvation(&mut self) -> Option<String> {
        (*self == Self::Starved).then(|| "no idle core".into())
    }
}

struct Delay(u64);

#[async_trait]
impl Action for Delay {
    async fn run(&self, _context: &Context) -> Result<()> {
        sleep(Duration::from_secs(self.0)).await;
        Ok(())
    }
}

struct AddErrorContext(Step);

#[async_trait]
impl Action for AddErrorContext {
    async fn run(&self, context: &Context) -> Result<()> {
        context.run(self.0.clone()).await.map_err(|error| error.add_context("context"))
    }
}

/// True during `true_seconds` of the run, and otherwise false with `reason`.
struct TimeWindow {
    true_seconds: std::ops::Range<u64>,
    reason: &'static str,
}

#[async_trait]
impl Condition for TimeWindow {
    async fn holds(&self, context: &Context) -> Result<()> {
        let seconds = context.recorder().get_elapsed_seconds(Instant::now().into_std()) as u64;
        require!(self.true_seconds.contains(&seconds), "{}", self.reason);
        Ok(())
    }
}

fn build_delay(seconds: u64) -> Step {
    AnyAction::custom("delay", Delay(seconds)).into_step()
}

fn build_wait(budget_seconds: u64, true_from_seconds: u64, reason: &'static str) -> Eventually {
    let condition = TimeWindow { true_seconds: true_from_seconds..u64::MAX, reason };
    Eventually::new(secs(budget_seconds), AnyCondition::custom("window", condition))
}

async fn run_scenario(scenario: Scenario, host_load: HostLoad) -> Vec<RunResult> {
    let mut results = Vec::new();
    for run in PlannedRun::list_for_scenario(scenario) {
        let (directory, recorder) = (tempfile::tempdir().unwrap(), Recorder::default());
        let mut context = Context::new(Cluster::build_disconnected(directory.path()), recorder.clone()).unwrap();
        context.waiter = Waiter::new(recorder.clone(), Arc::new(host_load));
        recorder.record(build_start_event(&run, &Settings::default(), None));
        let result = execute_run(&run, &context).await;
        recorder.record(EventKind::RunFinished { problem: result.as_ref().err().map(RecordedError::from) });
        results.push(RunRecord::new(recorder.events()).result);
    }
    results
}

async fn run_step(step: impl IntoStep, host_load: HostLoad) -> RunResult {
    run_scenario(Scenario::new("test").step(step), host_load).await.remove(0)
}

#[track_caller]
fn assert_result(result: &RunResult, verdict: Verdict, message_part: &str) {
    assert_eq!(result.verdict, verdict, "{:?}", result.message);
    assert!(result.message.as_deref().unwrap_or_default().contains(message_part), "{:?}", result.message);
}

#[tokio::test(start_paused = true)]
async fn wait_is_measured_against_its_budget() {
    let result = run_step(build_wait(10, 7, "down"), HostLoad::Idle).await;
    assert_eq!((result.verdict, result.steps[0].seconds), (Verdict::Passed, 7.0));
    let result = run_step(build_wait(10, 11, "down"), HostLoad::Idle).await;
    assert_result(&result, Verdict::Failed, "within 10 s: down");
    let result = run_step(build_wait(10, 25, "down").give_up(secs(30)), HostLoad::Idle).await;
    assert_result(&result, Verdict::Failed, "after 25 s, budget 10 s");
}

#[tokio::test(start_paused = true)]
async fn starved_host_makes_a_late_result_inconclusive_but_not_a_missing_one() {
    let result = run_step(build_wait(10, 15, "down"), HostLoad::Starved).await;
    assert_result(&result, Verdict::Error, "after 15 s, budget 10 s, but the host was starved");
    let result = run_step(build_wait(10, 21, "down"), HostLoad::Starved).await;
    assert_result(&result, Verdict::Failed, "within 10 s, nor after 20 s: down");
}

#[tokio::test(start_paused = true)]
async fn consistently_fails_if_the_condition_lapses_before_its_end() {
    for (duration_seconds, verdict) in [(4, Verdict::Passed), (6, Verdict::Failed)] {
        let condition = AnyCondition::custom("window", TimeWindow { true_seconds: 0..5, reason: "down" });
        assert_eq!(
            run_step(Consistently::new(secs(duration_seconds), condition), HostLoad::Idle).await.verdict,
            verdict
        );
    }
}

#[tokio::test(start_paused = true)]
async fn group_budget_covers_the_sum_of_its_steps() {
    let build_group =
        |budget_seconds| Group::new([build_delay(4), build_delay(4).named("second")]).within(secs(budget_seconds));
    assert_eq!(run_step(build_group(9), HostLoad::Idle).await.verdict, Verdict::Passed);
    let result = run_step(build_group(7), HostLoad::Idle).await;
    assert_result(&result, Verdict::Failed, "not done within 7 s: a step, `second`, was still running");
    let statuses: Vec<_> = result.steps.iter().map(|step| step.status).collect();
    assert_eq!(statuses, [StepStatus::Failed, StepStatus::Passed, StepStatus::Error]);
}

#[tokio::test(start_paused = true)]
async fn parallel_branch_reports_its_own_reason() {
    let aborted = build_wait(60, 99, "first reason").into_step().abort_after(secs(5));
    let branches =
        [build_wait(60, 99, "second reason").into_step(), aborted, build_wait(60, 99, "third reason").into_step()];
    let result = run_step(Parallel::new(branches), HostLoad::Idle).await;
    assert_result(&result, Verdict::Failed, "aborted after 5 s, while waiting: first reason");
    assert_eq!(result.seconds, 5.0, "the first failure cancels the other branches");
}

#[tokio::test(start_paused = true)]
async fn pair_needs_the_symptom_in_the_faulty_run_and_a_pass_in_the_fixed_run() {
    for (faulty_delay, symptom, verdict) in
        [(0, "refused", Verdict::Reproduced), (0, "forbidden", Verdict::Failed), (30, "refused", Verdict::Failed)]
    {
        let scenario = Scenario::new("bug")
            .reproduces(Reproduces::new("check", symptom))
            .step(build_delay(faulty_delay).only(Variant::Faulty))
            .step(build_delay(30).only(Variant::Fixed))
            .step(build_wait(10, 20, "connection refused").named("check"));
        let results = run_scenario(scenario, HostLoad::Idle).await;
        let verdicts: Vec<_> = results.iter().map(|result| (result.name.as_str(), result.verdict)).collect();
        assert_eq!(verdicts, [("bug/faulty", verdict), ("bug/fixed", Verdict::Passed)]);
    }
}

#[tokio::test(start_paused = true)]
async fn failed_step_does_not_depend_on_message_texts() {
    let build_failure = |name| build_wait(5, 99, "down").named(name);
    // Both branches have the same message, and the first one's error is handled inside the branch.
    let branches = [Group::new([build_failure("handled")]).fails("down"), build_failure("unhandled")];
    let result = run_step(Parallel::new(branches), HostLoad::Idle).await;
    assert_eq!(result.steps[result.failed_step.unwrap()].name, "unhandled");

    let result = run_step(AnyAction::custom("wrapper", AddErrorContext(build_failure("inner"))), HostLoad::Idle).await;
    assert_eq!(result.failed_step, Some(1));
    assert_result(&result, Verdict::Failed, "inner: context: ");
}

#[tokio::test(start_paused = true)]
async fn mismatch_of_fails_is_attributed_to_the_step_that_has_it() {
    let group = Group::new([build_wait(5, 99, "down").into_step()]).fails("forbidden");
    assert_eq!(run_step(group, HostLoad::Idle).await.failed_step, Some(0));
}
