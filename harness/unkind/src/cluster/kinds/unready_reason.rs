//! Why a pod is not ready.

use std::fmt;

use super::{ContainerStatus, Pod, PodPhase};

/// A `reason` or `message` is the text of the scheduler or the kubelet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum UnreadyReason {
    Terminating,
    /// The condition `PodScheduled` is `False`.
    Unschedulable {
        reason: String,
        message: String,
    },
    NotScheduled,
    /// No container is reported as unready.
    PodNotReady {
        phase: Option<PodPhase>,
        node_name: String,
    },
    ImageUnavailable {
        reason: String,
        image: String,
    },
    ContainerCreationFailed {
        reason: String,
        message: String,
    },
    /// `exit_code` is that of the most recent exit.
    ContainerNotRunning {
        reason: String,
        exit_code: Option<i32>,
    },
    ProbeNotPassed {
        container_name: String,
    },
}

impl Pod {
    /// Returns `None` if the pod is Ready and not terminating.
    pub(crate) fn find_unready_reason(&self) -> Option<UnreadyReason> {
        if self.metadata.is_terminating() {
            return Some(UnreadyReason::Terminating);
        }
        if self.is_ready() {
            return None;
        }
        if let Some(scheduled) = self.status.conditions.find_by_type("PodScheduled")
            && scheduled.status == "False"
        {
            let [reason, message] =
                [&scheduled.reason, &scheduled.message].map(|text| text.clone().unwrap_or_default());
            return Some(UnreadyReason::Unschedulable { reason, message });
        }
        if self.spec.node_name.is_empty() {
            return Some(UnreadyReason::NotScheduled);
        }
        let mut containers = self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        Some(match containers.find(|container| !container.ready) {
            Some(container) => classify_unready_container(container),
            None => UnreadyReason::PodNotReady { phase: self.status.phase, node_name: self.spec.node_name.clone() },
        })
    }
}

fn classify_unready_container(container: &ContainerStatus) -> UnreadyReason {
    let waiting = container.state.waiting.as_ref();
    let reason = waiting.and_then(|waiting| waiting.reason.clone());
    match reason.or_else(|| container.state.terminated.as_ref()?.reason.clone()) {
        Some(reason) if reason.contains("Image") => {
            UnreadyReason::ImageUnavailable { reason, image: container.image.clone() }
        }
        Some(reason) if reason.starts_with("Create") => {
            let message = waiting.map_or_default(|waiting| waiting.message.clone());
            UnreadyReason::ContainerCreationFailed { reason, message }
        }
        Some(reason) => {
            let exit_code = container.get_last_exit().and_then(|exit| exit.exit_code);
            UnreadyReason::ContainerNotRunning { reason, exit_code }
        }
        None => UnreadyReason::ProbeNotPassed { container_name: container.name.clone() },
    }
}

impl fmt::Display for UnreadyReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terminating => formatter.write_str("Terminating"),
            Self::Unschedulable { reason, message } | Self::ContainerCreationFailed { reason, message } => {
                write!(formatter, "{reason}, {message}")
            }
            Self::NotScheduled => formatter.write_str("not scheduled yet"),
            Self::PodNotReady { phase, node_name } => {
                write!(formatter, "{} on {node_name}, not Ready", phase.map_or_default(|phase| format!("{phase:?}")))
            }
            Self::ImageUnavailable { reason, image } => write!(formatter, "{reason}, image {image}"),
            Self::ContainerNotRunning { reason, exit_code: Some(code) } => write!(formatter, "{reason}, exit {code}"),
            Self::ContainerNotRunning { reason, exit_code: None } => formatter.write_str(reason),
            Self::ProbeNotPassed { container_name } => {
                write!(formatter, "container {container_name} runs, but has not passed its probe")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{super::parse_object, *};

    fn format_reason(pod: Value) -> Option<String> {
        Some(parse_object::<Pod>(&pod).unwrap().find_unready_reason()?.to_string())
    }

    #[test]
    fn pod_level_reasons_are_formatted() {
        let ready = json!({"conditions": [{"type": "Ready", "status": "True", "lastProbeTime": null}]});
        assert_eq!(format_reason(json!({"status": ready})), None);
        let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "R", "message": "M"});
        for (pod, expected) in [
            (json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}, "status": ready}), "Terminating"),
            (json!({"status": {"conditions": [unschedulable]}}), "R, M"),
            (json!({}), "not scheduled yet"),
            (json!({"spec": {"nodeName": "n"}, "status": {"phase": "Pending"}}), "Pending on n, not Ready"),
        ] {
            assert_eq!(format_reason(pod).unwrap(), expected);
        }
    }

    #[test]
    fn container_reasons_are_formatted() {
        for (state, expected) in [
            (json!({"waiting": {"reason": "CrashLoopBackOff"}}), "CrashLoopBackOff, exit 1"),
            (json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}}), "OOMKilled, exit 137"),
            (json!({"waiting": {"reason": "ErrImageNeverPull"}}), "ErrImageNeverPull, image web:1"),
            (json!({"waiting": {"reason": "CreateContainerError", "message": "M"}}), "CreateContainerError, M"),
            (json!({"running": {"startedAt": null}}), "container main runs, but has not passed its probe"),
        ] {
            let last_state = json!({"terminated": {"exitCode": 1}});
            let container = json!({"name": "main", "image": "web:1", "state": state, "lastState": last_state});
            let pod = json!({"spec": {"nodeName": "n"}, "status": {"containerStatuses": [container]}});
            assert_eq!(format_reason(pod).unwrap(), expected);
        }
    }
}
