//! Converts the events of one run to lines of progress output.

use std::time::Duration;

use crate::{
    history::{Event, EventKind},
    model::ScenarioDuration,
};

/// The minimum time from a line of a plain log to a following wait reason.
const REASON_INTERVAL_SECONDS: f64 = 5.0;

#[derive(Debug)]
pub(super) enum ProgressLine {
    /// Replaces the run's live status line.
    Status(String),
    /// Is appended to the log.
    Log(String),
}

struct StartedStep {
    name: String,
    start_seconds: f64,
    budget_seconds: Option<f64>,
    measured_seconds: Option<f64>,
    depth: usize,
}

#[derive(Default)]
pub(super) struct ProgressFormatter {
    has_status_line: bool,
    steps: Vec<StartedStep>,
    last_line_seconds: f64,
    /// The wait reason that has not been shown yet.
    pending_reason: Option<String>,
}

fn to_duration(seconds: f64) -> ScenarioDuration {
    ScenarioDuration(Duration::from_secs_f64(seconds.max(0.0)))
}

impl ProgressFormatter {
    pub(super) fn new(has_status_line: bool) -> Self {
        Self { has_status_line, ..Self::default() }
    }

    /// Returns the line to show for `event`. Without a status line, a status is logged.
    pub(super) fn format_event(&mut self, event: &Event) -> Option<ProgressLine> {
        match self.build_line(event)? {
            ProgressLine::Status(text) if self.has_status_line => Some(ProgressLine::Status(text)),
            ProgressLine::Status(text) | ProgressLine::Log(text) => {
                self.last_line_seconds = event.at;
                Some(ProgressLine::Log(text))
            }
        }
    }

    fn build_line(&mut self, event: &Event) -> Option<ProgressLine> {
        use ProgressLine::{Log, Status};
        match &event.kind {
            EventKind::Waiting { reason } => self.pending_reason = Some(reason.clone()),
            // It is recorded each second, and so flushes a pending reason.
            EventKind::Pressure { .. } => {}
            _ => self.pending_reason = None,
        }
        let is_reason_due = self.has_status_line || event.at - self.last_line_seconds > REASON_INTERVAL_SECONDS;
        if is_reason_due && let Some(reason) = self.pending_reason.take() {
            return Some(Status(format!("waiting: {reason}")));
        }
        match &event.kind {
            EventKind::Progress { message, kept_cluster: None } => Some(Status(message.clone())),
            EventKind::Progress { message, kept_cluster: Some(_) } => Some(Log(message.clone())),
            EventKind::Paused { message, kubeconfig } => Some(Log(format!(
                "paused before the cleanup: {message}\nKUBECONFIG={kubeconfig}\npress Enter to continue, or Ctrl-C to exit"
            ))),
            EventKind::ClusterReady { name, image, cloned, .. } => {
                let origin = if *cloned { "the clone" } else { "the new cluster" };
                Some(Log(format!("{origin} {name} is ready, on {image}")))
            }
            EventKind::StepStarted { name, budget_seconds, parent, .. } => {
                let depth = parent.and_then(|parent| self.steps.get(parent)).map_or(0, |parent| parent.depth + 1);
                self.steps.push(StartedStep {
                    name: name.clone(),
                    start_seconds: event.at,
                    budget_seconds: *budget_seconds,
                    measured_seconds: None,
                    depth,
                });
                self.last_line_seconds = event.at;
                self.has_status_line.then(|| Status(name.clone()))
            }
            EventKind::Measured { step, seconds } => {
                self.steps.get_mut(*step)?.measured_seconds = Some(*seconds);
                None
            }
            EventKind::Fault { description, .. } => Some(Log(format!("! {description}"))),
            EventKind::TargetChosen { node, pods } => {
                Some(Log(format!("the target is {node}, with {}", pods.join(", "))))
            }
            EventKind::MonitorFinished { monitor, summary, .. } => Some(Log(format!("monitor {monitor}: {summary}"))),
            EventKind::StepFinished { step, problem } => {
                let step = self.steps.get(*step)?;
                let measured_seconds = step.budget_seconds.and(step.measured_seconds);
                let duration = to_duration(measured_seconds.unwrap_or(event.at - step.start_seconds));
                let budget = step.budget_seconds.map_or_default(|budget| format!(", budget {}", to_duration(budget)));
                let (indentation, status) = ("  ".repeat(step.depth), if problem.is_some() { "FAIL" } else { "ok" });
                Some(Log(format!("{indentation}{status} {} ({duration}{budget})", step.name)))
            }
            _ => None,
        }
    }
}
