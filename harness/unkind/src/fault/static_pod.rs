//! Replaces and starts static pods without the kubelet's delays.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::FaultContext;
use crate::{
    cluster::{Component, Manifest, Node, Signal},
    host::yaml,
    model::{FaultTarget, Result, ScenarioDuration, secs},
    wait::retry_with_timeout,
};

const API_REJECTION_TABLE: &str = "unkind_reject_api";

/// Makes the kubelet start `manifest` now. Otherwise it would wait for the old pod's grace period, find that pod not
/// yet cleaned up, and retry 10 to 15 seconds later.
pub(super) async fn replace_pod(
    context: &FaultContext,
    node: &Node,
    component: Component,
    manifest: Manifest,
) -> Result<()> {
    let (path, disabled_path) = (Manifest::get_path(component), Manifest::get_disabled_path(component));
    node.require_not_mounted(&path).await?;
    record_skipped_grace_period(context, node, component);
    let previous = node.find_process(component).await?.unwrap_or_default();
    let replace = async {
        let arguments = [&path, &disabled_path, &previous.pid, &previous.sandbox_pid].map(String::as_str);
        node.script(include_str!("scripts/kill-static-pod.bash"), &arguments).await?;
        tokio::join!(enable_manifest(node, component, manifest), release_lease(context, node, component)).0?;
        restart_kubelet_if_delayed(context, node, component, &previous.pod_uid).await
    };
    reject_api_requests_during(context, node, component, replace).await?;
    context.end_process_faults(&FaultTarget::from_component(node, component))
}

/// Moves the manifest of `component` back into the kubelet's directory, unless it is there.
pub(super) async fn restore_manifest(context: &FaultContext, node: &Node, component: Component) -> Result<()> {
    let (manifest, path) = node.read_manifest(component).await?;
    if path != Manifest::get_path(component) {
        reject_api_requests_during(context, node, component, enable_manifest(node, component, manifest)).await
    } else if component == Component::Etcd {
        // A cancelled start or restart may have left it.
        node.delete_nftables_table(API_REJECTION_TABLE).await
    } else {
        Ok(())
    }
}

pub(super) fn record_skipped_grace_period(context: &FaultContext, node: &Node, component: Component) {
    context.record_shortcut(format_args!("{component} on {node} got no grace period"));
}

/// The kubelet replaces a pod's mirror before it starts the pod. An apiserver without etcd blocks both requests for
/// 34 s, so they are rejected until the etcd pod has started.
async fn reject_api_requests_during(
    context: &FaultContext,
    node: &Node,
    component: Component,
    operation: impl Future<Output = Result<()>>,
) -> Result<()> {
    if component != Component::Etcd || node.find_process(Component::KubeApiserver).await?.is_none() {
        return operation.await;
    }
    context.record_shortcut(format_args!("API requests from {node} were rejected until its etcd had started"));
    node.script(include_str!("scripts/reject-api-requests.bash"), &[API_REJECTION_TABLE]).await?;
    let result = operation.await;
    wait_for_new_pod(secs(25), node, component, "none").await;
    result.and(node.delete_nftables_table(API_REJECTION_TABLE).await)
}

/// Returns whether the kubelet created a pod other than `previous_pod_uid` within `timeout`.
async fn wait_for_new_pod(
    timeout: ScenarioDuration,
    node: &Node,
    component: Component,
    previous_pod_uid: &str,
) -> bool {
    let path = Manifest::get_path(component);
    let arguments = [component.name(), &path, previous_pod_uid];
    retry_with_timeout(timeout, || node.script(include_str!("scripts/require-new-pod.bash"), &arguments)).await.is_ok()
}

/// A kubelet that has just started can miss the old pod's exit, and then applies all its delays. A restarted one has no
/// record of that pod.
async fn restart_kubelet_if_delayed(
    context: &FaultContext,
    node: &Node,
    component: Component,
    previous_pod_uid: &str,
) -> Result<()> {
    if wait_for_new_pod(secs(4), node, component, previous_pod_uid).await {
        return Ok(());
    }
    if let Some(process) = node.find_process(component).await?.filter(|process| process.pod_uid == previous_pod_uid) {
        let _ = node.send_signal(&process, Signal::Kill).await;
    }
    if node.find_process(Component::Kubelet).await?.is_some_and(|kubelet| !kubelet.paused) {
        context.record_shortcut(format_args!("kubelet on {node} was restarted to skip its delays"));
        node.run_program(&["systemctl", "restart", "kubelet"]).await?;
    }
    Ok(())
}

/// Saves the successor of a killed leader the 15 s until its Lease expires. This is an optimization, so it may fail.
async fn release_lease(context: &FaultContext, node: &Node, component: Component) {
    let leases = kube::Api::<Lease>::namespaced(context.cluster.api().client(), "kube-system");
    let release = async {
        let lease = leases.get(component.name()).await.ok()?;
        lease.spec?.holder_identity.filter(|holder| holder.starts_with(&format!("{}_", node.object_name())))?;
        let patch =
            json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": {"holderIdentity": ""}});
        leases.patch(component.name(), &PatchParams::default(), &Patch::Merge(patch)).await.ok()
    };
    if [Component::KubeControllerManager, Component::KubeScheduler].contains(&component)
        && let Ok(Some(_)) = tokio::time::timeout(secs(1).0, release).await
    {
        context.record_shortcut(format_args!("the Lease of {component} on {node} was released"));
    }
}

async fn enable_manifest(node: &Node, component: Component, mut manifest: Manifest) -> Result<()> {
    // The annotation changes the pod's UID. The kubelet can take minutes to start a UID that it has just terminated.
    manifest.0["metadata"]["annotations"]["unkind.local/started"] = jiff::Timestamp::now().to_string().into();
    let disabled_path = Manifest::get_disabled_path(component);
    node.write(&disabled_path, yaml::write(&manifest.0), None).await?;
    // The kubelet removes the cgroup of a terminated pod last. This is an optimization, so a timeout is not an error.
    let arguments = [component.name()];
    let _ = retry_with_timeout(secs(5), || node.script(include_str!("scripts/require-no-pod-cgroup.bash"), &arguments))
        .await;
    node.run_program(&["mv", "--", &disabled_path, &Manifest::get_path(component)]).await.map(drop)
}
