//! The processes that make up Kubernetes, read from the node without the API.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Node,
    lenient::{deserialize_or_default, deserialize_valid_items},
};
use crate::model::{Error, ErrorContext, Result};

/// A part of Kubernetes that runs on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub enum Component {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubelet,
    Containerd,
}

impl Component {
    /// Those that run as static pods, in the order in which they depend on each other.
    pub const CONTROL_PLANE: [Self; 4] =
        [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler];

    /// Its name, as Kubernetes spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
            Self::Containerd => "containerd",
        }
    }

    /// Whether it is a static pod on a control plane, and not a systemd unit on every node.
    pub fn is_static_pod(self) -> bool {
        Self::CONTROL_PLANE.contains(&self)
    }
}

impl fmt::Display for Component {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A component's live process.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// Its container's ID, or for a systemd unit its start time and process ID. No two processes share one.
    pub id: String,
    /// Its process ID on the node.
    pub pid: String,
    /// Its command line.
    pub arguments: Vec<String>,
    /// Whether it is stopped by SIGSTOP.
    pub paused: bool,
    /// How often it has been restarted. As in Kubernetes, a static pod's count starts again when its manifest changes.
    pub restarts: usize,
    pub(crate) image: String,
    pub(crate) mounts: Vec<String>,
    /// As `NAME=VALUE`.
    pub(crate) environment: Vec<String>,
    pub(crate) pod_uid: String,
    /// The process ID of its pod's pause container.
    pub(crate) sandbox_pid: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signal {
    Terminate,
    Kill,
    Stop,
    Continue,
}

impl Signal {
    /// The name that `kill -s` takes.
    pub(crate) fn get_name(self) -> &'static str {
        match self {
            Self::Terminate => "TERM",
            Self::Kill => "KILL",
            Self::Stop => "STOP",
            Self::Continue => "CONT",
        }
    }
}

/// The fields that unkind reads from a container's OCI runtime specification.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OciSpec {
    #[serde(deserialize_with = "deserialize_or_default")]
    annotations: CriAnnotations,
    #[serde(deserialize_with = "deserialize_valid_items")]
    mounts: Vec<OciMount>,
    #[serde(deserialize_with = "deserialize_or_default")]
    process: OciProcess,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CriAnnotations {
    #[serde(rename = "io.kubernetes.cri.image-name")]
    image: String,
    #[serde(rename = "io.kubernetes.cri.sandbox-uid")]
    pod_uid: String,
}

#[derive(Deserialize)]
struct OciMount {
    destination: String,
}

#[derive(Default, Deserialize)]
struct OciProcess {
    env: Vec<String>,
}

// Each `find` script sets the variables that `print-process` prints. The built and the official image share no CRI
// client, but both have containerd's task directories. The scripts are polled, so they are short and start no program.
const FIND_STATIC_POD: &str =
    concat!(include_str!("scripts/find-static-pod.bash"), include_str!("scripts/print-process.bash"));
const FIND_UNIT: &str = concat!(include_str!("scripts/find-unit.bash"), include_str!("scripts/print-process.bash"));

impl Node {
    /// The component's process, if it is running.
    pub async fn find_process(&self, component: Component) -> Result<Option<Process>> {
        let script = if component.is_static_pod() { FIND_STATIC_POD } else { FIND_UNIT };
        let report = self.script(script, &[component.name()]).await?;
        let fields: Vec<&str> = report.split_terminator('\0').collect();
        let [id, pid, state, starts, sandbox, spec, arguments @ ..] = fields.as_slice() else { return Ok(None) };
        if arguments.is_empty() {
            return Ok(None); // It is exiting.
        }
        let spec: OciSpec = serde_json::from_str(spec).or_failed(format_args!("reading {component}'s container"))?;
        Ok(Some(Process {
            id: (*id).into(),
            pid: (*pid).into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            paused: *state == "T",
            restarts: starts.parse::<usize>().unwrap_or_default().saturating_sub(1),
            image: spec.annotations.image,
            mounts: spec.mounts.into_iter().map(|mount| mount.destination).collect(),
            environment: spec.process.env,
            sandbox_pid: (*sandbox).into(),
            pod_uid: spec.annotations.pod_uid,
        }))
    }

    /// The component's process, or a failure with its last log line.
    pub async fn process(&self, component: Component) -> Result<Process> {
        if let Some(process) = self.find_process(component).await? {
            return Ok(process);
        }
        let mut reason = format!("{component} on {self} is not running");
        if component.is_static_pod() && !self.has_manifest(component).await? {
            reason += "; it has no manifest";
        } else if let Some(line) = self.read_exit_message(component, None).await {
            reason += &format!("; it last said: {line}");
        }
        Err(Error::failed(reason))
    }

    pub(crate) async fn send_signal(&self, process: &Process, signal: Signal) -> Result<()> {
        self.run_program(&["kill", "-s", signal.get_name(), &process.pid]).await.map(drop)
    }

    pub(crate) async fn require_stopped(&self, component: Component) -> Result<()> {
        crate::require!(self.find_process(component).await?.is_none(), "{component} on {self} is running");
        Ok(())
    }

    pub(crate) async fn require_replaced(&self, component: Component, previous: &Process) -> Result<()> {
        crate::require!(
            self.find_process(component).await?.is_none_or(|current| current.id != previous.id),
            "{component} on {self} is still the old process"
        );
        Ok(())
    }

    pub(crate) async fn wait_until_replaced(&self, component: Component, previous: &Process) -> Result<()> {
        crate::wait::retry_with_timeout(crate::wait::SHORT_TIMEOUT, || self.require_replaced(component, previous)).await
    }
}
