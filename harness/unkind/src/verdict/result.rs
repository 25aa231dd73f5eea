//! The result of a run, as `report.json` stores it.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::FaultInterval;
use crate::history::{Event, Qualifying, ReleaseInfo};

/// The outcome of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// Every step passed.
    Passed,
    /// A faulty run failed where and how it should.
    Reproduced,
    /// A step failed, or a faulty run did not show its bug.
    Failed,
    /// Inconclusive: the run was interrupted, did not start, or was disturbed by the host.
    #[default]
    Error,
}

impl Verdict {
    /// Whether this is what the scenario says should happen.
    pub fn is_expected(self) -> bool {
        matches!(self, Self::Passed | Self::Reproduced)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    /// It succeeded.
    Passed,
    /// The system under test failed it.
    Failed,
    /// It was cancelled, or was inconclusive.
    #[default]
    Error,
}

/// One step that started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    /// Its name.
    pub name: String,
    /// How it ended.
    pub status: StepStatus,
    /// How long it took. For a wait with a budget that is the measured time, without the hold.
    pub seconds: f64,
    /// Its budget.
    pub budget_seconds: Option<f64>,
    /// The start time, in seconds since the start of the run.
    pub start_seconds: f64,
    /// The index of the step that it is part of.
    pub parent: Option<usize>,
    /// `FILE:LINE:COLUMN`.
    pub source: Option<String>,
    /// Why it did not pass.
    pub message: Option<String>,
}

/// One run, as `report.json` has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// Its name.
    pub name: String,
    /// The outcome.
    pub verdict: Verdict,
    /// The duration, including provisioning and teardown.
    pub seconds: f64,
    /// Why it did not pass. For a reproduced bug, the symptom.
    pub message: Option<String>,
    /// The profile or kind config.
    pub cluster: String,
    /// The Kubernetes version.
    pub kubernetes: String,
    /// Which repetition, from 1.
    pub repeat: u32,
    /// The start time, in RFC 3339 format.
    pub started: String,
    /// The node image, and how it was chosen.
    pub image: Option<String>,
    /// Whether its cluster was cloned from a snapshot.
    pub cloned: bool,
    /// The time until the cluster was ready.
    pub cluster_seconds: Option<f64>,
    /// What was done faster than a real cluster would do it.
    pub shortcuts: Vec<String>,
    /// The longest outage that a monitor saw.
    pub longest_outage_seconds: Option<f64>,
    /// The longest outage that each monitor saw, by its name.
    #[serde(default)]
    pub outages: BTreeMap<String, f64>,
    /// The criteria, if the run qualifies a system.
    #[serde(default)]
    pub qualifying: Option<Qualifying>,
    /// The measurements, if the run qualifies a system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub qualification: Option<QualificationResult>,
    /// The log lines that are relevant to the failure.
    #[serde(default)]
    pub lines: Vec<String>,
    /// The command that runs it again.
    #[serde(default)]
    pub rerun: Option<String>,
    /// The index of the innermost step that stopped it.
    pub failed_step: Option<usize>,
    /// Its faults, in the order of their injection.
    #[serde(default)]
    pub faults: Vec<FaultInterval>,
    /// The name of the system that it qualifies or starts on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The version of unkind that executed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unkind_version: Option<String>,
    /// Each distinct revision that it installed, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<ReleaseInfo>,
    /// The ID of each image that it loaded, by the image's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
    /// The node that the disruption targeted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetResult>,
    /// The monitors that were evaluated, without the one that `qualify` adds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monitors: Vec<MonitorResult>,
    /// The steps that started, in order.
    pub steps: Vec<StepResult>,
}

/// The target of a node disruption.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetResult {
    /// The node's short name.
    pub node: String,
    /// The system's pods on it, as `NAMESPACE/NAME`.
    pub pods: Vec<String>,
}

/// The outcome of a monitor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MonitorResult {
    /// The monitor's name.
    pub name: String,
    /// What it observed, or its violation.
    pub summary: String,
}

/// The measurements of a run that qualifies a system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QualificationResult {
    /// The index of the step that waited for the recovery, if the run reached it.
    pub recovery_step: Option<usize>,
    /// The longest outage of the API endpoint.
    pub api_outage_seconds: Option<f64>,
    /// The longest outage that one of the system's own monitors measured.
    pub system_outage_seconds: Option<f64>,
}

impl QualificationResult {
    pub(super) fn add_outage(&mut self, seconds: f64, is_api_monitor: bool) {
        let longest = if is_api_monitor { &mut self.api_outage_seconds } else { &mut self.system_outage_seconds };
        *longest = Some(seconds.max(longest.unwrap_or_default()));
    }
}

/// The events of a run, and the result that is computed from them.
#[derive(Clone, Debug)]
pub struct RunRecord {
    /// The events, in order.
    pub events: Vec<Event>,
    /// The result.
    pub result: RunResult,
    /// Logs and objects from its cluster, by their paths, until they have been saved.
    pub evidence: Vec<(String, String)>,
}

impl RunResult {
    /// Returns the name, with the repetition number from the second repetition on.
    pub(crate) fn format_title(&self) -> String {
        format_run_title(&self.name, self.repeat)
    }

    /// Returns the time from the first step to the end, which excludes queueing and provisioning.
    pub(crate) fn compute_execution_seconds(&self) -> Option<f64> {
        Some(self.seconds - self.steps.first()?.start_seconds)
    }

    /// Returns the step at `index` and then its ancestors, innermost first.
    pub(crate) fn list_enclosing_steps(&self, index: Option<usize>) -> impl Iterator<Item = &StepResult> {
        // A parent starts before its child. Requiring that ends the iteration on a corrupt file too.
        let get_parent = |&index: &usize| self.steps.get(index)?.parent.filter(|parent| *parent < index);
        std::iter::successors(index, get_parent).filter_map(|index| self.steps.get(index))
    }

    /// Returns the source location of the failed step, or of its nearest ancestor that has one.
    pub(crate) fn find_failed_source(&self) -> Option<&str> {
        self.list_enclosing_steps(self.failed_step).find_map(|step| step.source.as_deref())
    }
}

pub(crate) fn format_run_title(name: &str, repeat: u32) -> String {
    if repeat > 1 { format!("{name} #{repeat}") } else { name.into() }
}
