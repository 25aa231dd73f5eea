//! Pod, and the statuses of its containers.

use jiff::Timestamp;
use serde::Deserialize;

use super::{Conditions, Metadata};
use crate::{
    cluster::{Component, Exit, Selection},
    model::ObjectKey,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    /// Empty until the pod is scheduled.
    pub node_name: String,
    pub host_network: bool,
    pub restart_policy: String,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    name: String,
    pub image: String,
    pub image_pull_policy: String,
    restart_policy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) enum PodPhase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    pub phase: Option<PodPhase>,
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    pub qos_class: Option<String>,
    pub message: Option<String>,
    pub conditions: Conditions,
    pub(super) init_container_statuses: Vec<ContainerStatus>,
    pub(super) container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContainerStatus {
    pub name: String,
    #[serde(rename = "containerID")]
    pub id: String,
    pub restart_count: usize,
    pub(super) image: String,
    pub(super) ready: bool,
    pub(super) state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub waiting: Option<WaitingState>,
    running: Option<Instance>,
    pub terminated: Option<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WaitingState {
    pub reason: Option<String>,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Instance {
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    exit_code: i32,
    pub reason: Option<String>,
}

impl Pod {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        self.metadata.build_selection("v1", "Pod")
    }

    pub(crate) fn get_key(&self) -> ObjectKey {
        ObjectKey::new("v1", "Pod", &self.metadata.namespace, &self.metadata.name)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    pub(crate) fn has_phase(&self, phase: PodPhase) -> bool {
        self.status.phase == Some(phase)
    }

    pub(crate) fn has_terminal_phase(&self) -> bool {
        self.has_phase(PodPhase::Succeeded) || self.has_phase(PodPhase::Failed)
    }

    /// Whether the pod is neither terminating nor in a terminal phase.
    pub(crate) fn is_active(&self) -> bool {
        !self.metadata.is_terminating() && !self.has_terminal_phase()
    }

    /// The control plane component whose mirror pod this is.
    pub(crate) fn get_component(&self) -> Option<Component> {
        let is_mirror = |component: &Component| self.metadata.name == format!("{component}-{}", self.spec.node_name);
        Component::CONTROL_PLANE.into_iter().filter(|_| self.metadata.namespace == "kube-system").find(is_mirror)
    }

    /// The containers whose image the node does not have, and has failed to pull or may not pull.
    pub(crate) fn list_containers_without_image(&self) -> Vec<&Container> {
        const REASONS: [&str; 3] = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"];
        let statuses = self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        let waiting = statuses.filter(|status| {
            status
                .state
                .waiting
                .as_ref()
                .and_then(|waiting| waiting.reason.as_deref())
                .is_some_and(|reason| REASONS.contains(&reason))
        });
        let containers = || self.spec.init_containers.iter().chain(&self.spec.containers);
        waiting.filter_map(|status| containers().find(|container| container.name == status.name)).collect()
    }

    /// Returns the sum of its containers' restart counts.
    pub(crate) fn count_restarts(&self) -> usize {
        self.status.container_statuses.iter().map(|container| container.restart_count).sum()
    }

    /// Returns the runtime's ID of the first container, while it runs.
    pub(crate) fn find_running_container_id(&self) -> Option<&str> {
        let container = self.status.container_statuses.first().filter(|container| container.state.running.is_some())?;
        container.id.rsplit('/').next()
    }

    /// The containers that run, or that the kubelet will start or restart.
    pub(crate) fn list_unfinished_containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        let PodSpec { restart_policy, init_containers, .. } = &self.spec;
        let has_finished = |container: &ContainerStatus, restarts_after_success: bool| {
            container.state.terminated.as_ref().is_some_and(|instance| match instance.exit_code {
                0 => !restarts_after_success,
                _ => !restarts_after_success && *restart_policy == "Never",
            })
        };
        let is_sidecar = |container: &ContainerStatus| {
            init_containers.iter().any(|spec| spec.name == container.name && spec.restart_policy == "Always")
        };
        let (init, regular) = (self.status.init_container_statuses.iter(), self.status.container_statuses.iter());
        init.filter(move |container| !has_finished(container, is_sidecar(container)))
            .chain(regular.filter(move |container| !has_finished(container, *restart_policy == "Always")))
    }
}

impl ContainerStatus {
    /// The start time of the running instance, in seconds since the epoch.
    pub(crate) fn get_start_time(&self) -> Option<f64> {
        Some(self.state.running.as_ref()?.started_at?.as_second() as f64)
    }

    /// The most recent exit. An instance that failed to start has a lifetime of zero.
    pub(crate) fn get_last_exit(&self) -> Option<Exit> {
        let instance = self.state.terminated.as_ref().or(self.last_state.terminated.as_ref())?;
        let [start_time, end_time] =
            [instance.started_at, instance.finished_at].map(|time| time.map_or(0.0, |time| time.as_second() as f64));
        Some(Exit {
            start_time,
            end_time,
            exit_code: Some(instance.exit_code),
            reason: instance.reason.clone().unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_containers_that_will_restart_are_unfinished() {
        let list_names = |restart_policy: &str| {
            let exited =
                |name, code| json!({"name": name, "state": {"terminated": {"exitCode": code, "startedAt": null}}});
            let pod: Pod = serde_json::from_value(json!({
                "spec": {"restartPolicy": restart_policy, "initContainers": [{"name": "init"}, {"name": "sidecar", "restartPolicy": "Always"}]},
                "status": {
                    "initContainerStatuses": [exited("init", 0), exited("sidecar", 0)],
                    "containerStatuses": [exited("success", 0), exited("failure", 1)],
                },
            }))
            .unwrap();
            pod.list_unfinished_containers().map(|container| container.name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(list_names("Always"), ["sidecar", "success", "failure"]);
        assert_eq!(list_names("OnFailure"), ["sidecar", "failure"]);
        assert_eq!(list_names("Never"), ["sidecar"]);
    }
}
