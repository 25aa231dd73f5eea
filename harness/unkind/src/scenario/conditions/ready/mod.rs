//! What it means for a cluster to be ready.

mod causes;
mod clauses;
mod containers;
mod nodes;
mod pods;
mod probe;
mod probe_pod;
mod processes;
mod restarts;
mod rules;
mod workloads;

use std::time::Duration;

use async_trait::async_trait;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use causes::FailureHistory;
use clauses::Clauses;
pub(crate) use probe::ensure_harness_namespace;
pub(crate) use probe_pod::build_harness_pod_spec;
use restarts::Attribution;
pub(crate) use restarts::expire_faults;
use rules::Clause;
pub use rules::{Extra, ReadyRules};

use crate::{
    model::{Error, Result, ScenarioDuration, secs},
    scenario::Context,
    wait::{Budget, ConditionPoller, Stopwatch},
};

/// While one clause fails only that one is polled, and the earlier ones at this interval.
const FULL_SWEEP_INTERVAL: Duration = Duration::from_secs(2);
const HOLD_POLL_INTERVAL: Duration = Duration::from_millis(450);
/// The poll interval while the hold is extended for an unverified restart.
const RESTART_POLL_INTERVAL: Duration = Duration::from_secs(1);
const HOLD_POLL_TIMEOUT: ScenarioDuration = secs(30);
/// How long the probe pods must fail before the workloads are searched for a cause.
const DIAGNOSIS_DELAY: Duration = Duration::from_secs(4);

/// Verifies that a new cluster is ready before it is handed to a scenario.
pub(crate) async fn verify_new_cluster(context: &Context, rules: ReadyRules) -> Result<()> {
    let within = secs(240 + 30 * context.cluster().nodes.len() as u64);
    let budget = Budget { within, give_up: Some(within), hold: secs(1) };
    let rules = match context.cluster().topology.has_default_cni() {
        true => rules,
        // The scenario installs the pod network.
        false => rules.over(ReadyRules::new().except(["nodes", "pod", "workloads"])),
    };
    // kubeadm restarts components while it creates a cluster, and records no fault that would explain it.
    wait_for_clauses(context, &rules, budget, false).await.map_err(|error| error.add_context("the new cluster"))
}

pub(crate) async fn wait(
    context: &Context,
    rules: &ReadyRules,
    within: ScenarioDuration,
    give_up: Option<ScenarioDuration>,
) -> Result<()> {
    wait_for_clauses(context, rules, Budget { within, give_up, hold: rules.hold.unwrap_or(secs(1)) }, true).await
}

async fn wait_for_clauses(
    context: &Context,
    rules: &ReadyRules,
    budget: Budget,
    verifies_restarts: bool,
) -> Result<()> {
    let (completion_sender, mut completion_receiver) = mpsc::unbounded_channel();
    let mut readiness = Readiness {
        context,
        clauses: Clauses::new(context, rules).await?,
        hold: budget.hold.0,
        verifies_restarts,
        completion_sender,
        hold_start_time: None,
        deadline: Instant::now() + budget.within.0,
        is_extended: false,
        extended_deadline: None,
        current_clause: Clause::Processes,
        blocking_clause: None,
        history: FailureHistory::default(),
        probe_failure_time: None,
        workload_failure: None,
    };
    // The hold lasts until every restart is verified, which is not known in advance, so the observer ends it.
    let open_ended = Budget { hold: secs(365 * 24 * 3600), ..budget };
    let mut stopwatch = Stopwatch::start(&context.waiter, budget);
    let result = tokio::select! {
        result = context.wait("ready", open_ended, &mut readiness) => result,
        Some(ready_time) = completion_receiver.recv() => stopwatch.evaluate("ready", ready_time).await,
    };
    readiness.clauses.probe.remove().await;
    result.inspect(|()| readiness.clauses.record_verified())
}

struct Readiness<'a> {
    context: &'a Context,
    clauses: Clauses<'a>,
    hold: Duration,
    verifies_restarts: bool,
    /// Receives `hold_start_time` when the hold is complete.
    completion_sender: mpsc::UnboundedSender<Instant>,
    hold_start_time: Option<Instant>,
    /// The end of the budget.
    deadline: Instant,
    /// Whether the current hold has been extended for an unverified restart.
    is_extended: bool,
    /// `deadline`, postponed by the extension.
    extended_deadline: Option<Instant>,
    current_clause: Clause,
    /// The clause at which the last full sweep failed, and the time of that failure.
    blocking_clause: Option<(Clause, Instant)>,
    history: FailureHistory,
    /// Since when every full sweep has failed at the probe pods.
    probe_failure_time: Option<Instant>,
    /// The failure of the workloads at the last such sweep. CoreDNS, kube-proxy and the CNI plugin are workloads.
    workload_failure: Option<Error>,
}

impl Readiness<'_> {
    async fn check(&mut self, clause: Clause, is_holding: bool) -> Result<()> {
        self.current_clause = clause;
        let result = self.clauses.check(clause, is_holding).await;
        match &result {
            Ok(()) => self.history.record_success(clause),
            Err(error) => self.history.record_failure(clause, error),
        }
        result
    }

    async fn check_all(&mut self, is_holding: bool) -> Result<()> {
        if let Some((clause, _)) = self.blocking_clause.filter(|(_, time)| time.elapsed() < FULL_SWEEP_INTERVAL) {
            self.check(clause, is_holding).await?;
        }
        self.blocking_clause = None;
        for clause in Clause::ALL {
            if let Err(error) = self.check(clause, is_holding).await {
                if clause < Clause::Nodes {
                    self.clauses.probe.reset();
                }
                self.diagnose_probe(clause == Clause::Pod).await;
                self.blocking_clause = Some((clause, Instant::now()));
                return Err(error);
            }
        }
        self.diagnose_probe(false).await;
        Ok(())
    }

    async fn diagnose_probe(&mut self, has_probe_failed: bool) {
        if !has_probe_failed {
            (self.probe_failure_time, self.workload_failure) = (None, None);
        } else if self.probe_failure_time.get_or_insert_with(Instant::now).elapsed() >= DIAGNOSIS_DELAY {
            self.workload_failure = self.clauses.check(Clause::Workloads, false).await.err();
        }
    }

    fn is_restart_unverified(&self) -> bool {
        self.verifies_restarts && self.clauses.list_unverified_restarts().next().is_some()
    }

    /// Returns whether every clause was checked and holds. While the hold is extended only restarts end it, and the
    /// other clauses then get the rest of the budget, so that the extension does not count against it.
    async fn check_during_hold(&mut self, hold_start_time: Instant) -> Result<bool> {
        self.is_extended |= hold_start_time.elapsed() >= self.hold && self.is_restart_unverified();
        if !self.is_extended {
            return self.check_all(true).await.map(|()| true);
        }
        for clause in [Clause::Processes, Clause::Controllers] {
            self.check(clause, true).await?;
        }
        self.current_clause = Clause::Workloads;
        let exits = self.clauses.check_container_exits().await;
        exits.inspect_err(|error| self.history.record_failure(Clause::Workloads, error))?;
        if let Some(restart) = self.clauses.list_unverified_restarts().next() {
            self.context.waiter.record_wait_reason(&restart.to_wait_reason());
            return Ok(false);
        }
        let remaining_budget = self.deadline.saturating_duration_since(hold_start_time);
        let extended_deadline = *self.extended_deadline.get_or_insert_with(|| Instant::now() + remaining_budget);
        match self.check_all(true).await {
            Err(error) if error.is_retryable() && Instant::now() < extended_deadline => {
                self.context.waiter.record_wait_reason(&error);
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }
}

#[async_trait]
impl ConditionPoller for Readiness<'_> {
    async fn poll(&mut self) -> Result<()> {
        let poll_start_time = Instant::now();
        // A poll that fails or is cancelled ends the hold.
        let (hold_start_time, is_ready) = match self.hold_start_time.take() {
            None => {
                (self.is_extended, self.extended_deadline) = (false, None);
                self.check_all(false).await.map(|()| (Instant::now(), true))?
            }
            Some(start_time) => {
                let result = timeout(HOLD_POLL_TIMEOUT.0, self.check_during_hold(start_time)).await;
                let is_ready = result.unwrap_or_else(|_| {
                    let request = self.current_clause.describe_request();
                    Err(Error::unknown(format!("no answer to {request} within {HOLD_POLL_TIMEOUT}")))
                })?;
                (start_time, is_ready)
            }
        };
        self.hold_start_time = Some(hold_start_time);
        let is_hold_complete = poll_start_time.saturating_duration_since(hold_start_time) >= self.hold;
        if is_ready && is_hold_complete && !self.is_restart_unverified() {
            self.completion_sender.send(hold_start_time).expect("the receiver outlives the wait");
            return std::future::pending().await;
        }
        Ok(())
    }

    fn get_pending_request(&self) -> Option<&'static str> {
        Some(self.current_clause.describe_request())
    }

    async fn wait_for_next_poll(&mut self) {
        let interval = match self.hold_start_time.map(|start_time| self.hold.checked_sub(start_time.elapsed())) {
            None => crate::wait::POLL_INTERVAL,
            Some(None) if self.is_extended || self.is_restart_unverified() => RESTART_POLL_INTERVAL,
            Some(remaining_hold) => remaining_hold.unwrap_or_default().min(HOLD_POLL_INTERVAL),
        };
        sleep(interval).await;
    }

    fn explain_timeout(&mut self, last_reason: Error) -> Error {
        let crash_loops = self
            .clauses
            .list_unverified_component_restarts()
            .filter(|(_, restart)| restart.attribution == Attribution::Unexplained)
            .map(|(clause, restart)| (clause, Error::failed(&restart.description)));
        match (self.history.find_cause(crash_loops), &self.workload_failure) {
            (Some(cause), _) => cause.append_observed(". Last symptom: ").append_error(&last_reason),
            (None, Some(failure)) => last_reason.append_observed(". Possible cause: ").append_error(failure),
            (None, None) => last_reason,
        }
    }
}
