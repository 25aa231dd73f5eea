//! Compares results with a baseline.

use serde::Serialize;

use super::{
    RunResult,
    statistics::{collect_samples, group_repetitions},
};

/// Identifies the repetitions of one run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct RunKey {
    pub name: String,
    pub cluster: String,
    pub kubernetes: String,
}

impl From<&RunResult> for RunKey {
    fn from(result: &RunResult) -> Self {
        Self { name: result.name.clone(), cluster: result.cluster.clone(), kubernetes: result.kubernetes.clone() }
    }
}

/// A wait or an outage whose median exceeds the baseline's by more than the noise.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Regression {
    #[serde(flatten)]
    pub run: RunKey,
    pub step: String,
    pub baseline_seconds: f64,
    pub noise_seconds: f64,
    pub seconds: f64,
}

/// How results compare with a baseline. It is the `baseline` field of `report.json`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The number of waits that both have.
    pub compared: usize,
    pub(crate) regressions: Vec<Regression>,
    /// The runs that only the baseline has.
    pub(crate) missing_runs: Vec<RunKey>,
}

impl Comparison {
    /// Compares the median of each wait that both `results` and `baseline` have.
    pub fn new(results: &[&RunResult], baseline: &[&RunResult]) -> Self {
        let (mut baseline_groups, mut regressions, mut compared) = (group_repetitions(baseline), Vec::new(), 0);
        for (key, runs) in group_repetitions(results) {
            let baseline_samples = collect_samples(&baseline_groups.remove(&key).unwrap_or_default());
            for (step, samples) in collect_samples(&runs) {
                let Some(previous) = baseline_samples.get(&step) else { continue };
                compared += 1;
                let (baseline_seconds, noise_seconds) = (previous.compute_median(), previous.estimate_noise());
                let seconds = samples.compute_median();
                if seconds > baseline_seconds + noise_seconds {
                    regressions.push(Regression { run: key.clone(), step, baseline_seconds, noise_seconds, seconds });
                }
            }
        }
        Self { compared, regressions, missing_runs: baseline_groups.into_keys().collect() }
    }

    /// Whether any wait has become slower beyond noise.
    pub fn has_regressed(&self) -> bool {
        !self.regressions.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::{StepResult, StepStatus};

    fn build_runs(durations: &[f64]) -> Vec<RunResult> {
        let build_step = |seconds| StepResult {
            status: StepStatus::Passed,
            seconds,
            budget_seconds: Some(90.0),
            ..Default::default()
        };
        durations.iter().map(|&seconds| RunResult { steps: vec![build_step(seconds)], ..Default::default() }).collect()
    }

    #[test]
    fn regression_must_exceed_the_baseline_noise() {
        let has_regressed = |current: &[f64], baseline: &[f64]| {
            Comparison::new(&Vec::from_iter(&build_runs(current)), &Vec::from_iter(&build_runs(baseline)))
                .has_regressed()
        };
        assert!(has_regressed(&[14.0, 15.0, 14.5], &[10.0, 10.2, 9.9]));
        assert!(!has_regressed(&[14.0, 15.0, 14.5], &[6.0, 10.0, 15.0]));
        assert!(!has_regressed(&[10.0, 10.0, 60.0], &[10.0, 10.2, 9.9]));
        assert!(!has_regressed(&[0.9], &[0.1]));
    }
}
