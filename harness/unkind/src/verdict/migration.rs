//! Upgrades runs that were saved without `formatRevision`. No other code reads meaning from unkind's own texts.

use std::collections::BTreeMap;

use super::{MonitorResult, QualificationResult, RunRecord, StepResult, faults::list_fault_intervals};
use crate::history::EventKind;

// These are the texts of the saved files. They must not follow later changes of the current texts.
const RECOVERY_STEP_NAME: &str = "recovery";
const API_MONITOR_NAME: &str = "the API";
const AVAILABILITY_SUMMARY_PHRASE: &str = "longest outage";

/// Fills in the typed fields of `record` from its step names, monitor names and messages.
pub(crate) fn migrate_record(record: &mut RunRecord) {
    let RunRecord { events, result, .. } = record;
    result.faults = list_fault_intervals(events);
    result.qualification = result.qualifying.map(|_| {
        let recovery_step = result
            .steps
            .iter()
            .position(|step| step.name == RECOVERY_STEP_NAME && step.parent.is_none() && step.budget_seconds.is_some());
        let mut qualification = QualificationResult { recovery_step, ..Default::default() };
        for (monitor, seconds) in &result.outages {
            qualification.add_outage(*seconds, monitor == API_MONITOR_NAME);
        }
        qualification
    });

    let recovery_step = result.qualification.and_then(|qualification| qualification.recovery_step);
    let mut outages_by_monitor = BTreeMap::<String, f64>::new();
    for event in events {
        match &mut event.kind {
            EventKind::StepStarted { step, is_recovery, .. } => *is_recovery = recovery_step == Some(*step),
            EventKind::StepFinished { step, problem: Some(error) } => {
                error.step = Some(find_origin_step(&result.steps, *step));
            }
            EventKind::RunFinished { problem: Some(error) } => error.step = result.failed_step,
            EventKind::Outage { monitor, seconds, .. } => {
                let longest = outages_by_monitor.entry(monitor.clone()).or_default();
                *longest = seconds.max(*longest);
            }
            EventKind::MonitorFinished { monitor, summary, longest_outage_seconds, is_api_monitor } => {
                let is_availability = summary.contains(AVAILABILITY_SUMMARY_PHRASE);
                *longest_outage_seconds =
                    outages_by_monitor.remove(monitor.as_str()).or(is_availability.then_some(0.0));
                *is_api_monitor = result.qualifying.is_some() && monitor == API_MONITOR_NAME;
                result.monitors.extend(
                    (!*is_api_monitor).then(|| MonitorResult { name: monitor.clone(), summary: summary.clone() }),
                );
            }
            _ => {}
        }
    }
}

/// Returns the innermost descendant of the step at `index` that has the same message, or else `index`.
fn find_origin_step(steps: &[StepResult], index: usize) -> usize {
    let find_child = |&parent: &usize| {
        let message = &steps.get(parent)?.message;
        let child = steps.iter().rposition(|step| step.parent == Some(parent) && step.message == *message);
        child.filter(|child| *child > parent)
    };
    std::iter::successors(Some(index), find_child).last().unwrap_or(index)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::evaluation::tests::build_events, *};
    use crate::verdict::{RunResult, Verdict};

    #[test]
    fn migrated_run_keeps_its_verdict_failed_step_and_measurements() {
        let problem = json!({"kind": "failed", "message": "refused"});
        let events = build_events(
            json!({"qualifying": {"budgetSeconds": 9, "isProbed": true}}),
            json!([
                {"event": "stepStarted", "step": 0, "name": "recovery", "budgetSeconds": 9},
                {"event": "stepFinished", "step": 0},
                {"event": "stepStarted", "step": 1, "name": "probe"},
                {"event": "stepStarted", "step": 2, "parent": 1, "name": "run"},
                {"event": "stepFinished", "step": 2, "problem": problem},
                {"event": "stepFinished", "step": 1, "problem": problem},
                {"event": "outage", "monitor": "the API", "subject": "the API", "from": 1, "seconds": 2.5},
                {"event": "monitorFinished", "monitor": "the API", "summary": "the API was still unavailable"},
                {"event": "monitorFinished", "monitor": "shop", "summary": "shop: 9 samples, longest outage 0 s, total 0 s"},
                {"event": "monitorFinished", "monitor": "writes", "summary": "9 writes"},
                {"event": "runFinished", "problem": problem},
            ]),
        );
        let saved_result: RunResult = serde_json::from_value(json!({
            "name": "", "verdict": "failed", "seconds": 11, "message": "run: refused", "cluster": "", "kubernetes": "",
            "repeat": 1, "started": "", "cloned": false, "shortcuts": [], "longestOutageSeconds": 2.5,
            "outages": {"shop": 0, "the API": 2.5}, "qualifying": {"budgetSeconds": 9, "isProbed": true}, "failedStep": 2,
            "steps": [
                {"name": "recovery", "status": "passed", "seconds": 1, "budgetSeconds": 9, "startSeconds": 1},
                {"name": "probe", "status": "failed", "seconds": 3, "startSeconds": 3, "message": "refused"},
                {"name": "run", "status": "failed", "seconds": 1, "startSeconds": 4, "parent": 1, "message": "refused"},
            ],
        }))
        .unwrap();
        let mut record = RunRecord { events, result: saved_result.clone(), evidence: Vec::new() };
        migrate_record(&mut record);

        let qualification = QualificationResult {
            recovery_step: Some(0),
            api_outage_seconds: Some(2.5),
            system_outage_seconds: Some(0.0),
        };
        let monitors = record.result.monitors.clone();
        assert_eq!(Vec::from_iter(monitors.iter().map(|monitor| &monitor.name)), ["shop", "writes"]);
        assert_eq!(record.result, RunResult { qualification: Some(qualification), monitors, ..saved_result });
        assert_eq!(json!(record.events[6])["problem"]["step"], 2);
        let evaluated_result = RunRecord::new(record.events).result;
        assert_eq!((evaluated_result.verdict, evaluated_result.failed_step), (Verdict::Failed, Some(2)));
        assert_eq!(evaluated_result, record.result);
    }
}
