//! The interval of each fault of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    history::{Event, EventKind, FaultPhase},
    model::FaultTarget,
};

/// One fault, or one change that has no revert.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FaultInterval {
    /// What was injected.
    pub description: String,
    /// What it acted on. Empty for a change that has no revert.
    pub targets: Vec<FaultTarget>,
    /// The start of the injection, in seconds since the start of the run.
    pub start_seconds: f64,
    /// When it ended, or `None` if it was still active at the end of the run.
    pub end_seconds: Option<f64>,
    /// Whether its effect was observed. False if the injection failed or was cancelled.
    pub is_verified: bool,
}

pub(super) fn list_fault_intervals(events: &[Event]) -> Vec<FaultInterval> {
    let (mut intervals, mut indices_by_id) = (Vec::<FaultInterval>::new(), BTreeMap::new());
    let mut open_step_start_times = BTreeMap::new();
    for Event { at, kind } in events {
        match kind {
            EventKind::StepStarted { step, .. } => drop(open_step_start_times.insert(step, *at)),
            EventKind::StepFinished { step, .. } => drop(open_step_start_times.remove(step)),
            EventKind::FaultStarted { fault_id, description, targets } => {
                indices_by_id.insert(fault_id, intervals.len());
                let (description, targets) = (description.clone(), targets.clone());
                intervals.push(FaultInterval {
                    description,
                    targets,
                    start_seconds: *at,
                    end_seconds: None,
                    is_verified: false,
                });
            }
            EventKind::Fault { fault_id: Some(id), phase: Some(FaultPhase::Injected), .. }
                if let Some(&index) = indices_by_id.get(id) =>
            {
                intervals[index].is_verified = true;
            }
            EventKind::FaultEnded { fault_id } if let Some(&index) = indices_by_id.get(fault_id) => {
                intervals[index].end_seconds = Some(*at);
            }
            // Only its completion is recorded, so it starts with the innermost running step.
            EventKind::Fault { description, phase: None, .. } => intervals.push(FaultInterval {
                description: description.clone(),
                targets: Vec::new(),
                start_seconds: *open_step_start_times.values().last().unwrap_or(at),
                end_seconds: Some(*at),
                is_verified: true,
            }),
            _ => {}
        }
    }
    intervals
}
