//! Finds the pod that holds a Lease. `holderIdentity` is free-form, so this follows the common conventions.

use crate::{
    cluster::{
        Cluster, Selection,
        kinds::{Lease, Pod},
    },
    model::{Error, Result},
};

pub(crate) fn build_lease_selection(namespace: &str) -> Selection<'_> {
    Selection::all("coordination.k8s.io/v1", "Lease", namespace)
}

/// Returns the holder of the Lease `lease_name` in the namespace of `selection`, among the pods of its selector.
pub(super) async fn find_lease_holder(cluster: &Cluster, selection: Selection<'_>, lease_name: &str) -> Result<Pod> {
    let lease_selection = build_lease_selection(selection.get_namespace()).named(lease_name);
    let lease: Lease = cluster.api().get_view(lease_selection).await?;
    let identity = lease.spec.holder_identity.as_deref().filter(|identity| !identity.is_empty());
    let identity = identity.ok_or_else(|| Error::failed(format!("{lease_selection} has no holder")))?;
    // Some operators keep their Lease in kube-system.
    let mut pods: Vec<Pod> = cluster.api().list_views(Selection { namespace: Some("*"), ..selection }).await?;
    pods.retain(Pod::is_active);
    let index = find_holder_index(&lease, &pods).ok_or_else(|| {
        Error::failed(format!("the holder `{identity}` of {lease_selection} does not identify exactly one running pod"))
            .with_hint("expected a pod's name, address or, with `hostNetwork`, its node's name; else use `selector`")
    })?;
    Ok(pods.swap_remove(index))
}

/// Returns the index of the only one of `pods` that best matches the holder of `lease`.
pub(crate) fn find_holder_index(lease: &Lease, pods: &[Pod]) -> Option<usize> {
    let identity = lease.spec.holder_identity.as_deref()?;
    // controller-runtime and Kubernetes' own components use `HOSTNAME_UUID`.
    let hostname = identity.split_once('_').map(|(hostname, _)| hostname);
    let is_named = |name: &str| match hostname {
        Some(hostname) => hostname == name,
        None => identity.strip_prefix(name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric)),
    };
    let compute_rank = |Pod { metadata, spec, status }: &Pod| {
        let is_in_namespace = metadata.namespace == lease.metadata.namespace;
        if is_named(&metadata.name) {
            Some((2, metadata.name.len(), is_in_namespace))
        } else if spec.host_network && is_named(&spec.node_name) {
            Some((0, usize::from(metadata.name.starts_with(&lease.metadata.name)), is_in_namespace))
        } else {
            status.pod_ip.as_deref().is_some_and(is_named).then_some((1, 0, is_in_namespace))
        }
    };
    let ranks: Vec<_> = pods.iter().map(compute_rank).collect();
    let best_rank = ranks.iter().flatten().max()?;
    let mut indices = (0..pods.len()).filter(|&index| ranks[index].as_ref() == Some(best_rank));
    indices.next().filter(|_| indices.next().is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::kinds::parse_object;

    fn find_holder_name(lease_name: &str, identity: &str) -> Option<String> {
        let pods = [
            ("db", false, "10.0.0.1"),
            ("db-1", false, "10.0.0.12"),
            ("kube-proxy-a", true, "198.19.0.2"),
            ("kube-scheduler-worker", true, "198.19.0.2"),
        ];
        let pods = pods.map(|(name, host_network, address)| {
            let spec = json!({"nodeName": "worker", "hostNetwork": host_network});
            parse_object::<Pod>(&json!({"metadata": {"name": name}, "spec": spec, "status": {"podIP": address}}))
                .unwrap()
        });
        let lease = parse_object(&json!({"metadata": {"name": lease_name}, "spec": {"holderIdentity": identity}}));
        find_holder_index(&lease.unwrap(), &pods).map(|index| pods[index].metadata.name.clone())
    }

    #[test]
    fn conventional_identities_name_their_pod() {
        for (identity, expected) in [
            ("db", "db"),
            ("db-1_5f0c", "db-1"),
            ("db-1-external-controller", "db-1"),
            ("db-1.shop", "db-1"),
            ("10.0.0.12:8080", "db-1"),
            ("worker_5f0c", "kube-scheduler-worker"),
        ] {
            assert_eq!(find_holder_name("kube-scheduler", identity).as_deref(), Some(expected), "{identity}");
        }
    }

    #[test]
    fn unknown_or_ambiguous_identity_has_no_holder() {
        for identity in ["db-2_5f0c", "dbx", "5f0c", "", "worker_5f0c"] {
            assert_eq!(find_holder_name("operator", identity), None, "{identity}");
        }
    }
}
