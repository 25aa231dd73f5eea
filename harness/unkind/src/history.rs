//! What happened in a run, as typed events on one monotonic clock. Verdicts and reports are computed from these.

use std::{fmt::Display, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    model::{Error, ErrorKind, FaultTarget},
    redaction::redact_messages,
};

/// One entry of `events.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Seconds since the start of the run.
    pub at: f64,
    /// The type of the event, with its fields.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// The types of event. A step's ID is its index among the `StepStarted` events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "the fields are described in docs/results.md")]
pub enum EventKind {
    /// The run was planned. A faulty run says where and how it must fail.
    RunStarted {
        name: String,
        cluster: String,
        kubernetes: String,
        repeat: u32,
        time: String,
        expected: Option<Expected>,
        #[serde(default)]
        qualifying: Option<Qualifying>,
        #[serde(default)]
        rerun: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        system: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unkind_version: Option<String>,
    },
    /// Progress of the setup or the teardown. `kept_cluster` names a cluster that outlives the run.
    Progress {
        message: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kept_cluster: Option<String>,
    },
    /// The cluster passed its readiness check.
    ClusterReady { name: String, kubernetes: String, image: String, cloned: bool },
    /// A release was installed, upgraded or rolled back, or is part of the cluster's snapshot.
    ReleaseInstalled { release: ReleaseInfo },
    /// The run has failed with `message`, and its cleanup waits for the user.
    Paused { message: String, kubeconfig: String },
    /// An image was loaded from the host's engine, where its ID is `id`.
    ImageLoaded { image: String, id: String },
    /// A disruption has chosen `node`, which runs these `pods` of the system.
    TargetChosen { node: String, pods: Vec<String> },
    /// A step started. `is_recovery` marks the wait that measures the recovery from a disruption.
    StepStarted {
        step: usize,
        parent: Option<usize>,
        name: String,
        budget_seconds: Option<f64>,
        source: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_recovery: bool,
    },
    /// The reason why a wait's condition is false has changed.
    Waiting { reason: String },
    /// A wait's condition became true after `seconds`, excluding its hold.
    Measured { step: usize, seconds: f64 },
    /// A fault was saved, and its injection started.
    FaultStarted { fault_id: usize, description: String, targets: Vec<FaultTarget> },
    /// A fault or its revert took effect. A change that cannot be reverted has neither `fault_id` nor `phase`.
    Fault {
        description: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fault_id: Option<usize>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        phase: Option<FaultPhase>,
    },
    /// A fault is no longer active.
    FaultEnded { fault_id: usize },
    /// Something was done faster than a real cluster would do it.
    Shortcut { description: String },
    /// A monitor found its subject unavailable for `seconds`, from `from` seconds into the run.
    Outage { monitor: String, subject: String, from: f64, seconds: f64 },
    /// A monitor was evaluated. Only one that measured availability has `longest_outage_seconds`.
    /// `is_api_monitor` marks the one that `qualify` adds to each run.
    MonitorFinished {
        monitor: String,
        summary: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        longest_outage_seconds: Option<f64>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_api_monitor: bool,
    },
    /// A monitor that was still running when a step failed had been violated too.
    MonitorViolated { message: String },
    /// The share of the last second in which something on the host waited for a core.
    Pressure { share: f64 },
    /// A control plane component, or a container that had run before, started `from` seconds into the run.
    Restart { subject: String, from: f64 },
    /// These files were collected, and `lines` are their lines that are relevant to the failure.
    Evidence { files: Vec<String>, lines: Vec<String> },
    /// A step ended.
    StepFinished { step: usize, problem: Option<RecordedError> },
    /// The run ended: with the problem that stopped it, if there was one.
    RunFinished { problem: Option<RecordedError> },
}

/// What took effect in an [`EventKind::Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FaultPhase {
    /// The injection.
    Injected,
    /// The revert.
    Reverted,
}

/// Where and how a faulty run must fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expected {
    /// The step's name.
    pub fails_at: String,
    /// A regex that its message must match.
    pub symptom: String,
}

/// One revision of a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseInfo {
    /// The release name.
    pub name: String,
    /// The name of its Helm chart, if it has one.
    pub chart: Option<String>,
    /// The chart's `version`.
    pub chart_version: Option<String>,
    /// The chart's `appVersion`.
    pub app_version: Option<String>,
    /// The version of the Helm that installed it.
    pub helm_version: Option<String>,
}

/// The criteria of a run that qualifies a system.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Qualifying {
    /// The budget of its recovery.
    pub budget_seconds: f64,
    /// Whether it has a functional probe. Without one, the run covers availability only.
    pub is_probed: bool,
}

/// An error, as it is recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedError {
    /// The classification that decides the verdict.
    pub kind: ErrorKind,
    /// The full message, with hints.
    pub message: String,
    /// The part of the message that `symptom` searches, if that is not the whole of it.
    #[serde(default, rename = "observedMessage", skip_serializing_if = "Option::is_none")]
    pub observed_message: Option<String>,
    /// The ID of the step in which the error arose. An error of the setup has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
}

impl From<&Error> for RecordedError {
    fn from(error: &Error) -> Self {
        let message = error.to_string();
        let observed_message = Some(error.get_observed_message()).filter(|observed| *observed != message);
        Self { kind: error.kind(), message, observed_message, step: error.get_step_id() }
    }
}

/// Collects the events of one run, and passes each on as it happens.
#[derive(Clone)]
pub struct Recorder {
    start_time: Instant,
    events: Arc<Mutex<Vec<Event>>>,
    listener: Arc<dyn Fn(&Event) + Send + Sync>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new(|_| ())
    }
}

impl Recorder {
    /// Starts the clock.
    pub fn new(listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { start_time: get_current_time(), events: Arc::default(), listener: Arc::new(listener) }
    }

    /// Records an event at the current time.
    pub fn record(&self, kind: EventKind) {
        let mut events = self.events.lock();
        let event = Event { at: self.get_elapsed_seconds(get_current_time()), kind };
        (self.listener)(&redact_messages(&event));
        events.push(event);
    }

    /// Records a progress message.
    pub fn progress(&self, message: impl Display) {
        self.record(EventKind::Progress { message: message.to_string(), kept_cluster: None });
    }

    /// Returns the seconds from the start of the run to `instant`.
    pub fn get_elapsed_seconds(&self, instant: Instant) -> f64 {
        (instant - self.start_time).as_millis() as f64 / 1000.0
    }

    /// Returns the name of the innermost running descendant of the step `ancestor_id`.
    pub(crate) fn find_running_step(&self, ancestor_id: usize) -> Option<String> {
        let mut running_steps = Vec::new();
        for event in self.get_unredacted_events() {
            match event.kind {
                EventKind::StepStarted { step, parent: Some(parent), name, .. }
                    if parent == ancestor_id || running_steps.iter().any(|(step_id, _)| *step_id == parent) =>
                {
                    running_steps.push((step, name));
                }
                EventKind::StepFinished { step, .. } => running_steps.retain(|(step_id, _)| *step_id != step),
                _ => {}
            }
        }
        running_steps.pop().map(|(_, name)| name)
    }

    /// The events so far, with secrets redacted.
    pub fn events(&self) -> Vec<Event> {
        redact_messages(&self.get_unredacted_events())
    }

    /// The events from which the verdict is computed, which must not depend on the values of Secrets.
    pub(crate) fn get_unredacted_events(&self) -> Vec<Event> {
        self.events.lock().clone()
    }
}

/// Reads tokio's clock, which tests can pause.
fn get_current_time() -> Instant {
    tokio::time::Instant::now().into_std()
}
