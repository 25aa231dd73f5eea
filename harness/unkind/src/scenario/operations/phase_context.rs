//! The cluster's state at the start of a phase, and the step sequences that several operations use.

use super::phases::{Phase, PhaseId, steps};
use crate::{
    cluster::{Component, Node, Role},
    model::{Names, Result, ScenarioDuration, secs},
    scenario::{
        Context, IntoStep, Step,
        conditions::{AnyCondition, ComponentState, NewPods},
        steps::{CopyFile, Eventually, MarkPods, Mode, Parallel, Ready, Restart, RestartWorkloads},
    },
};

pub(super) const CONTROL_PLANES: &str = "control-planes";

pub(super) struct PhaseContext<'a> {
    pub scenario: &'a Context,
    /// The phase's budget.
    pub within: ScenarioDuration,
    pub mode: Mode,
    /// The nodes that have joined, control planes first.
    pub nodes: Vec<&'a Node>,
}

impl<'a> PhaseContext<'a> {
    pub(super) async fn read_from_cluster(context: &'a Context, within: ScenarioDuration, mode: Mode) -> Result<Self> {
        let nodes = context.cluster().list_joined_nodes().await?;
        Ok(Self { scenario: context, within, mode, nodes })
    }

    pub(super) fn list_node_names(&self) -> Names {
        Names(self.nodes.iter().map(|node| node.name().into()).collect())
    }

    pub(super) fn list_control_planes(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().copied().filter(|node| node.role() == Role::ControlPlane)
    }

    pub(super) fn build_eventually(&self, name: &str, condition: impl Into<AnyCondition>) -> Step {
        Eventually::new(self.within, condition).named(name)
    }

    pub(super) fn build_ready(&self) -> Step {
        Ready::within(self.within).into_step()
    }

    /// Builds a phase that ends with a wait for the control plane and the nodes. Pods are checked after their restart.
    pub(super) fn build_phase_with_wait(&self, work: Vec<Step>) -> Phase {
        let wait = Ready::within(self.within).hold(secs(0)).except(["pod", "workloads", "conditions"]);
        Phase { after: steps![wait.named("the control plane and nodes work")], ..Phase::from_work(work) }
    }

    /// Applies `change` to one control plane at a time, so that the others keep serving.
    pub(super) fn build_rolling_change(&self, component: Component, change: impl Fn(&str) -> Step) -> Vec<Step> {
        let build_steps = |node: &Node| {
            let serves = ComponentState::new(component).node(node.name()).serving(true);
            [change(node.name()), self.build_eventually(&format!("{component} on {node} serves"), serves)]
        };
        self.list_control_planes().flat_map(build_steps).collect()
    }

    pub(super) fn build_rolling_restart(&self, component: Component) -> Vec<Step> {
        self.build_rolling_change(component, |node| Restart::component(component).on(node).mode(self.mode).into_step())
    }

    pub(super) fn build_restart(&self, component: Component) -> Step {
        let nodes = if component.is_static_pod() { CONTROL_PLANES.into() } else { self.list_node_names() };
        Restart::component(component).on(nodes).mode(self.mode).into_step()
    }

    /// A phase that restarts every workload, between the marks that [`PhaseContext::build_pod_restart_assertions`] compares.
    pub(super) fn build_pod_restart_phase(&self, id: impl PhaseId) -> Phase {
        let name = id.get_name();
        Phase {
            before: steps![MarkPods::new(format!("{name} began"))],
            work: steps![RestartWorkloads::new(self.within)],
            after: steps![MarkPods::new(format!("{name} ended"))],
        }
    }

    /// Asserts that no pod is older than the mark `start`, or has outlived one of `phases`.
    pub(super) fn build_pod_restart_assertions(&self, start: &str, phases: &[impl PhaseId]) -> Vec<Step> {
        let has_run = |name: &&str| MarkPods::has_mark(self.scenario, &format!("{name} ended"));
        let by_phase = |name| NewPods::new(format!("{name} began")).by(format!("{name} ended"));
        let conditions =
            phases.iter().map(|id| id.get_name()).filter(has_run).map(by_phase).chain([NewPods::new(start)]);
        conditions
            .map(|condition| build_assertion(&format!("every pod is new since {}", condition.since), condition))
            .collect()
    }
}

/// Builds a step that evaluates `condition` without waiting for it.
pub(super) fn build_assertion(name: &str, condition: impl Into<AnyCondition>) -> Step {
    crate::scenario::steps::Consistently::new(crate::model::millis(1), condition).named(name)
}

pub(super) fn build_parallel(name: &str, steps: Vec<Step>) -> Step {
    Parallel::new(steps).named(name)
}

/// Copies a key to the control planes, and its certificate or public key to these nodes.
pub(super) fn build_key_pair_copy(nodes: impl Into<Names>, from: &str, to: &str, public_extension: &str) -> Vec<Step> {
    steps![
        CopyFile::new(CONTROL_PLANES, format!("{from}.key"), format!("{to}.key")),
        CopyFile::new(nodes, format!("{from}.{public_extension}"), format!("{to}.{public_extension}")),
    ]
}
