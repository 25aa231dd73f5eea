//! The state that a watch has delivered, and its difference from a list.

use std::collections::HashMap;

use serde_json::Value;

use super::Change;
use crate::model::ObjectKey;

/// The selected objects at one etcd revision.
pub(super) struct Listing {
    /// `None` if the kind's resourceVersions are not etcd revisions.
    pub revision: Option<u64>,
    pub objects: Vec<Value>,
}

/// Parses the resourceVersion of an object.
pub(super) fn get_revision(object: &Value) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

/// The revision of each delivered object.
#[derive(Default)]
pub(super) struct DeliveredObjects(HashMap<ObjectKey, Option<u64>>);

impl DeliveredObjects {
    pub(super) fn from_objects(objects: &[Value]) -> Self {
        Self(objects.iter().map(|object| (ObjectKey::from_object(object), get_revision(object))).collect())
    }

    pub(super) fn count_objects(&self) -> u64 {
        self.0.len() as u64
    }

    pub(super) fn apply_change(&mut self, change: &Change) {
        match change {
            Change::Applied(object) => self.0.insert(ObjectKey::from_object(object), get_revision(object)),
            Change::Removed(key) => self.0.remove(key),
        };
    }

    /// Returns the changes that turn this state into `objects`.
    pub(super) fn compute_changes(&self, objects: &[Value]) -> Vec<Change> {
        let listed = Self::from_objects(objects);
        let removed = self.0.keys().filter(|key| !listed.0.contains_key(*key)).cloned().map(Change::Removed);
        let applied =
            objects.iter().filter(|object| self.0.get(&ObjectKey::from_object(object)) != Some(&get_revision(object)));
        removed.chain(applied.cloned().map(Change::Applied)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn computed_changes_reproduce_the_listing() {
        let build_pod =
            |name, revision| json!({"kind": "Pod", "metadata": {"name": name, "resourceVersion": revision}});
        let mut delivered =
            DeliveredObjects::from_objects(&[build_pod("a", "1"), build_pod("b", "2"), build_pod("c", "3")]);
        let listed = [build_pod("a", "1"), build_pod("b", "4"), build_pod("d", "5")];
        let changes = delivered.compute_changes(&listed);
        assert!(
            matches!(&changes[..], [Change::Removed(key), Change::Applied(_), Change::Applied(_)] if key.name == "c")
        );
        changes.iter().for_each(|change| delivered.apply_change(change));
        assert!(delivered.compute_changes(&listed).is_empty());
    }
}
