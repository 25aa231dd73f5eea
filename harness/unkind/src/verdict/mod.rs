//! Computes verdicts and statistics from events. This module does no I/O, so a saved run can be evaluated again.

mod comparison;
mod evaluation;
mod faults;
mod migration;
mod result;
pub(crate) mod statistics;

pub use comparison::Comparison;
pub(crate) use comparison::{Regression, RunKey};
pub use faults::FaultInterval;
pub(crate) use migration::migrate_record;
pub(crate) use result::format_run_title;
pub use result::{
    MonitorResult, QualificationResult, RunRecord, RunResult, StepResult, StepStatus, TargetResult, Verdict,
};
