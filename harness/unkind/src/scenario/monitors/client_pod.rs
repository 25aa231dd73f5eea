//! An idle pod of the user's image, in which commands run without the API.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;

use crate::{
    cluster::{
        HARNESS_NAMESPACE, Node,
        kinds::{Pod, parse_object},
    },
    model::{Error, Result, ScenarioDuration, get_last_lines},
    scenario::{Context, steps::load_missing_images},
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

const PAUSE_PATH: &str = "/var/lib/unkind-pause";
const DELETION_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the node may take to respond, beyond the timeout of a command.
const NODE_RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ClientPod<'a> {
    node: &'a Node,
    pod: Pod,
    container_id: String,
}

impl<'a> ClientPod<'a> {
    /// The pod resolves short Service names as one in `namespace` does.
    pub(super) async fn start(context: &Context, node: &'a Node, image: &String, namespace: &str) -> Result<Self> {
        let api = context.cluster().api();
        load_missing_images(context, [image]).await?;
        node.script(include_str!("copy-pause-binary.bash"), &[PAUSE_PATH]).await?;
        let spec = json!({
            "nodeName": node.object_name(),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 0,
            "tolerations": [{"operator": "Exists"}],
            "dnsConfig": {"searches": [format!("{namespace}.svc.{}", node.read_dns_domain().await?)]},
            "volumes": [{"name": "pause", "hostPath": {"path": PAUSE_PATH, "type": "File"}}],
            "containers": [{
                "name": "client",
                "image": crate::release::split_digest(image).0,
                "imagePullPolicy": "Never",
                "command": ["/.unkind-pause", "-P"],
                // Without a CPU request, the pod would be throttled first under load.
                "resources": {"requests": {"cpu": "100m"}},
                "volumeMounts": [{"name": "pause", "mountPath": "/.unkind-pause", "readOnly": true}],
            }],
        });
        let metadata = json!({"name": format!("client-{:08x}", fastrand::u32(..)), "namespace": HARNESS_NAMESPACE});
        let pod: Pod = parse_object(
            &api.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await?,
        )?;
        let container_id = retry_with_timeout(LONG_TIMEOUT, async || {
            let current: Pod = api.get_view(pod.get_selection()).await?;
            let reason = || current.find_unready_reason().map_or("no container".into(), |reason| reason.to_string());
            current
                .find_running_container_id()
                .map(String::from)
                .ok_or_else(|| Error::failed(format!("the client pod: {}", reason())))
        });
        Ok(Self { container_id: container_id.await?, node, pod })
    }

    /// Returns the standard output of `arguments`, or why the program failed. The outer error means that it did not run.
    pub(super) async fn run_program(
        &self,
        arguments: &[String],
        variables: &BTreeMap<String, String>,
        timeout: ScenarioDuration,
    ) -> Result<Result<String, String>> {
        let header = [self.container_id.clone(), timeout.0.as_secs_f64().to_string(), variables.len().to_string()];
        let assignments = variables.iter().map(|(name, value)| format!("{name}={value}"));
        let script_arguments: Vec<String> =
            header.into_iter().chain(assignments).chain(arguments.iter().cloned()).collect();
        let script_arguments: Vec<&str> = script_arguments.iter().map(String::as_str).collect();
        let execution = self.node.script(include_str!("run-in-container.bash"), &script_arguments);
        let output = tokio::time::timeout(timeout.0 + NODE_RESPONSE_TIMEOUT, execution).await;
        let output = output.unwrap_or_else(|_| Err(Error::unknown(format!("node {} did not respond", self.node))));
        let build_error = |cause: &str| {
            Error::inconclusive(format!("the client did not run: {cause}"))
                .with_hint("the program must be in `image`, and `from` must be a node that is left running")
        };
        let output = output.map_err(|error| build_error(&error.to_string()))?;
        match output.splitn(3, '\0').collect::<Vec<_>>()[..] {
            ["0", _, stdout] => Ok(Ok(stdout.into())),
            ["timeout", ..] => Ok(Err(format!("no result within {timeout}"))),
            ["not-started", stderr, _] => Err(build_error(stderr.trim())),
            [code, stderr, stdout] => {
                let text = if stderr.trim().is_empty() { stdout } else { stderr };
                let lines = get_last_lines(text.trim_end(), 2).replace('\n', " ");
                Ok(Err(format!("exit {code}: {}", crate::redaction::truncate_redacted(&lines, 300))))
            }
            _ => Err(build_error(&output)),
        }
    }

    pub(super) async fn delete(self, context: &Context) {
        let _ =
            tokio::time::timeout(DELETION_TIMEOUT, context.cluster().api().delete(self.pod.get_selection(), Some(0)))
                .await;
    }
}
