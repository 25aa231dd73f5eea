//! Loads the images of a release into the nodes: those that it names at once, and the others when a pod lacks them.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{
        Egress, HARNESS_NAMESPACE,
        kinds::{self, parse_object_data},
        object_events::{ObjectEvent, watch_all},
    },
    model::{Error, Names, ObjectKey, Result},
    release::{ReleaseImages, split_digest},
    scenario::{
        Action, Context,
        steps::{LoadImage, load_missing_images, resolve_optional_image},
    },
};

/// The pods that cannot get their image, with the reasons.
type BlockedPods = BTreeMap<ObjectKey, Error>;

/// The pods whose missing image aborts an operation.
#[derive(Clone, Copy)]
pub(crate) enum PodScope {
    All,
    /// Not those that were blocked before, which may belong to a fault or to the revision that is being replaced.
    New,
}

#[derive(Default)]
struct ImageLoader {
    task: Option<AbortOnDropHandle<()>>,
    blocked_pods: Arc<watch::Sender<BlockedPods>>,
    /// A System's `ready.except`, which may name more than the run's ready rules do.
    exceptions: Vec<String>,
}

pub(crate) fn set_exceptions(context: &Context, exceptions: &[String]) {
    context.state::<ImageLoader>().lock().exceptions = exceptions.into();
}

/// Loads the required images, and those of the optional ones that the engine can supply.
pub(super) async fn load_release_images(context: &Context, images: &ReleaseImages) -> Result<()> {
    let (cluster, mut references) = (context.cluster(), images.required.clone());
    for image in images.optional.difference(&images.required) {
        if resolve_optional_image(&cluster.engine, image, cluster.offline).await?.is_some() {
            references.insert(image.clone());
        }
    }
    load_missing_images(context, &references).await
}

/// Starts to watch for pods that cannot pull their image, unless the watch is running.
pub(crate) fn start_loader(context: &Context) {
    let loader = context.state::<ImageLoader>();
    let mut loader = loader.lock();
    if loader.task.is_none() {
        // The task and the run's state refer to each other until `Context::clear_state`.
        let task = follow_pods(context.clone(), loader.blocked_pods.clone());
        loader.task = Some(AbortOnDropHandle::new(tokio::spawn(task)));
    }
}

/// Runs `operation`, and cancels it when a pod that `ready.except` does not name cannot get its image.
pub(crate) async fn abort_on_missing_image<T>(
    context: &Context,
    scope: PodScope,
    operation: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut receiver = context.state::<ImageLoader>().lock().blocked_pods.subscribe();
    let ignored_pods: HashSet<ObjectKey> = match scope {
        PodScope::All => HashSet::new(),
        PodScope::New => receiver.borrow().keys().cloned().collect(),
    };
    let mut exceptions = context.run_state.ready_rules.lock().except.clone().unwrap_or_default().0;
    exceptions.extend(context.state::<ImageLoader>().lock().exceptions.iter().cloned());
    let is_excepted = |pod: &ObjectKey| {
        exceptions.iter().any(|exception| match exception.split('/').collect::<Vec<_>>()[..] {
            ["Pod", namespace, name] => pod.namespace == namespace && pod.name == name,
            // Controllers derive the names of pods from that of their owner.
            [_, namespace, name] => pod.namespace == namespace && pod.name.starts_with(&format!("{name}-")),
            _ => exception == "workloads" || exception == "conditions",
        })
    };
    let wait_for_error = async {
        loop {
            let find_error = |pods: &BlockedPods| {
                pods.iter()
                    .find(|(pod, _)| !ignored_pods.contains(pod) && !is_excepted(pod))
                    .map(|(_, error)| error.clone())
            };
            if let Some(error) = find_error(&receiver.borrow_and_update()) {
                return error;
            }
            if receiver.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    };
    tokio::select! {
        result = operation => result,
        error = wait_for_error => Err(error),
    }
}

async fn follow_pods(context: Context, blocked_pods: Arc<watch::Sender<BlockedPods>>) {
    let (mut events, mut loaded) = (watch_all::<Pod>(context.client()), HashSet::new());
    while let Some(event) = events.next().await {
        let (object, is_deleted) = match event {
            ObjectEvent::Init => {
                blocked_pods.send_modify(BlockedPods::clear);
                continue;
            }
            ObjectEvent::InitDone => continue,
            ObjectEvent::InitApply(object) | ObjectEvent::Apply(object) => (object, false),
            ObjectEvent::Delete(object) => (object, true),
        };
        let key = ObjectKey::new("v1", "Pod", &object.namespace().unwrap_or_default(), &object.name_any());
        let is_relevant =
            !is_deleted && object.metadata.deletion_timestamp.is_none() && key.namespace != HARNESS_NAMESPACE;
        let error = match parse_object_data::<kinds::Pod>("Pod", &object) {
            Ok(pod) if is_relevant => supply_images(&context, &pod, &mut loaded).await.err(),
            _ => None,
        };
        blocked_pods.send_if_modified(|pods| match error {
            Some(error) => pods.insert(key.clone(), error.add_context(&key)).is_none(),
            None => pods.remove(&key).is_some(),
        });
    }
}

/// Loads each image that `pod` has failed to pull. `loaded` has the pairs of a node name and an image that are done.
async fn supply_images(context: &Context, pod: &kinds::Pod, loaded: &mut HashSet<(String, String)>) -> Result<()> {
    let cluster = context.cluster();
    for container in pod.list_containers_without_image() {
        let image = &container.image;
        if container.image_pull_policy == "Always" || image.contains('@') {
            // With egress the kubelet retries, and the registry may recover.
            if cluster.egress == Egress::Allow {
                continue;
            }
            let cause = if image.contains('@') { "its digest" } else { "`imagePullPolicy: Always`" };
            return Err(Error::inconclusive(format!(
                "image {image} needs a pull because of {cause}, and the cluster has no egress"
            ))
            .with_hint(format!(
                "make the operator or hook use the tag {} with `imagePullPolicy: IfNotPresent`",
                split_digest(image).0.split('@').next().unwrap_or_default()
            )));
        }
        if loaded.contains(&(pod.spec.node_name.clone(), image.clone())) {
            continue;
        }
        cluster.engine.obtain_image(image, cluster.offline).await?;
        // Every node gets it, so that a later recovery does not include the load. One that is down gets it on demand.
        let mut other_nodes = Vec::new();
        for node in cluster.nodes.iter().filter(|node| node.object_name() != pod.spec.node_name) {
            if !loaded.contains(&(node.object_name(), image.clone()))
                && node.require_state(&[crate::engine::ContainerState::Running]).await.is_ok()
            {
                other_nodes.push(node);
            }
        }
        // The pod's own node comes first and alone, so that a fault on another node cannot stall its import.
        let own_node = Vec::from_iter(cluster.nodes.iter().filter(|node| node.object_name() == pod.spec.node_name));
        for nodes in [own_node, other_nodes].into_iter().filter(|nodes| !nodes.is_empty()) {
            let node_names = Names(nodes.iter().map(|node| node.name().into()).collect());
            match LoadImage::new(image).node(node_names).run(context).await {
                Ok(()) => loaded.extend(nodes.iter().map(|node| (node.object_name(), image.clone()))),
                Err(error) => context.recorder().progress(format!("image {image} was not loaded: {error}")),
            }
        }
    }
    Ok(())
}
