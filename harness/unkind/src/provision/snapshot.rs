//! A cluster's state on disk, without the status that describes running processes.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::Patch};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ClusterProvisioner;
use crate::{
    cluster::{
        ADMIN_KUBECONFIG, Cluster, Component, HARNESS_NAMESPACE, LOAD_BALANCER, MIRROR_POD_ANNOTATION, Node, Role,
        Selection, Signal, kinds::Pod, probe_objects::remove_probes,
    },
    engine::{ContainerSpec, ResourceGroup},
    model::{Error, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Snapshot {
    #[serde(rename = "taken")]
    pub creation_time: jiff::Timestamp,
    pub admin_kubeconfig: String,
    pub containers: Vec<SavedContainer>,
    /// The IDs of the images that its system has run, by name.
    pub image_ids: std::collections::BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedContainer {
    pub name: String,
    #[serde(rename = "blueprint")]
    pub spec: ContainerSpec,
    /// The files to upload. The cache stores their `contents` separately.
    pub paths: Vec<String>,
    #[serde(skip)]
    pub contents: Vec<Vec<u8>>,
}

/// Takes the snapshot. The cluster is unusable afterwards.
pub(super) async fn take_snapshot(cluster: &Cluster) -> Result<Snapshot> {
    let (api, nodes) = (cluster.api(), cluster.nodes.iter().filter(|node| node.role() != Role::Spare));
    retry_with_timeout(SHORT_TIMEOUT, async || {
        remove_probes(api, "wait").await?;
        for (version, kind) in [("v1", "Pod"), ("apps/v1", "ReplicaSet")] {
            require!(
                api.list(Selection::all(version, kind, HARNESS_NAMESPACE)).await?.is_empty(),
                "a probe's {kind} still exists in namespace {HARNESS_NAMESPACE}"
            );
        }
        Ok(())
    })
    .await?;

    try_join_all(nodes.clone().map(|node| node.run_program(&["systemctl", "stop", "kubelet"]))).await?;
    kill_components(cluster, &[Component::KubeControllerManager, Component::KubeScheduler]).await?;
    reset_runtime_status(cluster).await?;
    kill_components(cluster, &[Component::KubeApiserver]).await?;
    rewrite_etcd(cluster).await?;

    let mut containers = try_join_all(nodes.map(archive_node)).await?;
    if cluster.topology.count_control_planes() > 1 {
        containers.push(archive_load_balancer(cluster).await?);
    }
    Ok(Snapshot {
        creation_time: jiff::Timestamp::now(),
        admin_kubeconfig: cluster.nodes[0].read(ADMIN_KUBECONFIG).await?,
        containers,
        image_ids: Default::default(),
    })
}

async fn kill_components(cluster: &Cluster, components: &[Component]) -> Result<()> {
    for &component in components {
        try_join_all(cluster.control_planes().map(async |node| {
            let process = node.process(component).await?;
            node.send_signal(&process, Signal::Kill).await?;
            node.wait_until_replaced(component, &process).await
        }))
        .await?;
    }
    Ok(())
}

/// With restored data, etcd knows its members at once. With its own, it replays its log and waits for an election timeout.
async fn rewrite_etcd(cluster: &Cluster) -> Result<()> {
    const BACKUP_PATH: &str = "/tmp/etcd.db";
    let members: Vec<&Node> = cluster.control_planes().collect();
    // A linearizable read makes sure that this member has applied all that was written.
    members[0].read_etcd_entries(&["get", "/"]).await?;
    cluster.save_etcd_snapshot(members[0], BACKUP_PATH).await?;
    kill_components(cluster, &[Component::Etcd]).await?;
    try_join_all(members.iter().map(|node| node.restore_etcd(BACKUP_PATH, &members, None))).await.map(drop)
}

/// A clone would otherwise wait for expired leaders' leases, count a restart of every container, and report pods Ready
/// before they run.
async fn reset_runtime_status(cluster: &Cluster) -> Result<()> {
    let api = cluster.api();
    for pod in api.list_views::<Pod>(Selection::all("v1", "Pod", "*")).await? {
        if pod.metadata.annotations.contains_key(MIRROR_POD_ANNOTATION) {
            api.delete(pod.get_selection(), Some(0)).await?;
        } else {
            let patch = json!({"status": {"$patch": "replace", "phase": "Pending", "qosClass": pod.status.qos_class}});
            api.patch(pod.get_selection(), Some("status"), &Patch::Strategic(&patch)).await?;
        }
    }
    for namespace in kube::Api::<Namespace>::all(api.client()).list(&Default::default()).await? {
        let namespace = &namespace.name_any();
        api.delete_all(Selection::all("coordination.k8s.io/v1", "Lease", namespace)).await?;
        api.delete_all(Selection::all("v1", "Event", namespace)).await?;
    }
    Ok(())
}

async fn archive_node(node: &Node) -> Result<SavedContainer> {
    Ok(SavedContainer {
        name: node.name().into(),
        spec: node.engine.read_container_spec(&node.container).await?,
        paths: vec!["/unkind/snapshot.tar".into()],
        contents: vec![node.run_script_bytes(include_str!("scripts/archive-node.bash"), &[]).await?],
    })
}

/// kind writes its load balancer's configuration into the container. unkind's load balancer generates its own.
async fn archive_load_balancer(cluster: &Cluster) -> Result<SavedContainer> {
    let (engine, container) = (&cluster.engine, format!("{}-{LOAD_BALANCER}", cluster.name));
    let changes = engine.list_changed_paths(&container).await?.into_iter();
    let is_configuration =
        |path: &String| (path.ends_with(".cfg") || path.ends_with(".yaml")) && !path.starts_with("/tmp/");
    let paths: Vec<String> = changes.filter(is_configuration).collect();
    let contents = try_join_all(paths.iter().map(|path| engine.download(&container, path))).await?;
    Ok(SavedContainer {
        name: LOAD_BALANCER.into(),
        spec: engine.read_container_spec(&container).await?,
        paths,
        contents,
    })
}

impl ClusterProvisioner<'_> {
    /// Creates the snapshot's containers, and starts the nodes.
    pub(super) async fn restore_snapshot(&self, snapshot: &Snapshot, group: &ResourceGroup) -> Result<()> {
        try_join_all(snapshot.containers.iter().map(async |saved| {
            let container = self.create_node_container(saved.spec.clone(), group, &saved.name).await?;
            let files: Vec<_> =
                saved.paths.iter().map(String::as_str).zip(saved.contents.iter().map(Vec::as_slice)).collect();
            if !files.is_empty() {
                self.engine.upload_files(&container, &files).await?;
            }
            if saved.name != LOAD_BALANCER {
                self.engine.start_container(&container).await?;
            }
            Ok::<_, Error>(())
        }))
        .await
        .map(drop)
    }
}
