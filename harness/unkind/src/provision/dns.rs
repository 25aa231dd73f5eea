//! Makes a clone's DNS pods Ready early, without changing their probes.
//!
//! The kubelet probes CoreDNS every 10 s, and also when its pod changes, so an annotation triggers a probe. A kubelet
//! that has just started delays each first probe by a random part of that period, regardless of changes. In that case
//! more pods of the same template are started, the first to be Ready are kept, and the others are deleted.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    cluster::{
        Api, Cluster, DEFAULT_DNS_DOMAIN, Selection,
        kinds::{ConfigMap, Pod, PodPhase},
    },
    model::Result,
    require,
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

/// Each costs about a third of a second of CPU.
const EXTRA_POD_COUNT: usize = 4;
const HASH_LABEL: &str = "pod-template-hash";
const TRIGGER_ANNOTATION: &str = "unkind.local/probe-trigger";
const POLLS_PER_TRIGGER: u32 = 4;
/// Listing pods at the default rate would take the CPU that they need.
const POLL_INTERVAL: Duration = Duration::from_millis(150);
const PROBE_PERIOD: Duration = Duration::from_secs(10);

/// The parts of a pod that are copied to another.
#[derive(Deserialize)]
struct PodManifest {
    metadata: ObjectMeta,
    /// Untyped, so that a copy keeps the fields that are newer than the `k8s-openapi` version.
    spec: Value,
}

/// Puts the cluster's DNS domain into the built node image's own Corefile, which replaces kubeadm's.
pub(super) async fn set_corefile_domain(cluster: &Cluster) -> Result<()> {
    let (api, domain) = (cluster.api(), cluster.nodes[0].read_dns_domain().await?);
    if domain == DEFAULT_DNS_DOMAIN {
        return Ok(());
    }
    retry_with_timeout(LONG_TIMEOUT, async || {
        let selection = Selection::all("v1", "ConfigMap", "kube-system").named("coredns");
        let config_map: ConfigMap = api.get_view(selection).await?;
        let corefile =
            config_map.get_value("Corefile").replace(&format!(" {DEFAULT_DNS_DOMAIN} "), &format!(" {domain} "));
        api.merge(selection, &json!({"data": {"Corefile": corefile}})).await?;
        api.delete_all(Selection::all("v1", "Pod", "kube-system").labelled("k8s-app=kube-dns")).await
    })
    .await
}

pub(super) async fn accelerate_readiness(api: &Api, kubelet_uptime: Duration) -> Result<()> {
    let selection = Selection::all("v1", "Pod", "kube-system").labelled("k8s-app=kube-dns");
    let original_pods = retry_with_timeout(LONG_TIMEOUT, || api.list_views::<PodManifest>(selection)).await?;
    let Some(PodManifest { metadata, .. }) = original_pods.first() else { return Ok(()) };
    let replica_count = original_pods.len();

    let extra_count = if kubelet_uptime < PROBE_PERIOD { EXTRA_POD_COUNT } else { 0 };
    let extra_pods: Vec<Value> = original_pods.iter().cycle().take(extra_count).map(build_unowned_copy).collect();
    try_join_all(extra_pods.iter().map(|pod| api.apply(pod))).await?;

    // This has no timeout: the readiness check runs concurrently, and fails with a more specific reason.
    let pods = wait_for_ready_pods(api, selection, replica_count).await;
    let (ready_pods, surplus_pods) = pods.split_at(replica_count);
    let adoption_patch = json!({"metadata": {
        "labels": {HASH_LABEL: metadata.labels.as_ref().and_then(|labels| labels.get(HASH_LABEL))},
        "annotations": {TRIGGER_ANNOTATION: null},
        "ownerReferences": metadata.owner_references,
    }});
    try_join_all(ready_pods.iter().map(|pod| api.merge(pod.get_selection(), &adoption_patch))).await?;
    let unowned_pods = surplus_pods.iter().filter(|pod| pod.metadata.owner_references.is_empty());
    try_join_all(unowned_pods.map(|pod| api.delete(pod.get_selection(), Some(0)))).await?;

    // The ReplicaSet deletes its own surplus, starting with the pods that are not Ready. They need no grace period.
    retry_with_timeout(LONG_TIMEOUT, async || {
        let pods = api.list_views::<Pod>(selection).await?;
        let terminating_pods = pods.iter().filter(|pod| pod.metadata.is_terminating());
        try_join_all(terminating_pods.map(|pod| api.delete(pod.get_selection(), Some(0)))).await?;
        require!(pods.len() == replica_count, "CoreDNS has {} pods, expected {replica_count}", pods.len());
        Ok(())
    })
    .await
}

/// The copy lacks the hash label, so the ReplicaSet does not count it.
fn build_unowned_copy(pod: &PodManifest) -> Value {
    let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
    let name = format!("{}{suffix}", pod.metadata.generate_name.as_deref().unwrap_or_default());
    let mut labels = pod.metadata.labels.clone().unwrap_or_default();
    labels.remove(HASH_LABEL);
    let metadata = json!({"name": name, "namespace": pod.metadata.namespace, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod.spec})
}

/// Returns all selected pods, the Ready ones first, once `ready_count` of them are Ready.
async fn wait_for_ready_pods(api: &Api, selection: Selection<'_>, ready_count: usize) -> Vec<Pod> {
    let mut poll_count = 0_u32;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let mut pods = api.list_views::<Pod>(selection).await.unwrap_or_default();
        pods.sort_by_key(|pod| !pod.is_ready());
        if pods.get(ready_count - 1).is_some_and(Pod::is_ready) {
            return pods;
        }
        poll_count += 1;
        if poll_count.is_multiple_of(POLLS_PER_TRIGGER) {
            let trigger_patch = json!({"metadata": {"annotations": {TRIGGER_ANNOTATION: poll_count.to_string()}}});
            let unready_pods = pods.iter().filter(|pod| pod.has_phase(PodPhase::Running) && !pod.is_ready());
            join_all(unready_pods.take(ready_count).map(|pod| api.merge(pod.get_selection(), &trigger_patch))).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_keeps_unknown_spec_fields_and_drops_the_hash_label() {
        let metadata = json!({"generateName": "coredns-", "labels": {HASH_LABEL: "1", "k8s-app": "kube-dns"}});
        let pod: PodManifest =
            serde_json::from_value(json!({"metadata": metadata, "spec": {"futureField": 1}})).unwrap();
        let copy = build_unowned_copy(&pod);
        assert_eq!(copy["spec"], json!({"futureField": 1}));
        assert_eq!(copy["metadata"]["labels"], json!({"k8s-app": "kube-dns"}));
    }
}
