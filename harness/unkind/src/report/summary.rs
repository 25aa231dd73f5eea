//! The outcome of a suite in a few lines, for a terminal and for a CI job's page.

use super::{
    Comparison, RunResult, StepStatus, Verdict,
    statistics::build_repetition_table,
    table::{Table, escaped, seconds},
};
use crate::{model::escape_control_characters, verdict::Regression};

/// A CI job summary is limited to 1 MiB.
const MAX_EXPLAINED_RUNS: usize = 50;

/// The results of a suite, with the tables that aggregate them.
pub struct Summary<'a> {
    pub(super) results: &'a [&'a RunResult],
    pub(super) tables: Vec<Table>,
    pub(super) regressions: &'a [Regression],
    missing: Vec<String>,
}

/// Returns the cells that start a row: the run, its cluster and its verdict.
fn build_run_cells(result: &RunResult) -> Vec<String> {
    vec![result.format_title(), format!("{} {}", result.cluster, result.kubernetes), result.verdict.to_string()]
}

fn build_qualification_table(results: &[&RunResult]) -> Option<Table> {
    let build_row = |result: &&RunResult| {
        let (budget, qualification) = (result.qualifying?.budget_seconds, result.qualification.unwrap_or_default());
        let recovery_step = qualification.recovery_step.and_then(|index| result.steps.get(index));
        let recovery = recovery_step.map_or("-".into(), |step| match step.status {
            StepStatus::Passed => seconds(step.seconds),
            _ => format!("> {}", seconds(budget.min(step.seconds))),
        });
        let outages = [qualification.system_outage_seconds, qualification.api_outage_seconds].map(seconds);
        Some([build_run_cells(result), vec![recovery], outages.into(), vec![format!("{budget} s")]].concat())
    };
    let rows: Vec<_> = results.iter().filter_map(build_row).collect();
    let is_unprobed = results.iter().any(|result| result.qualifying.is_some_and(|qualifying| !qualifying.is_probed));
    let note = is_unprobed.then(|| "This covers availability only: the system has no functional probe.".into());
    let head = &["Disruption", "Cluster", "Verdict", "Recovery", "Longest outage", "API outage", "Budget"];
    (!rows.is_empty()).then_some(Table { title: "Qualification", head, rows, note })
}

/// Returns the message and, for an unexpected verdict, the source location, log lines and rerun command.
pub(super) fn format_explanation(result: &RunResult) -> String {
    let mut lines = Vec::from_iter(result.message.clone());
    if !result.verdict.is_expected() {
        lines.extend(result.find_failed_source().map(|source| format!("at {source}")));
        lines.extend(result.lines.iter().map(|line| format!("log: {line}")));
        lines.extend(result.rerun.as_ref().map(|command| format!("run it again: {command}")));
    }
    lines.join("\n")
}

impl<'a> Summary<'a> {
    /// Summarizes `results`, and their `comparison` with a baseline.
    pub fn new(results: &'a [&'a RunResult], comparison: Option<&'a Comparison>) -> Self {
        let mut tables = Vec::from_iter(build_qualification_table(results));
        tables.extend(super::sign_off::build_sign_off_tables(results));
        tables.extend(build_repetition_table(results).into_iter().chain(comparison.map(Comparison::build_table)));
        Self {
            results,
            tables,
            regressions: comparison.map_or(&[], |comparison| &comparison.regressions),
            missing: comparison.into_iter().flat_map(Comparison::list_gaps).collect(),
        }
    }

    /// Adds the messages about `missing` shards and runs.
    pub fn add_gaps(self, missing: &[String]) -> Self {
        Self { missing: [missing, &self.missing].concat(), ..self }
    }

    /// Returns a message for each missing shard or run, and for an incomplete comparison.
    pub fn get_gaps(&self) -> &[String] {
        &self.missing
    }

    /// Returns a text such as `2 passed, 1 failed`.
    pub(super) fn format_counts(&self) -> String {
        let count = |verdict| (self.results.iter().filter(|result| result.verdict == verdict).count(), verdict);
        let counts = [Verdict::Passed, Verdict::Reproduced, Verdict::Failed, Verdict::Error].map(count);
        let counts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, verdict)| format!("{count} {verdict}"))
            .collect();
        let mut counts = if counts.is_empty() { "no runs".into() } else { counts.join(", ") };
        if !self.regressions.is_empty() {
            counts += &format!(", {} slower than the baseline", self.regressions.len());
        }
        if self.missing.is_empty() { counts } else { format!("incomplete ({}): {counts}", self.missing.join("; ")) }
    }

    /// Renders the summary for a terminal.
    pub fn plain(&self) -> String {
        let width = self.results.iter().map(|result| result.format_title().len()).max().unwrap_or_default();
        let mut text = String::new();
        for (index, result) in self.results.iter().enumerate() {
            if result.qualifying.is_none() || !result.verdict.is_expected() {
                text += &format!("{:10}  {:width$}  {:6.1} s\n", result.verdict, result.format_title(), result.seconds);
            }
            // One cause that stopped many runs, such as a missing engine, is given once.
            if !self.results.get(index + 1).is_some_and(|next| next.message == result.message && next.steps.is_empty())
            {
                text.extend(format_explanation(result).lines().map(|line| format!("            {line}\n")));
            }
        }
        text.extend(self.tables.iter().map(|table| format!("\n{}", table.plain())));
        escape_control_characters(&format!("{text}\n{}\n", self.format_counts()))
    }

    pub(super) fn markdown(&self) -> String {
        let mut text = format!("## unkind: {}\n\n", escaped(&self.format_counts()));
        for result in self.results.iter().filter(|result| !result.verdict.is_expected()).take(MAX_EXPLAINED_RUNS) {
            text += &format!(
                "**{}** {} on {}\n\n",
                result.verdict,
                escaped(&result.format_title()),
                escaped(&result.cluster)
            );
            // Nothing inside an indented block is markup.
            text.extend(format_explanation(result).lines().map(|line| format!("    {line}\n")).chain(["\n".into()]));
        }
        let build_row = |result: &&RunResult| [build_run_cells(result), vec![seconds(result.seconds)]].concat();
        let rows: Vec<_> = self.results.iter().filter(|result| result.qualifying.is_none()).map(build_row).collect();
        let runs = (!rows.is_empty()).then_some(Table {
            title: "Runs",
            head: &["Run", "Cluster", "Verdict", "Time"],
            rows,
            note: None,
        });
        text.extend(self.tables.iter().chain(&runs).map(Table::markdown));
        escape_control_characters(&text)
    }
}
