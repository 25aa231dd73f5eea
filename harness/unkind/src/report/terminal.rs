//! Writes progress to standard error: a log, and on a terminal also a live status line for each run.

use std::{
    collections::HashMap,
    io::{IsTerminal, Write},
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::{
    RunRecord, RunReporter,
    progress::{ProgressFormatter, ProgressLine},
};
use crate::{history::Event, model::escape_control_characters};

/// Shows the progress of runs on standard error.
pub struct Terminal {
    run_titles: Vec<String>,
    status_area: Option<MultiProgress>,
    active_runs: Mutex<HashMap<usize, ActiveRun>>,
}

struct ActiveRun {
    formatter: ProgressFormatter,
    status_line: Option<ProgressBar>,
}

impl Terminal {
    /// Has status lines if standard error is a terminal and `CI` is unset. `run_titles` are in the order of the suite.
    pub fn new(run_titles: Vec<String>) -> Self {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let status_area = Some(MultiProgress::new()).filter(|area| is_live && !area.is_hidden());
        Self { status_area, ..Self::without_status_lines(run_titles) }
    }

    /// Writes only the log.
    pub fn without_status_lines(run_titles: Vec<String>) -> Self {
        Self { run_titles, status_area: None, active_runs: Mutex::default() }
    }

    pub(super) fn format_log_line(&self, run_index: usize, seconds: f64, text: &str) -> String {
        let width = self.run_titles.iter().map(String::len).max().unwrap_or_default();
        let (title, text) = (&self.run_titles[run_index], text.replace('\n', "\n    "));
        escape_control_characters(&format!("{title:width$} {seconds:6.1}s  {text}"))
    }

    fn print_log_line(&self, run_index: usize, seconds: f64, text: &str) {
        let line = self.format_log_line(run_index, seconds, text);
        // A closed pipe must not prevent the removal of clusters.
        let _ = match &self.status_area {
            Some(area) => area.println(line),
            None => writeln!(std::io::stderr(), "{line}"),
        };
    }

    fn create_status_line(&self, run_index: usize) -> Option<ProgressBar> {
        let area = self.status_area.as_ref()?;
        let style = ProgressStyle::with_template("{spinner} {prefix:.bold} {elapsed:>4} {wide_msg}")
            .expect("the template is valid");
        let prefix = escape_control_characters(&self.run_titles[run_index]);
        let line = area.add(ProgressBar::new_spinner().with_style(style).with_prefix(prefix));
        line.enable_steady_tick(Duration::from_millis(200));
        Some(line)
    }
}

impl RunReporter for Terminal {
    fn event(&self, run_index: usize, event: &Event) {
        let mut active_runs = self.active_runs.lock();
        let run = active_runs.entry(run_index).or_insert_with(|| ActiveRun {
            formatter: ProgressFormatter::new(self.status_area.is_some()),
            status_line: self.create_status_line(run_index),
        });
        match (run.formatter.format_event(event), &run.status_line) {
            (Some(ProgressLine::Status(text)), Some(line)) => line.set_message(escape_control_characters(&text)),
            (Some(ProgressLine::Log(text)), _) => self.print_log_line(run_index, event.at, &text),
            _ => {}
        }
    }

    fn finished(&self, run_index: usize, record: &RunRecord) {
        if let Some(line) = self.active_runs.lock().remove(&run_index).and_then(|run| run.status_line) {
            line.finish_and_clear();
        }
        if record.result.cluster_seconds.is_some() {
            self.print_log_line(run_index, record.result.seconds, &record.result.verdict.to_string());
        }
    }
}
