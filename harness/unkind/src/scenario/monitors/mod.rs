//! Monitors run beside the steps, from `monitor` until `verify` or the end of the run.

mod api;
mod availability;
mod client_pod;
mod client_writes;
mod command_invariant;
mod invariant;
mod service;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub use api::ApiAvailability;
pub use client_writes::ClientWrites;
pub use invariant::{Always, Invariant, Never};
pub use service::ServiceAvailability;
pub use writes::Writes;

use crate::{
    history::EventKind,
    model::{Error, Result, ScenarioDuration, fields},
    scenario::{Action, Checker, Context, fields::choice},
    wait::detect_stall,
};

const MONITOR: &str = "running monitor";

/// Something that is sampled beside the steps, and evaluated afterwards.
#[async_trait]
pub trait Subject: Send + Sync {
    /// Samples until told to stop, then evaluates. Success comes with a summary of what was seen.
    async fn watch(&self, context: &Context, control: Control) -> Result<String>;

    /// Reports what is wrong with it, before there is a cluster.
    fn check(&self, _checker: &mut Checker) {}
}

/// A running monitor's link to its steps.
pub struct Control {
    /// The monitor's name.
    pub name: String,
    /// Cancelled when it is time to evaluate.
    pub stop: CancellationToken,
    started: Option<oneshot::Sender<()>>,
    /// Set by a subject that measures availability.
    longest_outage_seconds: Arc<Mutex<Option<f64>>>,
}

impl Control {
    /// Lets the scenario go on. Call it once the subject has been seen healthy, so that damage can be told from the start.
    pub fn start(&mut self) {
        self.started.take().map(|started| started.send(()));
    }
}

choice! {
    /// Any subject of a monitor.
    AnySubject: Subject {
        "api" => ApiAvailability,
        "service" => ServiceAvailability,
        "writes" => Writes,
        "clientWrites" => ClientWrites,
        "always" => Always,
        "never" => Never,
    }
}

impl AnySubject {
    /// Returns the `longestOutage` of a subject that measures the availability of the user's system.
    pub(crate) fn get_outage_budget_mut(&mut self) -> Option<&mut Option<ScenarioDuration>> {
        match self {
            Self::ServiceAvailability(subject) => Some(&mut subject.longest_outage),
            Self::ClientWrites(subject) => Some(&mut subject.longest_outage),
            _ => None,
        }
    }
}

fields! {
    /// Starts a monitor. It returns once the monitor has seen its subject healthy.
    Monitor with subject: AnySubject {} optional {
        /// What `verify` and reports call it. By default, its subject's key.
        name: String,
    } hidden {
        is_api_monitor: bool,
    }
}

struct Running {
    name: String,
    stop: CancellationToken,
    task: AbortOnDropHandle<Result<String>>,
    longest_outage_seconds: Arc<Mutex<Option<f64>>>,
    is_api_monitor: bool,
}

#[derive(Default)]
struct Monitors(Vec<Running>);

impl Monitor {
    fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(self.subject.key())
    }
}

#[async_trait]
impl Action for Monitor {
    async fn run(&self, context: &Context) -> Result<()> {
        let (name, stop, (started, has_started)) =
            (self.title().to_owned(), CancellationToken::new(), oneshot::channel());
        let longest_outage_seconds = Arc::<Mutex<_>>::default();
        let control = Control {
            name: name.clone(),
            stop: stop.clone(),
            started: Some(started),
            longest_outage_seconds: longest_outage_seconds.clone(),
        };
        let (subject, beside) = (self.subject.clone(), context.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::select! {
                biased;
                gap = detect_stall() => Err(gap),
                verdict = subject.inner().watch(&beside, control) => verdict,
            }
        }));
        let running = Running { name, stop, task, longest_outage_seconds, is_api_monitor: self.is_api_monitor };
        if has_started.await.is_err() {
            return running.evaluate(context).await;
        }
        context.state::<Monitors>().lock().0.push(running);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.asserts();
        let is_new = checker.define(MONITOR, self.title());
        checker.require(
            "name",
            is_new,
            format_args!("a monitor called `{}` is running; give this one another `name`", self.title()),
        );
        self.subject.check(checker);
    }
}

impl Running {
    async fn evaluate(self, context: &Context) -> Result<()> {
        self.stop.cancel();
        let verdict = self.task.await.unwrap_or_else(|panic| Err(Error::inconclusive(panic)));
        let summary = verdict.as_ref().map_or_else(ToString::to_string, Clone::clone);
        // An inconclusive monitor that saw no outage has not shown that there was none.
        let longest_outage_seconds =
            self.longest_outage_seconds.lock().filter(|seconds| verdict.is_ok() || *seconds > 0.0);
        context.recorder().record(EventKind::MonitorFinished {
            monitor: self.name.clone(),
            summary,
            longest_outage_seconds,
            is_api_monitor: self.is_api_monitor,
        });
        verdict
            .map(drop)
            .map_err(|error| error.clear_step_id().add_input_context(format_args!("monitor {}", self.name)))
    }
}

fields! {
    /// Stops monitors, and evaluates what they saw. The end of a run does this for those that are left.
    Verify {} optional {
        /// The monitor. By default, all that are running.
        monitor: String,
    }
}

/// Stops the monitors of a run that has failed, and records each violation that is known within `timeout`.
pub(crate) async fn record_violations(context: &Context, timeout: Duration) {
    let monitors = std::mem::take(&mut context.state::<Monitors>().lock().0);
    let results = monitors.into_iter().map(|running| tokio::time::timeout(timeout, running.evaluate(context)));
    let errors = futures::future::join_all(results).await.into_iter().flatten().filter_map(Result::err);
    for violation in errors.filter(|error| error.is_failure() && !error.is_unknown()) {
        context.recorder().record(EventKind::MonitorViolated { message: violation.to_string() });
    }
}

pub(crate) fn are_running(context: &Context) -> bool {
    !context.state::<Monitors>().lock().0.is_empty()
}

#[async_trait]
impl Action for Verify {
    async fn run(&self, context: &Context) -> Result<()> {
        let is_meant = |running: &mut Running| self.monitor.as_ref().is_none_or(|name| *name == running.name);
        let meant: Vec<Running> = context.state::<Monitors>().lock().0.extract_if(.., is_meant).collect();
        if meant.is_empty() {
            return Err(Error::invalid("no such monitor is running"));
        }
        let verdicts = futures::future::join_all(meant.into_iter().map(|running| running.evaluate(context))).await;
        Error::combine(verdicts.into_iter().filter_map(Result::err))
    }

    fn check(&self, checker: &mut Checker) {
        let names = self.monitor.clone().map_or_else(|| checker.defined(MONITOR), |name| vec![name]);
        checker.require("", !names.is_empty(), "no monitor is running");
        for name in names {
            checker.refer("monitor", MONITOR, &name);
            checker.undefine(MONITOR, &name);
        }
    }
}
