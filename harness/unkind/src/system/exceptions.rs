//! Applies a System file's `ready.except` to the evaluation of the whole system.

use super::inventory::{Entry, Inventory};
use crate::{
    cluster::Topology,
    model::{Names, ObjectKey},
    scenario::conditions::{ReadyRules, rollout::WORKLOAD_KINDS},
};

/// The entries of `ready.except`.
#[derive(Clone, Default)]
pub(super) struct Exceptions(pub Vec<String>);

/// Whether `exception` is `Kind/namespace/name` or `Kind/name` for a kind that `ready` itself does not evaluate.
fn names_non_workload(exception: &str) -> bool {
    let parts: Vec<&str> = exception.split('/').collect();
    matches!(parts.len(), 2 | 3)
        && parts[0].starts_with(char::is_uppercase)
        && !WORKLOAD_KINDS.contains(&parts[0])
        && !parts.contains(&"")
}

/// Returns `rules` without the exceptions that only a System file may have.
pub(super) fn remove_object_exceptions(mut rules: ReadyRules) -> ReadyRules {
    rules.except = rules.except.and_then(|Names(mut names)| {
        names.retain(|name| !names_non_workload(name));
        (!names.is_empty()).then_some(Names(names))
    });
    rules
}

impl Exceptions {
    pub(super) fn from_rules(rules: Option<&ReadyRules>) -> Self {
        Self(rules.and_then(|rules| rules.except.clone()).map(|names| names.0).unwrap_or_default())
    }

    /// Whether the clause `conditions`, of which the evaluation is a part, is excepted.
    pub(super) fn covers_everything(&self) -> bool {
        self.0.iter().any(|name| name == "conditions")
    }

    /// Whether `entry` or one of its ancestors is excepted.
    pub(super) fn covers_entry(&self, entry: &Entry, inventory: &Inventory, topology: &Topology) -> bool {
        let ancestors = inventory.list_ancestors(entry).into_iter().map(|(key, _)| key);
        ancestors.chain([&entry.key]).any(|key| self.covers_key(key, topology))
    }

    pub(super) fn covers_key(&self, key: &ObjectKey, topology: &Topology) -> bool {
        let is_workload = key.group == "apps" && WORKLOAD_KINDS.contains(&key.kind.as_str());
        self.0.iter().any(|exception| match exception.split('/').collect::<Vec<_>>()[..] {
            [kind, namespace, name] => [kind, namespace, name] == [&key.kind, &key.namespace, &key.name],
            [kind, name] => key.namespace.is_empty() && [kind, name] == [&key.kind, &key.name],
            ["workloads"] => is_workload,
            // `ready` knows which of a DaemonSet's pods an excepted node excuses.
            [name] => {
                key.has_kind("apps", "DaemonSet")
                    && (name == crate::cluster::ETCD_LEADER || topology.select(&[name.into()]).is_ok())
            }
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::inventory::tests::{build_entry, build_inventory},
        *,
    };

    #[test]
    fn exception_covers_descendants() {
        let topology = Topology::named("single", ".".as_ref()).unwrap();
        let deployment = build_entry("apps/v1 Deployment default web", None);
        let replica_set = build_entry("apps/v1 ReplicaSet default web-1", Some(&deployment));
        let pod = build_entry("v1 Pod default web-1-a", Some(&replica_set));
        let inventory = build_inventory(&[&deployment, &replica_set]);
        let covers = |exception: &str| Exceptions(vec![exception.into()]).covers_entry(&pod, &inventory, &topology);
        assert!(covers("Deployment/default/web") && covers("workloads") && covers("Pod/default/web-1-a"));
        assert!(!covers("Deployment/other/web") && !covers("Deployment/web") && !covers("control-plane"));
    }
}
