//! The running containers of pods, read from containerd's task directories without the API.

use std::{collections::BTreeMap, fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::{Cluster, Node};
use crate::{
    engine::ContainerState,
    model::{Error, ErrorContext, FaultTarget, Result},
};

/// One instance of a container. A restart creates another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodContainer {
    pub node: String,
    pub namespace: String,
    pub pod: String,
    /// `None` for the pod's sandbox, which holds its network namespace.
    pub name: Option<String>,
    pub id: String,
    pub pid: String,
    pub has_host_network: bool,
}

/// A pod whose sandbox is running.
#[derive(Clone, Debug)]
pub(crate) struct RunningPod {
    pub sandbox: PodContainer,
    pub containers: Vec<PodContainer>,
}

#[derive(Deserialize)]
struct OciSpec {
    #[serde(default)]
    annotations: CriAnnotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CriAnnotations {
    #[serde(rename = "io.kubernetes.cri.sandbox-id")]
    sandbox_id: String,
    #[serde(rename = "io.kubernetes.cri.sandbox-namespace")]
    namespace: String,
    #[serde(rename = "io.kubernetes.cri.sandbox-name")]
    pod: String,
    #[serde(rename = "io.kubernetes.cri.container-name")]
    name: Option<String>,
}

#[derive(Deserialize)]
struct ContainerInfo {
    #[serde(rename = "Labels")]
    labels: BTreeMap<String, String>,
}

/// An element of the output of `ip -json address`.
#[derive(Deserialize)]
struct Interface {
    #[serde(default)]
    addr_info: Vec<InterfaceAddress>,
}

#[derive(Deserialize)]
struct InterfaceAddress {
    /// `None` for an address that the command's filter excludes.
    local: Option<IpAddr>,
}

impl PodContainer {
    pub(crate) fn get_target(&self) -> FaultTarget {
        FaultTarget::from_pod(&self.namespace, &self.pod)
    }
}

impl fmt::Display for PodContainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(formatter, "container {name} of "))?;
        write!(formatter, "pod {}/{}", self.namespace, self.pod)
    }
}

fn parse_running_pods(node_name: &str, listing: &str) -> Result<Vec<RunningPod>> {
    let (mut sandboxes, mut containers_by_sandbox) = (Vec::new(), BTreeMap::<String, Vec<PodContainer>>::new());
    let fields: Vec<&str> = listing.split_terminator('\0').collect();
    for &[id, pid, network, spec] in fields.as_chunks().0 {
        let spec: OciSpec =
            serde_json::from_str(spec).or_inconclusive(format_args!("parsing the specification of container {id}"))?;
        let CriAnnotations { sandbox_id, namespace, pod, name } = spec.annotations;
        let (node, has_host_network) = (node_name.into(), network == "host");
        let container = PodContainer { node, namespace, pod, name, id: id.into(), pid: pid.into(), has_host_network };
        match sandbox_id == id {
            true => sandboxes.push(container),
            false => containers_by_sandbox.entry(sandbox_id).or_default().push(container),
        }
    }
    let build_pod = |sandbox: PodContainer| {
        let mut containers = containers_by_sandbox.remove(&sandbox.id).unwrap_or_default();
        containers.sort_by(|first, second| first.name.cmp(&second.name));
        RunningPod { sandbox, containers }
    };
    Ok(sandboxes.into_iter().map(build_pod).collect())
}

impl Node {
    /// Returns no pod for a stopped node.
    pub(crate) async fn list_running_pods(&self) -> Result<Vec<RunningPod>> {
        if self.get_state().await? == ContainerState::Exited {
            return Ok(Vec::new());
        }
        parse_running_pods(self.name(), &self.script(include_str!("scripts/list-containers.bash"), &[]).await?)
    }
}

impl Cluster {
    /// Runs `script` on the container's node, after `find-container.bash`. Returns `None` if the container has exited.
    pub(crate) async fn run_if_running(
        &self,
        container: &PodContainer,
        script: &str,
        arguments: &[&str],
    ) -> Result<Option<String>> {
        let node = self.node(&container.node).await?;
        if node.get_state().await? == ContainerState::Exited {
            return Ok(None);
        }
        let script = [include_str!("scripts/find-container.bash"), script].concat();
        let output = node.script(&script, &[&[container.id.as_str(), &container.pid], arguments].concat()).await;
        Ok(output.map_err(|error| error.add_context(container))?.strip_prefix("running\n").map(String::from))
    }

    /// As [`Self::run_if_running`], but a container that has exited is a failure.
    pub(crate) async fn run_for_container(
        &self,
        container: &PodContainer,
        script: &str,
        arguments: &[&str],
    ) -> Result<String> {
        let output = self.run_if_running(container, script, arguments).await?;
        output.ok_or_else(|| Error::failed(format!("{container} has exited")).into_final())
    }

    /// Returns the addresses of the pod, without loopback and link-local ones.
    pub(crate) async fn list_pod_addresses(&self, sandbox: &PodContainer) -> Result<Vec<IpAddr>> {
        let command = ["ip", "-json", "address", "show", "scope", "global"];
        let output = self.run_for_container(sandbox, RUN_IN_POD_NETWORK, &command).await?;
        let interfaces: Vec<Interface> =
            serde_json::from_str(&output).or_inconclusive(format_args!("parsing the addresses of {sandbox}"))?;
        Ok(interfaces.iter().flat_map(|interface| &interface.addr_info).filter_map(|address| address.local).collect())
    }

    /// Returns the labels that the pod had when its sandbox was created.
    pub(crate) async fn read_sandbox_labels(&self, sandbox: &PodContainer) -> Result<BTreeMap<String, String>> {
        let command = ["ctr", "--namespace=k8s.io", "containers", "info", &sandbox.id];
        let output = self.node(&sandbox.node).await?.run_program(&command).await?;
        let info: ContainerInfo =
            serde_json::from_str(&output).or_inconclusive(format_args!("parsing the labels of {sandbox}"))?;
        Ok(info.labels)
    }
}

/// A container script that runs its arguments, a program of the node, in the container's network namespace.
pub(crate) const RUN_IN_POD_NETWORK: &str = include_str!("scripts/run-in-pod-network.bash");

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn format_entry(id: &str, sandbox_id: &str, name: Option<&str>) -> String {
        let annotations = json!({
            "io.kubernetes.cri.sandbox-id": sandbox_id, "io.kubernetes.cri.sandbox-namespace": "shop",
            "io.kubernetes.cri.sandbox-name": "web", "io.kubernetes.cri.container-name": name,
        });
        format!("{id}\x00100\0pod\0{}\0", json!({"annotations": annotations}))
    }

    #[test]
    fn containers_are_grouped_by_their_running_sandbox() {
        let entries =
            [("a", "s", Some("proxy")), ("b", "exited", Some("old")), ("c", "s", Some("app")), ("s", "s", None)];
        let listing: String = entries.map(|(id, sandbox_id, name)| format_entry(id, sandbox_id, name)).concat();
        let [pod] = &parse_running_pods("worker", &listing).unwrap()[..] else { panic!("expected one pod") };
        assert_eq!(pod.sandbox.to_string(), "pod shop/web");
        let names: Vec<String> = pod.containers.iter().map(ToString::to_string).collect();
        assert_eq!(names, ["container app of pod shop/web", "container proxy of pod shop/web"]);
    }
}
