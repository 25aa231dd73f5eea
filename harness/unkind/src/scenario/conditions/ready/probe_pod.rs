//! The pod that tests a Service from one node.

use serde_json::{Value, json};

use crate::{
    cluster::{
        Node,
        kinds::{Pod, UnreadyReason},
    },
    image::TOOLBOX,
    model::{Error, Result},
    scenario::Context,
};

/// How long a successful lookup counts.
const MAX_LOOKUP_AGE_SECONDS: f64 = 1.0;

/// A pod that runs a script, and that the strictest Pod Security level admits.
pub(crate) fn build_harness_pod_spec(script: &str, arguments: &[&str]) -> Value {
    let control_plane = "node-role.kubernetes.io/control-plane";
    json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 0,
        "tolerations": [{"key": control_plane, "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": {"matchExpressions": [{"key": control_plane, "operator": "DoesNotExist"}]}}]}},
        "containers": [{
            "name": "main",
            "image": TOOLBOX,
            "imagePullPolicy": "Never",
            // Kubernetes expands `$$` and `$(NAME)` in a command.
            "command": ([&["bash", "-c", script, "bash"], arguments].concat().iter().map(|argument| argument.replace('$', "$$")).collect::<Vec<_>>()),
            "env": [{"name": "RES_OPTIONS", "value": "timeout:1 attempts:1"}],
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 65534, "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
            },
        }],
    })
}

/// A probe pod that is bound to a node.
#[derive(Clone)]
pub(super) struct ProbePod {
    /// The name of the Node object.
    pub node_name: String,
    uid: String,
    /// Why its containers were not running when it was read.
    unready_reason: Option<UnreadyReason>,
}

impl ProbePod {
    /// `None` if `pod` is not scheduled.
    pub(super) fn from_pod(pod: &Pod) -> Option<Self> {
        (!pod.spec.node_name.is_empty()).then(|| Self {
            node_name: pod.spec.node_name.clone(),
            uid: pod.metadata.uid.clone(),
            unready_reason: pod.find_unready_reason(),
        })
    }

    /// Returns the node's current time, followed by the pod's last log line.
    async fn read_last_log_line(&self, node: &Node) -> Result<String> {
        node.script(include_str!("read-probe-log.bash"), &[&self.uid]).await
    }

    /// Reads the result from the pod's log on the node, which shows it up to a second before the pod's status would.
    pub(super) async fn check(&self, context: &Context) -> Result<()> {
        let node = context.cluster().find_node_by_object_name(&self.node_name)?;
        let output = self.read_last_log_line(node).await?;
        let is_recent = |current_time: &str, lookup_time: &str| {
            let times = current_time.parse::<f64>().ok().zip(lookup_time.parse::<f64>().ok());
            times.is_some_and(|(current_time, lookup_time)| current_time - lookup_time < MAX_LOOKUP_AGE_SECONDS)
        };
        let reason = match output.split_whitespace().collect::<Vec<_>>()[..] {
            [current_time, "connected", lookup_time] if is_recent(current_time, lookup_time) => return Ok(()),
            [current_time, _, lookup_time] if is_recent(current_time, lookup_time) => {
                "it resolves a new Service, but cannot connect to its ClusterIP".into()
            }
            _ => self
                .unready_reason
                .as_ref()
                .map_or("it runs, but cannot resolve a new Service".into(), ToString::to_string),
        };
        Err(Error::failed(format!("{reason} (node {node})")))
    }
}
