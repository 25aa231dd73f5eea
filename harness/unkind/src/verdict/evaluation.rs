//! Computes the result of a run from its events alone.

use super::{
    MonitorResult, QualificationResult, RunRecord, RunResult, StepResult, StepStatus, TargetResult, Verdict,
    faults::list_fault_intervals,
};
use crate::{
    history::{Event, EventKind, Expected, RecordedError},
    model::{Error, ErrorKind, Pattern},
};

impl RunRecord {
    /// Evaluates `events`.
    pub fn new(events: Vec<Event>) -> Self {
        let mut result = RunResult { faults: list_fault_intervals(&events), ..Default::default() };
        let mut run_error = Some(RecordedError::from(&Error::inconclusive("the run did not finish")));
        let (mut expected_failure, mut measurements, mut violations) = (None, Vec::new(), Vec::new());
        let mut qualification = QualificationResult::default();
        for Event { at, kind } in events.iter().cloned() {
            result.seconds = at;
            match kind {
                EventKind::RunStarted {
                    name,
                    cluster,
                    kubernetes,
                    repeat,
                    time,
                    expected,
                    qualifying,
                    rerun,
                    system,
                    unkind_version,
                } => {
                    result = RunResult {
                        name,
                        cluster,
                        kubernetes,
                        repeat,
                        started: time,
                        qualifying,
                        rerun,
                        system,
                        unkind_version,
                        ..result
                    };
                    expected_failure = expected;
                }
                EventKind::ClusterReady { kubernetes, image, cloned, .. } => {
                    result = RunResult { kubernetes, image: Some(image), cloned, cluster_seconds: Some(at), ..result };
                }
                EventKind::StepStarted { parent, name, budget_seconds, source, is_recovery, .. } => {
                    if is_recovery {
                        qualification.recovery_step = Some(result.steps.len());
                    }
                    result.steps.push(StepResult {
                        name,
                        budget_seconds,
                        parent,
                        source,
                        start_seconds: at,
                        ..Default::default()
                    });
                }
                EventKind::Measured { step, seconds } => measurements.push((step, seconds)),
                EventKind::StepFinished { step, problem } => result.finish_step(step, at, problem),
                EventKind::Shortcut { description } if !result.shortcuts.contains(&description) => {
                    result.shortcuts.push(description)
                }
                EventKind::MonitorViolated { message } => violations.push(message),
                EventKind::Evidence { lines, .. } => result.lines = lines,
                EventKind::ReleaseInstalled { release } if !result.releases.contains(&release) => {
                    result.releases.push(release)
                }
                EventKind::ImageLoaded { image, id } => drop(result.images.insert(image, id)),
                EventKind::TargetChosen { node, pods } => result.target = Some(TargetResult { node, pods }),
                EventKind::MonitorFinished { monitor, summary, longest_outage_seconds, is_api_monitor } => {
                    result.monitors.extend((!is_api_monitor).then(|| MonitorResult { name: monitor.clone(), summary }));
                    if let Some(seconds) = longest_outage_seconds {
                        result.add_outage(monitor, seconds);
                        qualification.add_outage(seconds, is_api_monitor);
                    }
                }
                EventKind::Outage { monitor, seconds, .. } => {
                    result.add_outage(monitor, seconds);
                    result.longest_outage_seconds = Some(seconds.max(result.longest_outage_seconds.unwrap_or(0.0)))
                }
                EventKind::RunFinished { problem } => run_error = problem,
                _ => {}
            }
        }
        for (index, seconds) in measurements {
            if let Some(step) = result.steps.get_mut(index).filter(|step| step.budget_seconds.is_some()) {
                step.seconds = seconds;
            }
        }
        result.qualification = result.qualifying.map(|_| qualification);
        result.set_verdict(expected_failure, run_error);
        for violation in violations {
            result.message.get_or_insert_default().push_str(&format!("\n{violation}"));
        }
        Self { events, result, evidence: Vec::new() }
    }
}

impl RunResult {
    fn add_outage(&mut self, monitor: String, seconds: f64) {
        let longest = self.outages.entry(monitor).or_default();
        *longest = seconds.max(*longest);
    }

    fn finish_step(&mut self, index: usize, end_seconds: f64, error: Option<RecordedError>) {
        let Some(step) = self.steps.get_mut(index) else { return };
        step.seconds = ((end_seconds - step.start_seconds) * 1000.0).round() / 1000.0;
        step.status = match &error {
            None => StepStatus::Passed,
            Some(error) if error.kind == ErrorKind::Failed => StepStatus::Failed,
            Some(_) => StepStatus::Error,
        };
        step.message = error.map(|error| error.message);
    }

    fn set_verdict(&mut self, expected_failure: Option<Expected>, error: Option<RecordedError>) {
        let Some(error) = error else {
            (self.verdict, self.message) = match expected_failure {
                None => (Verdict::Passed, None),
                Some(bug) => {
                    (Verdict::Failed, Some(format!("the bug did not reproduce: the step `{}` passed", bug.fails_at)))
                }
            };
            return;
        };
        self.failed_step = error.step.filter(|&index| index < self.steps.len());
        let message = match self.failed_step {
            Some(index) => format!("{}: {}", self.steps[index].name, error.message),
            None => error.message.clone(),
        };
        let observed_message = error.observed_message.as_ref().unwrap_or(&error.message);
        let (verdict, message) = match expected_failure {
            _ if error.kind != ErrorKind::Failed => (Verdict::Error, message),
            None => (Verdict::Failed, message),
            Some(bug) if self.list_enclosing_steps(self.failed_step).all(|step| step.name != bug.fails_at) => {
                (Verdict::Failed, format!("it should have failed at `{}`, but failed at {message}", bug.fails_at))
            }
            Some(bug) if Pattern::from(bug.symptom.as_str()).is_in(observed_message).unwrap_or(false) => {
                (Verdict::Reproduced, message)
            }
            Some(bug) => (Verdict::Failed, format!("it failed without the symptom `{}`: {message}", bug.symptom)),
        };
        (self.verdict, self.message) = (verdict, Some(message));
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns a `runStarted` event with `start_fields`, followed by `events`, one each second.
    pub(in crate::verdict) fn build_events(mut start_fields: Value, events: Value) -> Vec<Event> {
        for field in ["name", "cluster", "kubernetes", "time"] {
            start_fields[field] = json!("");
        }
        (start_fields["event"], start_fields["repeat"]) = (json!("runStarted"), json!(1));
        let events = [start_fields].into_iter().chain(events.as_array().unwrap().clone()).enumerate();
        events.map(|(index, kind)| Event { at: index as f64, kind: serde_json::from_value(kind).unwrap() }).collect()
    }

    /// Evaluates a faulty run that must fail at `check`, and whose only step is `step_name`.
    fn evaluate_faulty_run(step_name: &str, error: Option<(&str, &str)>) -> RunResult {
        let problem = error.map(|(kind, message)| json!({"kind": kind, "message": message, "step": 0}));
        let events = json!([
            {"event": "stepStarted", "step": 0, "name": step_name},
            {"event": "stepFinished", "step": 0, "problem": problem},
            {"event": "runFinished", "problem": problem},
        ]);
        RunRecord::new(build_events(json!({"expected": {"failsAt": "check", "symptom": "refused|EOF"}}), events)).result
    }

    #[test]
    fn reproduction_requires_the_expected_step_and_symptom() {
        assert_eq!(evaluate_faulty_run("check", Some(("failed", "connection refused"))).verdict, Verdict::Reproduced);
        for (step_name, error, expected_text) in [
            ("check", None, "did not reproduce"),
            ("before", Some(("failed", "refused")), "but failed at before: refused"),
            ("check", Some(("failed", "forbidden")), "without the symptom"),
        ] {
            let result = evaluate_faulty_run(step_name, error);
            assert_eq!(result.verdict, Verdict::Failed);
            assert!(result.message.as_ref().unwrap().contains(expected_text), "{result:?}");
        }
    }

    #[test]
    fn inconclusive_error_is_no_reproduction() {
        assert_eq!(evaluate_faulty_run("check", Some(("inconclusive", "the engine refused"))).verdict, Verdict::Error);
        assert_eq!(RunRecord::new(Vec::new()).result.verdict, Verdict::Error);
    }

    #[test]
    fn user_names_and_summaries_do_not_affect_the_qualification() {
        let events = json!([
            {"event": "stepStarted", "step": 0, "name": "recovery", "budgetSeconds": 9},
            {"event": "stepStarted", "step": 1, "name": "recovery", "budgetSeconds": 9, "isRecovery": true},
            {"event": "monitorFinished", "monitor": "the API", "summary": "", "longestOutageSeconds": 7},
            {"event": "monitorFinished", "monitor": "the API", "summary": "", "longestOutageSeconds": 2, "isApiMonitor": true},
            {"event": "monitorFinished", "monitor": "custom", "summary": "longest outage unknown"},
        ]);
        let start_fields = json!({"qualifying": {"budgetSeconds": 9, "isProbed": true}});
        let result = RunRecord::new(build_events(start_fields, events)).result;
        let expected = QualificationResult {
            recovery_step: Some(1),
            api_outage_seconds: Some(2.0),
            system_outage_seconds: Some(7.0),
        };
        assert_eq!(result.qualification, Some(expected));
        assert!(!result.outages.contains_key("custom"));
    }
}
