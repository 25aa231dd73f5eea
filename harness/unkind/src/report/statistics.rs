//! The tables of repeated runs, and of a comparison with a baseline.

use super::table::{Table, seconds};
use crate::verdict::{
    Comparison, Regression, RunKey, RunResult,
    statistics::{Samples, collect_samples, group_repetitions},
};

/// Returns `None` unless a run was repeated.
pub(super) fn build_repetition_table(results: &[&RunResult]) -> Option<Table> {
    let mut rows = Vec::new();
    for (key, runs) in group_repetitions(results).into_iter().filter(|(_, runs)| runs.len() > 1) {
        let pass_count = runs.iter().filter(|run| run.verdict.is_expected()).count();
        let run_cells = [
            key.name,
            format!("{} {}", key.cluster, key.kubernetes),
            format!("{pass_count} of {} ({} %)", runs.len(), 100 * pass_count / runs.len()),
        ];
        let build_step_cells = |(step, samples): (String, Samples)| {
            let budget = format!("{} s", samples.suggest_budget());
            [step, seconds(samples.compute_median()), seconds(samples.compute_p95()), budget]
        };
        let mut steps: Vec<_> = collect_samples(&runs).into_iter().map(build_step_cells).collect();
        if steps.is_empty() {
            steps.push(["-"; 4].map(String::from));
        }
        rows.extend(steps.into_iter().map(|step_cells| [run_cells.as_slice(), &step_cells].concat()));
    }
    let head = &["Run", "Cluster", "Pass rate", "Step", "Median", "p95", "Suggested budget"];
    (!rows.is_empty()).then_some(Table { title: "Repeats", head, rows, note: None })
}

impl Comparison {
    /// Returns a message for each reason why the comparison is incomplete.
    pub(super) fn list_gaps(&self) -> impl Iterator<Item = String> {
        let missing_runs = self.missing_runs.iter().map(|RunKey { name, cluster, kubernetes }| {
            format!("only the baseline has the run {name} on {cluster} {kubernetes}")
        });
        let is_empty = self.compared == 0;
        missing_runs
            .chain(is_empty.then(|| "the baseline has none of these runs' waits, so nothing was compared".into()))
    }

    pub(super) fn build_table(&self) -> Table {
        let build_row = |regression: &Regression| {
            let RunKey { name, cluster, kubernetes } = &regression.run;
            let figures = [regression.baseline_seconds, regression.noise_seconds, regression.seconds].map(seconds);
            [[name.clone(), format!("{cluster} {kubernetes}"), regression.step.clone()], figures].concat()
        };
        let (regression_count, compared) = (self.regressions.len(), self.compared);
        Table {
            title: "Against the baseline",
            head: &["Slower run", "Cluster", "Step", "Baseline", "Noise", "Now"],
            rows: self.regressions.iter().map(build_row).collect(),
            note: Some(format!(
                "{regression_count} of {compared} waits are slower than in the baseline, beyond noise."
            )),
        }
    }
}
