//! Deletes the objects of readiness probes.

use futures::future::try_join_all;

use super::{Api, HARNESS_NAMESPACE, Selection};
use crate::model::Result;

/// Deletes the owners first, or they would create their pods again.
pub(crate) async fn remove_pods(api: &Api, selector: &str) -> Result<()> {
    for (version, kind) in [("apps/v1", "Deployment"), ("apps/v1", "ReplicaSet"), ("v1", "Pod")] {
        api.delete_all(Selection::all(version, kind, HARNESS_NAMESPACE).labelled(selector)).await?;
    }
    Ok(())
}

/// Deletes the probes' objects that match `selector`. All have the label `wait`.
pub(crate) async fn remove_probes(api: &Api, selector: &str) -> Result<()> {
    let kinds = [("v1", "Service"), ("discovery.k8s.io/v1", "EndpointSlice"), ("v1", "ConfigMap")];
    let deletions = kinds
        .map(|(version, kind)| api.delete_all(Selection::all(version, kind, HARNESS_NAMESPACE).labelled(selector)));
    tokio::try_join!(remove_pods(api, selector), try_join_all(deletions)).map(drop)
}
