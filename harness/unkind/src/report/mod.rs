//! Renders results for the terminal and as files, and reads saved results.

mod directory;
#[cfg(test)]
mod format_tests;
mod html;
mod junit;
mod ownership;
mod progress;
mod saved;
mod sign_off;
mod statistics;
mod summary;
mod table;
mod terminal;
mod timeline;

pub use directory::ResultsDirectory;
pub use saved::Saved;
pub use summary::Summary;
pub use terminal::Terminal;

use crate::history::Event;
pub use crate::verdict::{
    Comparison, FaultInterval, MonitorResult, QualificationResult, RunRecord, RunResult, StepResult, StepStatus,
    TargetResult, Verdict,
};

/// Receives the events and results of a suite. `run` is the index of a run in the suite.
pub trait RunReporter: Send + Sync {
    /// Called for each event of a run.
    fn event(&self, run: usize, event: &Event);

    /// A run has ended, and its cluster is gone.
    fn finished(&self, run: usize, record: &RunRecord);
}

impl<A: RunReporter, B: RunReporter> RunReporter for (A, B) {
    fn event(&self, run: usize, event: &Event) {
        self.0.event(run, event);
        self.1.event(run, event);
    }

    fn finished(&self, run: usize, record: &RunRecord) {
        self.0.finished(run, record);
        self.1.finished(run, record);
    }
}
