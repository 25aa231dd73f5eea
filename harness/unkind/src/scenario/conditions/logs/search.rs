//! The result so far of searching logs for a pattern.

use crate::model::{Pattern, Result};

pub(super) struct Search<'a> {
    pattern: &'a Pattern,
    /// Earlier lines are ignored. In seconds since 1970, on the nodes' clock.
    pub start_time: f64,
    /// Whether any selected log has existed since `start_time`.
    pub has_logs: bool,
    pub matching_line: Option<String>,
    pub last_line: Option<String>,
    /// Why lines since `start_time` may be missing.
    pub gap: Option<String>,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Pattern, start_time: f64) -> Self {
        Self { pattern, start_time, has_logs: false, matching_line: None, last_line: None, gap: None }
    }

    pub fn add_line(&mut self, line: &str) -> Result<()> {
        if self.matching_line.is_none() && self.pattern.is_in(line)? {
            self.matching_line = Some(line.into());
        }
        line.clone_into(self.last_line.get_or_insert_default());
        Ok(())
    }

    pub fn record_gap(&mut self, cause: String) {
        self.gap.get_or_insert(cause);
    }
}
