//! Selects the pods of a fault. The API is only read, and a selection by name or labels also works while it is down.

use std::{collections::BTreeSet, time::Duration};

use futures::future::try_join_all;

use super::{Fault, FaultContext, StepValidator, lease_holder::find_lease_holder};
use crate::{
    cluster::{
        Cluster, HARNESS_NAMESPACE, PodContainer, RunningPod, Selection, kinds::Pod, label_selector::matches_labels,
    },
    engine::ContainerState,
    model::{Error, Names, Result, fields},
    require,
};

/// After this time without a response, pods are selected from the nodes' own state.
const API_TIMEOUT: Duration = Duration::from_secs(5);

fields! {
    /// Selects running pods, once, when the step starts.
    #[derive(PartialEq)]
    Pods {} optional {
        /// A label selector.
        selector: String,
        /// The pods' names.
        name: Names,
        /// The name of a Lease in `namespace`. Selects the pod that holds it.
        lease_holder: String,
        /// Their namespace: `default` by default, and `*` for all.
        namespace: String,
        /// Only this container. By default, all running containers.
        container: String,
        /// Only this many pods, the first ones by name. By default, all.
        count: i64,
    }
}

impl Pods {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        Selection { selector: self.selector.as_deref(), ..Selection::all("v1", "Pod", namespace) }
    }

    fn has_name(&self, namespace: &str, name: &str) -> bool {
        let is_in_namespace = match self.get_selection().get_namespace() {
            "*" => namespace != HARNESS_NAMESPACE,
            expected => namespace == expected,
        };
        is_in_namespace && self.name.as_ref().is_none_or(|names| names.iter().any(|expected| expected == name))
    }

    /// Returns the API objects of the selected pods that are neither terminating nor finished. `count` is not applied.
    pub(crate) async fn list_objects(&self, cluster: &Cluster) -> Result<Vec<Pod>> {
        if let Some(lease_name) = &self.lease_holder {
            return Ok(vec![find_lease_holder(cluster, self.get_selection(), lease_name).await?]);
        }
        let mut pods: Vec<Pod> = cluster.api().list_views(self.get_selection()).await?;
        pods.retain(|pod| pod.is_active() && self.has_name(&pod.metadata.namespace, &pod.metadata.name));
        Ok(pods)
    }

    /// Returns the selected pods in the order of their names, without applying `count`.
    async fn list_running_pods(&self, context: &FaultContext) -> Result<Vec<RunningPod>> {
        let cluster = &*context.cluster;
        // A malformed selector must not be taken for an API outage.
        self.get_selection().validate()?;
        let timeout_error = || Error::unknown(format!("the API did not respond within {API_TIMEOUT:?}"));
        let objects = tokio::time::timeout(API_TIMEOUT, self.list_objects(cluster)).await;
        let mut pods = match objects.unwrap_or_else(|_| Err(timeout_error())) {
            Ok(objects) => find_running_pods(cluster, &objects).await?,
            Err(error) if self.lease_holder.is_some() => return Err(error),
            Err(_) => self.list_without_api(context).await?,
        };
        pods.sort_by_cached_key(|pod| (pod.sandbox.namespace.clone(), pod.sandbox.pod.clone()));
        Ok(pods)
    }

    async fn list_without_api(&self, context: &FaultContext) -> Result<Vec<RunningPod>> {
        context.record_shortcut("without the API, pods were selected on the running nodes and by their initial labels");
        let cluster = &*context.cluster;
        let listings = cluster.nodes.iter().map(async |node| match node.get_state().await? {
            ContainerState::Running => node.list_running_pods().await,
            _ => Ok(Vec::new()),
        });
        let node_pods = try_join_all(listings).await?;
        let mut pods = Vec::new();
        for pod in node_pods.into_iter().flatten().filter(|pod| self.has_name(&pod.sandbox.namespace, &pod.sandbox.pod))
        {
            let is_selected = match &self.selector {
                Some(selector) => matches_labels(selector, &cluster.read_sandbox_labels(&pod.sandbox).await?),
                None => true,
            };
            pods.extend(is_selected.then_some(pod));
        }
        Ok(pods)
    }

    /// Requires a pod for each `name`, and at least `count` or one, and then applies `count`.
    fn apply_count(&self, mut pods: Vec<RunningPod>) -> Result<Vec<RunningPod>> {
        let suffix = self.container.as_ref().map_or_default(|name| format!(" whose container {name} is running"));
        for name in self.name.iter().flat_map(|names| names.iter()) {
            let selection = self.get_selection().named(name);
            require!(pods.iter().any(|pod| pod.sandbox.pod == *name), "there is no running {selection}{suffix}");
        }
        let (selection, actual) = (self.get_selection(), pods.len());
        require!(actual > 0, "there is no running {selection}{suffix}");
        let count = self.count.map_or(actual, |count| count as usize);
        require!(count <= actual, "`count` is {count}, but only {actual} of {selection} are running");
        pods.truncate(count);
        Ok(pods)
    }

    /// Returns the selected containers, of which there is at least one.
    pub(super) async fn resolve_containers(&self, context: &FaultContext) -> Result<Vec<PodContainer>> {
        let mut pods = self.list_running_pods(context).await?;
        pods.retain_mut(|pod| {
            pod.containers.retain(|container| self.container.is_none() || container.name == self.container);
            !pod.containers.is_empty()
        });
        Ok(self.apply_count(pods)?.into_iter().flat_map(|pod| pod.containers).collect())
    }

    /// Returns the sandboxes of the selected pods, of which there is at least one.
    pub(super) async fn resolve_sandboxes(&self, context: &FaultContext) -> Result<Vec<PodContainer>> {
        let pods = self.apply_count(self.list_running_pods(context).await?)?;
        if let Some(RunningPod { sandbox, .. }) = pods.iter().find(|pod| pod.sandbox.has_host_network) {
            let message = format!("{sandbox} has `hostNetwork`, so a network fault would affect its whole node");
            return Err(Error::invalid(message).with_hint(format!("use `node: {}`", sandbox.node)));
        }
        Ok(pods.into_iter().map(|pod| pod.sandbox).collect())
    }

    /// Reverts the faults of type `F` that were injected with this selection, or else those on the containers that it
    /// selects now, and returns their count. The first rule finds a leader that has lost its Lease or its label.
    pub(super) async fn revert_faults<F: Fault + Clone>(
        &self,
        context: &FaultContext,
        get_selection: impl Fn(&F) -> &Self,
    ) -> Result<usize> {
        let reverted_count = context.revert_selected_faults(|fault: &F| get_selection(fault) == self).await?;
        if reverted_count > 0 {
            return Ok(reverted_count);
        }
        let containers = self.resolve_containers(context).await?;
        context
            .revert_selected_faults(|fault: &F| {
                fault.get_container().is_some_and(|container| containers.contains(container))
            })
            .await
    }

    pub(crate) fn validate_fields(&self, field: &str, validator: &mut dyn StepValidator) {
        let mut require = |key: &str, condition: bool, message: &str| {
            validator.require_valid(&format!("{field}.{key}"), condition, message);
        };
        let has_criterion = self.selector.is_some() || self.name.is_some() || self.lease_holder.is_some();
        require("", has_criterion, "expected `selector`, `name` or `leaseHolder`; `selector: \"\"` selects all pods");
        require("name", self.name.as_ref().is_none_or(|names| !names.is_empty()), "`name` is empty");
        require("count", self.count.is_none_or(|count| count > 0), "`count` must be at least 1");
        if self.lease_holder.is_some() {
            require("name", self.name.is_none(), "`name` cannot be combined with `leaseHolder`");
            require("count", self.count.is_none(), "`count` cannot be combined with `leaseHolder`");
            let message = "`leaseHolder` requires the Lease's namespace, got `*`";
            require("namespace", self.namespace.as_deref() != Some("*"), message);
        }
        validator.require_selection(field, self.get_selection());
        for name in self.name.iter().flat_map(|names| names.iter()) {
            validator.require_selection(field, Selection::all("v1", "Pod", "*").named(name));
        }
    }

    /// As [`Self::validate_fields`], for a fault of the network, which all containers of a pod share.
    pub(super) fn validate_network_fields(&self, field: &str, validator: &mut dyn StepValidator) {
        self.validate_fields(field, validator);
        let message = "a network fault affects the whole pod, so it cannot have `container`";
        validator.require_valid(&format!("{field}.container"), self.container.is_none(), message);
    }
}

/// Returns those of the API's `objects` whose sandbox is running.
async fn find_running_pods(cluster: &Cluster, objects: &[Pod]) -> Result<Vec<RunningPod>> {
    let node_names: BTreeSet<&String> = objects.iter().map(|pod| &pod.spec.node_name).collect();
    let nodes = cluster.nodes.iter().filter(|node| node_names.contains(&node.object_name()));
    let listings = nodes.map(async |node| {
        let (mut pods, node_name) = (node.list_running_pods().await?, node.object_name());
        pods.retain(|RunningPod { sandbox, .. }| {
            objects.iter().any(|Pod { metadata, spec, .. }| {
                (&metadata.namespace, &metadata.name, &spec.node_name) == (&sandbox.namespace, &sandbox.pod, &node_name)
            })
        });
        Ok::<_, Error>(pods)
    });
    Ok(try_join_all(listings).await?.concat())
}
