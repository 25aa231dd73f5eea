//! Finds the root cause of a timeout. A component in a crash loop passes its clause between two exits, so the last
//! failure of a wait is often a symptom in a later clause.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::rules::Clause;
use crate::model::Error;

/// A failure that has not recurred for this long counts as resolved.
const RECURRENCE_WINDOW: Duration = Duration::from_secs(10);

struct Failure {
    error: Error,
    time: Instant,
    /// Whether the clause has passed since `time`.
    has_passed: bool,
    /// Whether the clause failed, passed and failed again.
    is_recurring: bool,
}

/// The latest failure of each clause.
#[derive(Default)]
pub(super) struct FailureHistory {
    failures: BTreeMap<Clause, Failure>,
    last_failed_clause: Option<Clause>,
}

impl FailureHistory {
    pub(super) fn record_success(&mut self, clause: Clause) {
        self.failures.entry(clause).and_modify(|failure| failure.has_passed = true);
    }

    pub(super) fn record_failure(&mut self, clause: Clause, error: &Error) {
        let previous = self.failures.get(&clause).filter(|failure| failure.time.elapsed() < RECURRENCE_WINDOW);
        let is_recurring = previous.is_some_and(|failure| failure.has_passed || failure.is_recurring);
        self.failures
            .insert(clause, Failure { error: error.clone(), time: Instant::now(), has_passed: false, is_recurring });
        self.last_failed_clause = Some(clause);
    }

    /// The cause in the first clause that the last failed clause depends on: a recent, recurring failure, or one of
    /// `crash_loops`, whose clause may have passed at every poll.
    pub(super) fn find_cause(&self, crash_loops: impl IntoIterator<Item = (Clause, Error)>) -> Option<Error> {
        let recurring_failures = self
            .failures
            .iter()
            .filter(|(_, failure)| failure.is_recurring && failure.time.elapsed() < RECURRENCE_WINDOW)
            .map(|(&clause, failure)| (clause, failure.error.clone()));
        let (clause, cause) = recurring_failures.chain(crash_loops).min_by_key(|(clause, _)| *clause)?;
        (clause < self.last_failed_clause?).then_some(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_recent_recurring_failure_is_a_cause() {
        let mut history = FailureHistory::default();
        let mut simulate_exit = |message: &str| {
            history.record_failure(Clause::Processes, &Error::failed(message));
            history.record_success(Clause::Processes);
            history.record_failure(Clause::Pod, &Error::failed("pending"));
            history.find_cause([]).map(|cause| cause.to_string())
        };
        assert_eq!(simulate_exit("first exit"), None);
        assert_eq!(simulate_exit("second exit").unwrap(), "second exit");
        tokio::time::advance(RECURRENCE_WINDOW).await;
        assert!(history.find_cause([]).is_none());
    }

    #[test]
    fn crash_loop_precedes_the_recurring_failure_that_it_causes() {
        let mut history = FailureHistory::default();
        for _ in 0..2 {
            history.record_failure(Clause::Nodes, &Error::failed("connection refused"));
            history.record_success(Clause::Nodes);
        }
        history.record_failure(Clause::Pod, &Error::failed("pending"));
        let cause = history.find_cause([(Clause::Processes, Error::failed("kubelet exited"))]);
        assert_eq!(cause.unwrap().to_string(), "kubelet exited");
    }
}
