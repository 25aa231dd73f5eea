//! Lists and indexes the pods that readiness evaluates.

use std::collections::HashMap;

use crate::{
    cluster::{
        Api, HARNESS_NAMESPACE, Selection,
        kinds::{Pod, Workload},
    },
    model::Result,
};

/// Lists the pods of all namespaces, without unkind's own and those that are terminating or have finished.
pub(super) async fn list_active_pods(api: &Api) -> Result<Vec<Pod>> {
    let mut pods: Vec<Pod> = api.list_views(Selection::all("v1", "Pod", "*")).await?;
    pods.retain(|pod| pod.metadata.namespace != HARNESS_NAMESPACE && pod.is_active());
    Ok(pods)
}

/// Pods by namespace and label, so that finding those of every workload does not take quadratic time.
pub(super) struct PodIndex<'a> {
    all: Vec<&'a Pod>,
    by_label: HashMap<String, Vec<&'a Pod>>,
}

impl<'a> PodIndex<'a> {
    pub(super) fn new(pods: &'a [Pod]) -> Self {
        let mut by_label = HashMap::<_, Vec<_>>::new();
        for pod in pods {
            for (key, value) in &pod.metadata.labels {
                by_label.entry(format!("{} {key}={value}", pod.metadata.namespace)).or_default().push(pod);
            }
        }
        Self { all: pods.iter().collect(), by_label }
    }

    /// Returns a superset of the pods that `workload` selects.
    pub(super) fn list_candidates(&self, workload: &Workload) -> &[&'a Pod] {
        let namespace = &workload.metadata.namespace;
        let labels = workload.spec.selector.iter().flat_map(|selector| &selector.match_labels).flatten();
        let keys = labels.map(|(key, value)| format!("{namespace} {key}={value}"));
        let buckets = keys.map(|key| self.by_label.get(&key).map_or(&[][..], Vec::as_slice));
        buckets.min_by_key(|bucket| bucket.len()).unwrap_or(&self.all)
    }
}
