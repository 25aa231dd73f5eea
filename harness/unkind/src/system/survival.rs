//! Finds the objects that a disruption destroyed and that nothing has replaced.

use std::collections::HashSet;

use super::{
    inventory::{Entry, Inventory},
    kstatus::is_built_in_controller,
};
use crate::{model::ObjectKey, scenario::releases::InstalledRelease};

/// The system as it was just before the fault.
#[derive(Default)]
pub(super) struct PreFaultState {
    /// The objects that must exist after the recovery.
    pub required: Vec<Entry>,
    /// The keys of all members, to tell a replacement from an object that existed already.
    pub member_keys: HashSet<ObjectKey>,
    pub upgrade_count: usize,
    pub releases: Vec<InstalledRelease>,
}

/// Whether the loss of `entry`, which no release has, is not reported through the status of another object.
pub(super) fn must_survive(entry: &Entry) -> bool {
    // A claim whose volume is gone has the phase Lost.
    !entry.key.has_kind("", "PersistentVolume") && !entry.owners.iter().any(|(_, owner)| is_built_in_controller(owner))
}

impl PreFaultState {
    /// Returns the required objects that are not among `members`. One that is not `installed` may have been replaced
    /// by a new object of the same kind, namespace and owners under another name.
    pub(super) fn find_destroyed(
        &self,
        inventory: &Inventory,
        members: &[&Entry],
        installed: &HashSet<ObjectKey>,
    ) -> Vec<&Entry> {
        let current_keys: HashSet<&ObjectKey> = inventory.entries.values().map(|entry| &entry.key).collect();
        let mut replacements = Vec::from_iter(members.iter().filter(|entry| !self.member_keys.contains(&entry.key)));
        let mut is_destroyed = |entry: &&Entry| {
            if installed.contains(&entry.key) {
                return true;
            }
            // The garbage collector has followed a deleted owner, which is evaluated by itself.
            let is_orphan = |(uid, owner): &(String, ObjectKey)| {
                !inventory.entries.contains_key(uid) && !owner.has_kind("", "Node")
            };
            let namespace = ObjectKey::new("v1", "Namespace", "", &entry.key.namespace);
            if entry.owners.iter().any(is_orphan) || !(namespace.name.is_empty() || current_keys.contains(&namespace)) {
                return false;
            }
            let index = replacements.iter().position(|other| {
                other.key.get_group_kind() == entry.key.get_group_kind()
                    && other.key.namespace == entry.key.namespace
                    && other.get_owner_keys() == entry.get_owner_keys()
            });
            index.map(|index| replacements.swap_remove(index)).is_none()
        };
        self.required.iter().filter(|entry| !current_keys.contains(&entry.key)).filter(&mut is_destroyed).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::inventory::tests::{build_entry, build_inventory},
        *,
    };

    #[test]
    fn each_replacement_stands_for_one_object_that_no_release_has() {
        let (namespace, shop) = (build_entry("v1 Namespace  a", None), build_entry("x/v1 Shop a shop", None));
        let [first, second, replacement] =
            ["v1 Pod a first", "v1 Pod a second", "v1 Pod a new"].map(|pod| build_entry(pod, Some(&shop)));
        let state = PreFaultState {
            member_keys: [&shop, &first, &second].map(|entry| entry.key.clone()).into(),
            required: vec![shop.clone(), first.clone(), second.clone()],
            ..Default::default()
        };
        let list_destroyed = |members: &[&Entry], installed: &[&Entry]| {
            let inventory = build_inventory(&[members, &[&namespace]].concat());
            let installed = installed.iter().map(|entry| entry.key.clone()).collect();
            Vec::from_iter(state.find_destroyed(&inventory, members, &installed).iter().map(|entry| entry.uid.clone()))
        };
        assert!(list_destroyed(&[&shop, &second, &replacement], &[]).is_empty());
        assert_eq!(list_destroyed(&[&shop, &replacement], &[]), ["second"]);
        assert_eq!(list_destroyed(&[&shop, &second, &replacement], &[&first]), ["first"]);
        assert_eq!(list_destroyed(&[], &[]), ["shop"]);
    }
}
