//! Takes nodes out of service, and back in.

use std::collections::HashSet;

use async_trait::async_trait;
use futures::future::join_all;
use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Pod};
use kube::{
    ResourceExt,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
};

use crate::{
    cluster::{HARNESS_NAMESPACE, MIRROR_POD_ANNOTATION, Node},
    fault::cordon::Cordon,
    model::{Error, Names, Result, ScenarioDuration, fields},
    scenario::{Action, Checker, Context},
    wait::{Budget, ConditionPoller},
};

fields! {
    /// Cordons nodes, evicts their pods and waits until those are gone. Disruption budgets are respected. Static pods and
    /// those of DaemonSets stay; pods with no controller or with local data are evicted too.
    Drain {
        /// The nodes.
        node: Names,
        /// The budget.
        within: ScenarioDuration,
    } optional {
        /// After a miss, goes on until this long has passed, to report how late it was. The step still fails.
        give_up: ScenarioDuration,
        /// Deletes the pods, whatever their disruption budgets say.
        disable_eviction: bool,
    }
}

/// Applies the filters of `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`.
async fn should_evict(context: &Context, pod: &Pod) -> Result<bool> {
    let namespace = pod.namespace().unwrap_or_default();
    // The pods of monitors must keep sampling.
    if namespace == HARNESS_NAMESPACE || pod.annotations().contains_key(MIRROR_POD_ANNOTATION) {
        return Ok(false);
    }
    let is_finished =
        matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"));
    let controller = pod.owner_references().iter().find(|owner| owner.controller == Some(true));
    match controller.filter(|owner| owner.kind == "DaemonSet" && owner.api_version == "apps/v1" && !is_finished) {
        Some(owner) => {
            let daemon_sets = kube::Api::<DaemonSet>::namespaced(context.client(), &namespace);
            Ok(daemon_sets.get_metadata_opt(&owner.name).await?.is_none())
        }
        None => Ok(true),
    }
}

/// The drain of one node.
struct NodeDrain<'a> {
    context: &'a Context,
    node: &'a Node,
    disable_eviction: bool,
    /// The pods to remove, from the first list. A replacement that tolerates the cordon is not among them.
    pod_uids: Option<HashSet<Option<String>>>,
}

impl NodeDrain<'_> {
    /// Requests the removal of each remaining pod once, and succeeds if none remains.
    async fn remove_pods(&mut self) -> Result<()> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", self.node.object_name()));
        let mut pods = kube::Api::<Pod>::all(self.context.client()).list(&on_node).await?.items;
        if self.pod_uids.is_none() {
            let mut pod_uids = HashSet::new();
            for pod in &pods {
                pod_uids.extend(should_evict(self.context, pod).await?.then(|| pod.uid()));
            }
            self.pod_uids = Some(pod_uids);
        }
        pods.retain(|pod| self.pod_uids.as_ref().is_some_and(|pod_uids| pod_uids.contains(&pod.uid())));
        let format_pod = |pod: &Pod| format!("pod {}/{}", pod.namespace().unwrap_or_default(), pod.name_any());
        let outcomes = join_all(pods.iter().map(|pod| self.request_removal(pod))).await;
        for (pod, outcome) in pods.iter().zip(outcomes) {
            outcome.map_err(|error| self.node.add_error_context(error.add_context(format_pod(pod))))?;
        }
        match pods.first() {
            Some(pod) => {
                Err(self.node.add_error_context(Error::failed(format!("{} is still terminating", format_pod(pod)))))
            }
            None => Ok(()),
        }
    }

    async fn request_removal(&self, pod: &Pod) -> Result<()> {
        if pod.metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let pods = kube::Api::<Pod>::namespaced(self.context.client(), &pod.namespace().unwrap_or_default());
        // A StatefulSet's replacement has the same name.
        let options = DeleteParams::default().preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        let outcome = if self.disable_eviction {
            pods.delete(&pod.name_any(), &options).await.map(drop)
        } else {
            let options = EvictParams { delete_options: Some(options), ..Default::default() };
            pods.evict(&pod.name_any(), &options).await.map(drop)
        };
        match outcome {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            // For an eviction, 429 is the verdict of a disruption budget, and no sign of an overloaded API.
            Err(kube::Error::Api(status)) if status.code == 429 => {
                Err(Error::failed(format!("{} (429 {})", status.message, status.reason)))
            }
            other => Ok(other?),
        }
    }
}

struct ClusterDrain<'a>(Vec<NodeDrain<'a>>);

#[async_trait]
impl ConditionPoller for ClusterDrain<'_> {
    async fn poll(&mut self) -> Result<()> {
        join_all(self.0.iter_mut().map(NodeDrain::remove_pods)).await.into_iter().collect()
    }
}

#[async_trait]
impl Action for Drain {
    async fn run(&self, context: &Context) -> Result<()> {
        let nodes = context.cluster().nodes(&self.node).await?;
        Cordon::new(Names(nodes.iter().map(|node| node.name().into()).collect())).run(context).await?;
        let disable_eviction = self.disable_eviction == Some(true);
        let drains = nodes.into_iter().map(|node| NodeDrain { context, node, disable_eviction, pod_uids: None });
        let budget = Budget { within: self.within, give_up: self.give_up, hold: ScenarioDuration::default() };
        context.wait("drained", budget, &mut ClusterDrain(drains.collect())).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
        checker.budget("within", self.within, self.give_up);
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within)
    }
}
