//! The validation of selections that needs no cluster.

use super::{Checker, variables::with_placeholders};
use crate::cluster::{Selection, validation};

/// Common built-in kinds that are cluster-scoped. Discovery covers the others at run time.
const CLUSTER_SCOPED_KINDS: [&str; 7] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "Namespace",
    "Node",
    "PersistentVolume",
    "StorageClass",
];

impl Checker {
    /// Validates the fields of `selection`. Those with variables are validated again after expansion.
    pub(crate) fn check_selection(&mut self, selection: Selection<'_>) {
        if let Some(namespace) = selection.namespace {
            self.accept("namespace", validation::validate_namespace(&with_placeholders(namespace)));
        }
        if let Some(name) = selection.name.filter(|_| !selection.kind.contains("${")) {
            self.accept("name", validation::validate_name(selection.kind, &with_placeholders(name)));
        }
        // A variable can expand to any part of a selector, including an operator.
        if let Some(selector) = selection.selector.filter(|selector| !selector.contains("${")) {
            self.accept("selector", validation::validate_label_selector(selector));
        }
        if selection.api_version.is_none() && CLUSTER_SCOPED_KINDS.contains(&selection.kind) {
            self.accept("namespace", selection.validate_cluster_scope());
        }
    }
}
