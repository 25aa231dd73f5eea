//! Lists the objects of every kind, and selects those that belong to the system under test.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use futures::future::try_join_all;
use kube::{
    Discovery,
    api::{ApiResource, DynamicObject, ObjectMeta},
    discovery::verbs,
};
use serde_json::Value;

use crate::{
    cluster::{Api, HARNESS_NAMESPACE},
    model::{Error, ObjectKey, Result},
};

const MAX_CONCURRENT_LISTS: usize = 8;
/// The longest chain of owners that is followed. Owner references can form a cycle.
const MAX_ANCESTOR_COUNT: usize = 32;
const INFRASTRUCTURE_NAMESPACES: [&str; 3] = [HARNESS_NAMESPACE, "local-path-storage", "kube-node-lease"];

/// Kinds whose objects Kubernetes creates and deletes by itself. They are listed only if a release has one.
fn is_bookkeeping_kind(group_kind: (&str, &str)) -> bool {
    matches!(
        group_kind,
        ("", "Event" | "Endpoints" | "Node")
            | ("apps", "ControllerRevision")
            | ("certificates.k8s.io", "CertificateSigningRequest")
            | ("coordination.k8s.io" | "discovery.k8s.io" | "events.k8s.io" | "flowcontrol.apiserver.k8s.io", _)
            | ("networking.k8s.io", "IPAddress")
            | ("storage.k8s.io", "CSINode" | "CSIStorageCapacity" | "VolumeAttachment")
    )
}

/// The metadata of one object.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: ObjectKey,
    pub uid: String,
    pub resource_version: String,
    /// The UID and the key of each owner. The key has this object's namespace, even for a cluster-scoped owner.
    pub owners: Vec<(String, ObjectKey)>,
    pub is_terminating: bool,
    pub finalizers: Vec<String>,
    pub is_managed_by_kubeadm: bool,
}

impl Entry {
    pub(super) fn from_metadata(api_version: &str, kind: &str, metadata: &ObjectMeta) -> Self {
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let owners = metadata.owner_references.iter().flatten();
        let mut field_sets = metadata.managed_fields.iter().flatten();
        Self {
            key: ObjectKey::new(api_version, kind, namespace, metadata.name.as_deref().unwrap_or_default()),
            uid: metadata.uid.clone().unwrap_or_default(),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            owners: owners
                .map(|owner| {
                    (owner.uid.clone(), ObjectKey::new(&owner.api_version, &owner.kind, namespace, &owner.name))
                })
                .collect(),
            is_terminating: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            is_managed_by_kubeadm: field_sets.any(|fields| fields.manager.as_deref() == Some("kubeadm")),
        }
    }

    pub(super) fn get_owner_keys(&self) -> Vec<&ObjectKey> {
        self.owners.iter().map(|(_, key)| key).collect()
    }
}

/// Separates the system's objects from the cluster's and unkind's.
pub(super) struct Membership {
    /// The objects that existed before the install.
    pub baseline: Arc<HashSet<ObjectKey>>,
    pub installed: HashSet<ObjectKey>,
}

/// Objects with all their fields, by UID.
pub(super) type ObjectCache = HashMap<String, Arc<Value>>;

/// The metadata of all objects in a cluster.
#[derive(Default)]
pub(super) struct Inventory {
    /// By UID.
    pub entries: HashMap<String, Entry>,
    resources: Vec<ApiResource>,
}

impl Inventory {
    /// Lists only metadata, so that large Secrets and CRDs cost little.
    pub(super) async fn list_metadata(client: &kube::Client, installed: &HashSet<ObjectKey>) -> Result<Self> {
        let discovery = Discovery::new(client.clone()).run_aggregated().await?;
        let installed_kinds: HashSet<_> = installed.iter().map(ObjectKey::get_group_kind).collect();
        let resources: Vec<ApiResource> = discovery
            .groups()
            .flat_map(|group| group.resources_by_stability())
            .filter(|(resource, capabilities)| {
                let group_kind = (resource.group.as_str(), resource.kind.as_str());
                // A kind without a watch, such as PodMetrics, is computed and not stored.
                let is_stored = capabilities.supports_operation(verbs::WATCH) && !is_bookkeeping_kind(group_kind);
                capabilities.supports_operation(verbs::LIST) && (is_stored || installed_kinds.contains(&group_kind))
            })
            .map(|(resource, _)| resource)
            .collect();
        let mut entries = Vec::new();
        for batch in resources.chunks(MAX_CONCURRENT_LISTS) {
            entries.extend(try_join_all(batch.iter().map(|resource| list_entries(client, resource))).await?.concat());
        }
        Ok(Self { entries: entries.into_iter().map(|entry| (entry.uid.clone(), entry)).collect(), resources })
    }

    /// Returns the keys of the owners of `entry`, of their owners, and so on, each with its entry if it exists.
    pub(super) fn list_ancestors<'a>(&'a self, entry: &'a Entry) -> Vec<(&'a ObjectKey, Option<&'a Entry>)> {
        let (mut ancestors, mut pending) = (Vec::new(), Vec::from_iter(&entry.owners));
        while let Some((uid, key)) = pending.pop().filter(|_| ancestors.len() < MAX_ANCESTOR_COUNT) {
            let owner = self.entries.get(uid);
            pending.extend(owner.iter().flat_map(|owner| &owner.owners));
            ancestors.push((owner.map_or(key, |owner| &owner.key), owner));
        }
        ancestors
    }

    /// A run has its own cluster, so an object is the system's unless it is known to be the cluster's or unkind's.
    pub(super) fn is_member(&self, entry: &Entry, membership: &Membership) -> bool {
        let (key, ancestors) = (&entry.key, self.list_ancestors(entry));
        if membership.installed.contains(key) || ancestors.iter().any(|(key, _)| membership.installed.contains(key)) {
            return !is_bookkeeping_kind(key.get_group_kind()) || membership.installed.contains(key);
        }
        let has_cluster_owner = ancestors.iter().any(|(owner_key, owner)| {
            let is_cluster_workload = owner_key.group == "apps" && membership.baseline.contains(owner_key);
            let is_mirror_pod = key.has_kind("", "Pod") && owner_key.has_kind("", "Node");
            is_cluster_workload || is_mirror_pod || owner.is_some_and(|owner| owner.is_managed_by_kubeadm)
        });
        let namespace = if key.has_kind("", "Namespace") { &key.name } else { &key.namespace };
        !(has_cluster_owner
            || entry.is_managed_by_kubeadm
            || membership.baseline.contains(key)
            || is_bookkeeping_kind(key.get_group_kind())
            || INFRASTRUCTURE_NAMESPACES.contains(&namespace.as_str()))
    }

    /// Returns `members` with all their fields. It lists only the kinds in which one differs from its copy in `cache`.
    pub(super) async fn read_objects(
        &self,
        client: &kube::Client,
        members: &[&Entry],
        mut cache: ObjectCache,
    ) -> Result<ObjectCache> {
        let mut outdated = BTreeMap::<_, HashSet<&String>>::new();
        for entry in members {
            let has_no_status = matches!(entry.key.get_group_kind(), ("", "Secret" | "ConfigMap"));
            let cached = cache.get(&entry.uid);
            if !has_no_status
                && cached.is_none_or(|object| object["metadata"]["resourceVersion"] != entry.resource_version)
            {
                outdated.entry(entry.key.get_group_kind()).or_default().insert(&entry.uid);
            }
        }
        for resource in &self.resources {
            let Some(uids) = outdated.get(&(resource.group.as_str(), resource.kind.as_str())) else { continue };
            let objects =
                kube::Api::<DynamicObject>::all_with(client.clone(), resource).list(&Default::default()).await;
            for object in objects.map_err(|error| add_list_context(error, resource))? {
                if let Some(uid) = object.metadata.uid.clone().filter(|uid| uids.contains(uid)) {
                    cache.insert(uid, Arc::new(Api::convert_to_json(object, resource)));
                }
            }
        }
        cache.retain(|uid, _| self.entries.contains_key(uid));
        Ok(cache)
    }
}

fn add_list_context(error: kube::Error, resource: &ApiResource) -> Error {
    Error::from(error).add_context(format_args!("listing {} of {}", resource.plural, resource.api_version))
}

async fn list_entries(client: &kube::Client, resource: &ApiResource) -> Result<Vec<Entry>> {
    let list = kube::Api::<DynamicObject>::all_with(client.clone(), resource).list_metadata(&Default::default()).await;
    let objects = list.map_err(|error| add_list_context(error, resource))?;
    Ok(objects
        .iter()
        .map(|object| Entry::from_metadata(&resource.api_version, &resource.kind, &object.metadata))
        .collect())
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Builds an entry from `API_VERSION KIND NAMESPACE NAME`. Its UID is its name.
    pub(in crate::system) fn build_entry(description: &str, owner: Option<&Entry>) -> Entry {
        let fields: Vec<&str> = description.split(' ').collect();
        Entry {
            key: ObjectKey::new(fields[0], fields[1], fields[2], fields[3]),
            uid: fields[3].into(),
            resource_version: "1".into(),
            owners: owner.iter().map(|owner| (owner.uid.clone(), owner.key.clone())).collect(),
            is_terminating: false,
            finalizers: Vec::new(),
            is_managed_by_kubeadm: false,
        }
    }

    pub(in crate::system) fn build_inventory(entries: &[&Entry]) -> Inventory {
        let entries = entries.iter().map(|&entry| (entry.uid.clone(), entry.clone())).collect();
        Inventory { entries, resources: Vec::new() }
    }

    #[test]
    fn new_objects_are_members_unless_the_cluster_or_unkind_owns_them() {
        let dns = build_entry("apps/v1 Deployment kube-system coredns", None);
        let replica_set = build_entry("apps/v1 ReplicaSet kube-system coredns-2", Some(&dns));
        let inventory = build_inventory(&[&dns, &replica_set]);
        let membership = Membership { baseline: Arc::new([dns.key.clone()].into()), installed: HashSet::new() };
        let is_member = |description, owner| inventory.is_member(&build_entry(description, owner), &membership);
        assert!(is_member("v1 Pod kube-system agent", None) && is_member("v1 Pod other worker", None));
        assert!(!is_member("v1 Pod kube-system coredns-2-a", Some(&replica_set)));
        assert!(!is_member("v1 Pod unkind-system probe", None));
    }
}
