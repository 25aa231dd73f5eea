//! Statistics of the durations that repeated runs measured.

use std::collections::BTreeMap;

use super::{RunKey, RunResult, StepResult, StepStatus};

/// Durations in seconds, in ascending order. There is at least one.
pub(crate) struct Samples(Vec<f64>);

impl Samples {
    fn new(mut durations: Vec<f64>) -> Self {
        durations.sort_by(f64::total_cmp);
        Self(durations)
    }

    pub(crate) fn compute_median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    /// Uses the nearest rank, so below 20 samples it is the maximum.
    pub(crate) fn compute_p95(&self) -> f64 {
        self.0[(self.0.len() * 95).div_ceil(100) - 1]
    }

    pub(crate) fn suggest_budget(&self) -> f64 {
        let p95 = self.compute_p95();
        ((p95 * 1.5).max(p95 + 5.0) / 5.0).ceil() * 5.0
    }

    /// Returns the increase of the median that is still noise. Fewer than 3 samples show no spread, so they allow more.
    pub(super) fn estimate_noise(&self) -> f64 {
        let (fraction, median) = (if self.0.len() < 3 { 0.5 } else { 0.2 }, self.compute_median());
        (fraction * median).max(2.0 * (self.compute_p95() - median)).max(2.0)
    }
}

pub(crate) fn group_repetitions<'a>(results: &[&'a RunResult]) -> BTreeMap<RunKey, Vec<&'a RunResult>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &result in results {
        groups.entry(RunKey::from(result)).or_default().push(result);
    }
    groups
}

/// Returns the recovery of a run that qualifies a system, and the outermost steps with a budget of any other run.
fn list_measured_steps(run: &RunResult) -> Vec<&StepResult> {
    if let Some(qualification) = run.qualification {
        return Vec::from_iter(qualification.recovery_step.and_then(|index| run.steps.get(index)));
    }
    let has_budget = |step: &StepResult| step.budget_seconds.is_some();
    run.steps.iter().filter(|step| has_budget(step) && !run.list_enclosing_steps(step.parent).any(has_budget)).collect()
}

/// Returns the durations of the measured steps and of the outages, by name. A repeated step name is numbered.
pub(crate) fn collect_samples(runs: &[&RunResult]) -> BTreeMap<String, Samples> {
    let mut durations = BTreeMap::<_, Vec<f64>>::new();
    for run in runs {
        let mut name_counts = BTreeMap::<&str, usize>::new();
        for step in list_measured_steps(run) {
            let name = match *name_counts.entry(&step.name).and_modify(|count| *count += 1).or_insert(1) {
                1 => step.name.clone(),
                count => format!("{} ({count})", step.name),
            };
            if step.status == StepStatus::Passed {
                durations.entry(name).or_default().push(step.seconds);
            }
        }
        for (monitor, seconds) in run.outages.iter().filter(|_| run.verdict.is_expected()) {
            durations.entry(format!("outage: {monitor}")).or_default().push(*seconds);
        }
    }
    durations.into_iter().map(|(name, durations)| (name, Samples::new(durations))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::QualificationResult;

    #[test]
    fn suggested_budget_exceeds_the_p95() {
        let samples = Samples::new((1..=20).map(f64::from).collect());
        assert_eq!((samples.compute_median(), samples.compute_p95(), samples.suggest_budget()), (10.5, 19.0, 30.0));
    }

    #[test]
    fn user_step_named_recovery_is_not_sampled() {
        let build_step = |seconds| StepResult {
            name: "recovery".into(),
            status: StepStatus::Passed,
            seconds,
            budget_seconds: Some(90.0),
            ..Default::default()
        };
        let qualification = Some(QualificationResult { recovery_step: Some(1), ..Default::default() });
        let run = RunResult { steps: vec![build_step(1.0), build_step(7.0)], qualification, ..Default::default() };
        let samples = collect_samples(&[&run]);
        assert_eq!((samples.len(), samples["recovery"].compute_median()), (1, 7.0));
    }
}
