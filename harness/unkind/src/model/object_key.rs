//! The identity of a Kubernetes object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Identifies an object across API versions, and across a deletion and re-creation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ObjectKey {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Empty for a manifest that has only `generateName`.
    pub name: String,
}

impl ObjectKey {
    pub(crate) fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn from_object(object: &Value) -> Self {
        let [api_version, kind, namespace, name] =
            [&object["apiVersion"], &object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
                .map(|field| field.as_str().unwrap_or_default());
        Self::new(api_version, kind, namespace, name)
    }

    pub(crate) fn has_kind(&self, group: &str, kind: &str) -> bool {
        self.get_group_kind() == (group, kind)
    }

    pub(crate) fn get_group_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}
