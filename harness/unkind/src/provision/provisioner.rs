//! Chooses between creating and cloning a cluster, and takes the snapshot that later clones need.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::ControlFlow,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::{
    Order, cache,
    node_images::select_other_images,
    snapshot::{self, Snapshot},
    startup,
};
use crate::{
    cluster::{
        ADMIN_KUBECONFIG, ApiCredentials, Cluster, ClusterDescriptor, LOAD_BALANCER, Node, Role,
        run_with_resource_check,
    },
    engine::{Engine, ResourceGroup},
    history::{EventKind, Recorder},
    host::directories,
    image::NodeImage,
    model::{Error, Result},
    require,
};

const INSTALL_ERROR_CONTEXT: &str = "the system is not ready before any fault";

/// The parts of provisioning that run steps, which this layer cannot do.
#[async_trait]
pub(crate) trait ClusterInitializer: Send + Sync {
    /// Returns a digest for each layer of the system to install, which covers the layers below it too.
    fn list_layer_digests(&self) -> Vec<&str>;

    async fn verify_ready(&self, cluster: &Arc<Cluster>) -> Result<()>;

    /// Installs one layer of the system, on top of those below it. Returns the names of the images that they use.
    async fn install_layer(&self, cluster: &Arc<Cluster>, layer_index: usize) -> Result<BTreeSet<String>>;

    /// Loads the images of the installed layers into a clone, as a snapshot contains none.
    async fn load_system_images(&self, cluster: &Arc<Cluster>) -> Result<()>;
}

pub(crate) struct ProvisionedCluster {
    pub cluster: Arc<Cluster>,
    pub group: ResourceGroup,
    /// The error of [`ClusterInitializer::install_layer`]. The cluster is returned even so, for its evidence.
    pub install_error: Option<Error>,
}

pub(super) struct ClusterProvisioner<'a> {
    pub engine: &'a Engine,
    pub order: &'a Order,
    /// The image of the first control plane.
    pub image: NodeImage,
    /// The images of the nodes that have another one, by node name.
    pub other_images: BTreeMap<String, NodeImage>,
    pub recorder: &'a Recorder,
    pub initializer: &'a dyn ClusterInitializer,
}

/// `image` is that of the first control plane.
pub(crate) async fn provision_cluster(
    engine: &Engine,
    order: &Order,
    image: NodeImage,
    initializer: &dyn ClusterInitializer,
    recorder: &Recorder,
) -> Result<ProvisionedCluster> {
    if let Some(expected) =
        order.settings.kubernetes.as_ref().filter(|expected| expected.to_string() != image.kubernetes)
    {
        return Err(Error::invalid(format!(
            "Kubernetes {expected} was requested, and {} has {}",
            image.origin, image.kubernetes
        )));
    }
    let other_images = select_other_images(engine, order, &image, recorder).await?;
    let provisioner = ClusterProvisioner { engine, order, image, other_images, recorder, initializer };
    let snapshot_key = if order.settings.cold { None } else { provisioner.compute_snapshot_keys().await? };
    let provisioned = match &snapshot_key {
        Some(keys) => provisioner.clone_cluster(keys, order.settings.keep).await?,
        None => provisioner.create_cluster(order.settings.keep).await?,
    };
    let NodeImage { kubernetes, origin, .. } = provisioner.image;
    let name = provisioned.group.name.clone();
    recorder.record(EventKind::ClusterReady { name, kubernetes, image: origin, cloned: snapshot_key.is_some() });
    Ok(provisioned)
}

// The large futures are boxed: in a debug build, layers of them overflow a worker thread's stack.
impl ClusterProvisioner<'_> {
    async fn create_cluster(&self, keep: bool) -> Result<ProvisionedCluster> {
        let mut provisioned = self.create_empty_cluster(keep).await.map_err(Error::into_setup_error)?;
        for layer_index in 0..self.initializer.list_layer_digests().len() {
            self.install_layer(&mut provisioned, layer_index).await;
        }
        Ok(provisioned)
    }

    /// Returns the names of the system's images. It does nothing after an earlier layer has failed.
    async fn install_layer(&self, provisioned: &mut ProvisionedCluster, layer_index: usize) -> BTreeSet<String> {
        if provisioned.install_error.is_none() {
            let layer_count = self.initializer.list_layer_digests().len();
            self.recorder.progress(format!("installing the system, layer {} of {layer_count}", layer_index + 1));
            match self.initializer.install_layer(&provisioned.cluster, layer_index).await {
                Ok(images) => return images,
                Err(error) => provisioned.install_error = Some(error.add_context(INSTALL_ERROR_CONTEXT)),
            }
        }
        BTreeSet::new()
    }

    /// Returns the snapshot `key`, unless an image that its system has run was rebuilt since.
    async fn load_current_snapshot(&self, key: &str) -> Result<Option<Snapshot>> {
        let Some(snapshot) = cache::load_snapshot(key) else { return Ok(None) };
        let image_ids = self.engine.read_image_ids(Vec::from_iter(snapshot.image_ids.keys().cloned())).await?;
        Ok((image_ids == snapshot.image_ids).then_some(snapshot))
    }

    fn create_empty_cluster<'a>(&'a self, keep: bool) -> BoxFuture<'a, Result<ProvisionedCluster>> {
        Box::pin(async move {
            self.recorder.progress(format!("creating a cluster with kind, from {}", self.image.origin));
            let (group, topology) = (ResourceGroup::new(self.engine, keep)?, &self.order.topology);
            self.create_network(&group).await?;
            let nodes: Vec<Node> =
                topology.members.iter().map(|member| Node::new(self.engine, &group.name, topology, member)).collect();
            run_with_resource_check(&nodes, false, self.run_kind(&group)).await?;
            let admin_kubeconfig =
                String::from_utf8_lossy_owned(self.engine.download(&nodes[0].container, ADMIN_KUBECONFIG).await?);
            self.create_spare(&group).await?;
            let cluster = self.describe_cluster(&group, &admin_kubeconfig).await?;
            self.share_control_plane_images(&cluster).await?;
            if self.image.kubeadm_patch.is_some() {
                super::dns::set_corefile_domain(&cluster).await?;
            }
            run_with_resource_check(&cluster.nodes, true, self.initializer.verify_ready(&cluster)).await?;
            Ok(ProvisionedCluster { cluster, group, install_error: None })
        })
    }

    /// Clones the snapshot of the last of `keys`, which are those of the empty cluster and of each layer above it.
    async fn clone_cluster(&self, keys: &[String], keep: bool) -> Result<ProvisionedCluster> {
        let key = &keys[keys.len() - 1];
        let snapshot = match self.load_current_snapshot(key).await? {
            Some(snapshot) => snapshot,
            None => match self.ensure_snapshot(keys, keep).await? {
                ControlFlow::Continue(snapshot) => snapshot,
                ControlFlow::Break(failed_install) => return Ok(failed_install),
            },
        };
        self.start_clone(&snapshot, key, keep).await.map_err(Error::into_setup_error)
    }

    fn start_clone<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        key: &'a str,
        keep: bool,
    ) -> BoxFuture<'a, Result<ProvisionedCluster>> {
        Box::pin(async move {
            let group = ResourceGroup::new(self.engine, keep)?;
            self.create_network(&group).await?;
            self.recorder.progress("cloning a snapshot");
            self.restore_snapshot(snapshot, &group).await?;
            self.create_spare(&group).await?;
            let cluster = self.describe_cluster(&group, &snapshot.admin_kubeconfig).await?;
            let startup = startup::start_control_plane(&cluster, self);
            run_with_resource_check(&cluster.nodes, true, startup).await.map_err(|error| {
                // The snapshot may be the cause, so the next run must not use it.
                cache::evict_snapshot(key);
                if error.is_failure() {
                    error.with_hint("on a busy host, lower --jobs; `unkind doctor` checks the host")
                } else {
                    error
                }
            })?;
            Ok(ProvisionedCluster { cluster, group, install_error: None })
        })
    }

    /// Takes the snapshot of the last of `keys` unless it exists. Breaks with the cluster on which an install failed.
    fn ensure_snapshot<'a>(
        &'a self,
        keys: &'a [String],
        keep: bool,
    ) -> BoxFuture<'a, Result<ControlFlow<ProvisionedCluster, Snapshot>>> {
        Box::pin(async move {
            static FAILED_KEYS: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
            let (key, lower_keys) = keys.split_last().expect("the empty cluster has a key");
            let _lock =
                directories::acquire_lock(key, || self.recorder.progress("waiting for another run's snapshot")).await?;
            if let Some(snapshot) = self.load_current_snapshot(key).await? {
                return Ok(ControlFlow::Continue(snapshot));
            }
            require!(!FAILED_KEYS.lock().contains(key), "{INSTALL_ERROR_CONTEXT}, as another run has shown");
            let (provisioned, images) = match lower_keys.len().checked_sub(1) {
                None => (self.create_empty_cluster(false).await.map_err(Error::into_setup_error)?, BTreeSet::new()),
                Some(layer_index) => {
                    let mut provisioned = self.clone_cluster(lower_keys, false).await?;
                    let images = self.install_layer(&mut provisioned, layer_index).await;
                    (provisioned, images)
                }
            };
            if let Some(error) = &provisioned.install_error {
                FAILED_KEYS.lock().extend(error.is_failure().then(|| key.to_owned()));
                if keep {
                    // Only a cluster that was created with `keep` can outlive this process.
                    provisioned.group.remove().await?;
                    return self.create_cluster(true).await.map(ControlFlow::Break);
                }
                return Ok(ControlFlow::Break(provisioned));
            }
            self.recorder.progress("taking a snapshot, which later runs will clone");
            let snapshot = snapshot::take_snapshot(&provisioned.cluster).await.map_err(Error::into_setup_error)?;
            let snapshot =
                Snapshot { image_ids: self.engine.read_image_ids(Vec::from_iter(images)).await?, ..snapshot };
            cache::store_snapshot(key, &snapshot)?;
            provisioned.group.remove().await.map(|()| ControlFlow::Continue(snapshot))
        })
    }

    /// Saves the descriptor of the containers of `group`, and builds the cluster from it.
    async fn describe_cluster(&self, group: &ResourceGroup, admin_kubeconfig: &str) -> Result<Arc<Cluster>> {
        let topology = &self.order.topology;
        let read_api_port = async |name: &str| {
            let port = self.find_api_port(&format!("{}-{name}", group.name)).await?;
            port.ok_or_else(|| Error::inconclusive(format!("the engine published no API port for {name}")))
        };
        let mut node_api_ports = BTreeMap::new();
        for member in topology.members.iter().filter(|member| member.role == Role::ControlPlane) {
            node_api_ports.insert(member.name.clone(), read_api_port(&member.name).await?);
        }
        let api_port = match topology.count_control_planes() {
            1 => node_api_ports[&topology.members[0].name],
            _ => read_api_port(LOAD_BALANCER).await?,
        };
        let descriptor = ClusterDescriptor {
            name: group.name.clone(),
            labels: group.get_labels(),
            topology: topology.clone(),
            image: self.image.clone(),
            egress: self.order.egress,
            offline: self.order.settings.offline,
            api_port,
            node_api_ports,
        };
        descriptor.save(&group.directory)?;
        let credentials = ApiCredentials::from_kubeconfig(admin_kubeconfig, ADMIN_KUBECONFIG)?;
        descriptor.into_cluster(self.engine, group.directory.clone(), credentials).map(Arc::new)
    }
}
