//! Checks that nodes are Ready and reachable. A Node object stays Ready for most of a minute after its node stops.

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use crate::{
    cluster::{
        Cluster, Component, Node, Role, Selection,
        kinds::{Lease, NodeObject},
    },
    engine::ContainerState,
    model::{Error, Result},
    require,
};

/// Two renewal intervals of the kubelet.
const MAX_LEASE_AGE: SignedDuration = SignedDuration::from_secs(20);
/// A Node with one of these stays Ready, but evicts or rejects pods.
const FAILURE_CONDITIONS: [&str; 4] = ["DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable"];

pub(super) async fn check_nodes(cluster: &Cluster, nodes: &[&Node]) -> Result<()> {
    let api = cluster.api();
    let (objects, leases) = tokio::try_join!(
        api.list_views::<NodeObject>(Selection::all("v1", "Node", "*")),
        api.list_views::<Lease>(Selection::all("coordination.k8s.io/v1", "Lease", "kube-node-lease")),
    )?;
    let (objects, leases) = (&objects, &leases);
    let checks = nodes.iter().map(|node| async move {
        let name = node.object_name();
        let Some(object) = objects.iter().find(|object| object.metadata.name == name) else {
            require!(node.role() == Role::Spare, "Node {name} does not exist");
            return Ok(());
        };
        let conditions = &object.status.conditions;
        require!(
            conditions.is_true("Ready"),
            "Node {name} is not Ready: {}",
            conditions.find_message("Ready").unwrap_or("it has not reported")
        );
        for condition_type in FAILURE_CONDITIONS {
            let message = conditions.find_message(condition_type).unwrap_or_default();
            require!(!conditions.is_true(condition_type), "Node {name} has the condition {condition_type}: {message}");
        }

        let lease = leases.iter().find(|lease| lease.metadata.name == name);
        let age = lease.and_then(|lease| Some(Timestamp::now().duration_since(lease.spec.renew_time?)));
        require!(
            age.is_some_and(|age| age < MAX_LEASE_AGE),
            "Node {name} is stale: its kubelet has not renewed its lease"
        );

        check_kubelet_reachable(cluster, node).await?;
        match nodes.iter().find(|node| node.role() == Role::ControlPlane) {
            Some(control_plane) => check_new_connection(control_plane, node, object.get_kubelet_port()).await,
            None => Ok(()),
        }
    });
    try_join_all(checks).await.map(drop)
}

async fn check_kubelet_reachable(cluster: &Cluster, node: &Node) -> Result<()> {
    let (api, name) = (cluster.api(), node.object_name());
    let request =
        http::Request::get(format!("/api/v1/nodes/{name}/proxy/healthz")).body(Vec::new()).expect("the path is valid");
    let client = api.client();
    let response = tokio::time::timeout(std::time::Duration::from_secs(3), client.request_text(request)).await;
    let response = response.map_err(|_| Error::failed("no reply in 3 s")).and_then(|response| Ok(response?));
    response
        .map(drop)
        .map_err(|error| error.add_context(format_args!("Node {name}: the apiserver cannot reach its kubelet")))
}

/// The apiserver reuses its connection for the health check, but opens a new one for each `kubectl exec`.
async fn check_new_connection(control_plane: &Node, node: &Node, port: i32) -> Result<()> {
    let result =
        control_plane.script(include_str!("require-connection.bash"), &[node.address(), &port.to_string()]).await;
    result.map(drop).map_err(|error| {
        error.add_context(format_args!("Node {}: the apiserver cannot reach its kubelet", node.object_name()))
    })
}

/// Returns the state of `node` if it is down. The pods of a node whose kubelet alone is down keep serving.
pub(super) async fn find_outage(cluster: &Cluster, node: &Node) -> Result<Option<String>> {
    let state = node.get_state().await?;
    if state != ContainerState::Running {
        return Ok(Some(state.to_string()));
    }
    let is_kubelet_running = node.find_process(Component::Kubelet).await?.is_some_and(|kubelet| !kubelet.paused);
    let is_partitioned = is_kubelet_running && check_kubelet_reachable(cluster, node).await.is_err();
    Ok(is_partitioned.then(|| "unreachable from the apiserver".into()))
}
