//! Starts a clone without the idle waits of a reboot, and leaves it configured exactly as kubeadm did.

use std::sync::Arc;

use futures::future::try_join_all;

use super::{ClusterProvisioner, dns};
use crate::{
    cluster::{Cluster, Component, LOAD_BALANCER, Node, Process, Role, Signal},
    model::{Error, Result, secs},
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

/// The apiserver serves a second before these hooks finish. They only reconcile objects that a clone already has.
const SERVING_PATH: &str = "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=poststarthook/scheduling/bootstrap-system-priority-classes";
const PEER_REJECTION_TABLE: &str = "unkind_startup";
const KUBELET_HEALTH_PORT: u16 = 10248;
const ETCD_METRICS_PORT: u16 = 2381;

pub(super) async fn start_control_plane(cluster: &Arc<Cluster>, provisioner: &ClusterProvisioner<'_>) -> Result<()> {
    let ClusterProvisioner { initializer, recorder, .. } = provisioner;
    let nodes = cluster.nodes.iter().filter(|node| node.role() != Role::Spare);
    let paused_processes: Vec<PausedProcess> =
        try_join_all(nodes.map(pause_api_clients)).await?.into_iter().flatten().collect();
    let kubelet_start_time = std::time::Instant::now();
    recorder.progress("the control plane is starting");
    let wait_for_health = |path| {
        try_join_all(
            cluster
                .control_planes()
                .map(move |node| retry_with_timeout(LONG_TIMEOUT, move || cluster.api().require_health(node, path))),
        )
    };
    let resume_processes = |is_manager: bool| {
        let selected = paused_processes
            .iter()
            .filter(move |(_, component, _)| (*component == Component::KubeControllerManager) == is_manager);
        try_join_all(selected.map(|(node, _, process)| node.send_signal(process, Signal::Continue)))
    };

    if cluster.topology.count_control_planes() > 1 {
        // A balancer that has once seen the apiservers unhealthy takes seconds to route to them again.
        wait_for_health("/readyz").await?;
        cluster.engine.start_container(&format!("{}-{LOAD_BALANCER}", cluster.name)).await?;
        retry_with_timeout(LONG_TIMEOUT, async || Ok(cluster.api().client().apiserver_version().await?)).await?;
    } else {
        wait_for_health(SERVING_PATH).await?;
    }
    recorder.progress("the API serves");
    provisioner.share_control_plane_images(cluster).await?;
    initializer.load_system_images(cluster).await?;
    resume_processes(false).await?;
    // The controller-manager checks the health endpoint itself, and waits a second between attempts.
    let verify_readiness = async {
        wait_for_health("/readyz").await?;
        resume_processes(true).await?;
        initializer.verify_ready(cluster).await
    };
    if !cluster.topology.has_default_cni() {
        // CoreDNS cannot start before the scenario has installed a pod network.
        return verify_readiness.await;
    }
    tokio::try_join!(verify_readiness, dns::accelerate_readiness(cluster.api(), kubelet_start_time.elapsed())).map(drop)
}

type PausedProcess<'a> = (&'a Node, Component, Process);

/// Sends SIGSTOP to the node's API clients, because each rejected connection would double their backoff.
async fn pause_api_clients(node: &Node) -> Result<Vec<PausedProcess<'_>>> {
    let pause_component = async |component| {
        let process = retry_with_timeout(LONG_TIMEOUT, async || {
            node.find_process(component)
                .await?
                .ok_or_else(|| Error::failed(format!("{component} on {node} did not start")))
        })
        .await?;
        node.send_signal(&process, Signal::Stop).await.map(|()| (node, component, process))
    };
    let mut paused_processes = Vec::new();
    if node.role() == Role::ControlPlane {
        reject_etcd_peers(node).await?;
        paused_processes =
            try_join_all([Component::KubeControllerManager, Component::KubeScheduler].map(pause_component)).await?;
        try_join_all(
            [Component::Etcd, Component::KubeApiserver]
                .map(|component| retry_with_timeout(LONG_TIMEOUT, move || node.process(component))),
        )
        .await?;
    } else {
        retry_with_timeout(LONG_TIMEOUT, || require_listening(node, "127.0.0.1", KUBELET_HEALTH_PORT)).await?;
    }
    paused_processes.push(pause_component(Component::Kubelet).await?);
    if node.role() == Role::ControlPlane {
        // A config that moves this port only slows the startup.
        let _ = retry_with_timeout(secs(3), || require_listening(node, "localhost", ETCD_METRICS_PORT)).await;
        node.delete_nftables_table(PEER_REJECTION_TABLE).await?;
    }
    Ok(paused_processes)
}

/// A starting etcd member listens, and requests a checksum from its peers before it responds to any request. Members
/// that start together would wait for each other until a timeout of 7 s, but proceed if the connection is rejected.
async fn reject_etcd_peers(node: &Node) -> Result<()> {
    node.script(include_str!("scripts/reject-etcd-peers.bash"), &[PEER_REJECTION_TABLE]).await.map(drop)
}

async fn require_listening(node: &Node, host: &str, port: u16) -> Result<()> {
    node.script(include_str!("scripts/require-listening.bash"), &[host, &port.to_string()]).await.map(drop)
}
