//! What a fault acts on.

use serde::{Deserialize, Serialize};

/// A node, a component or an object that a fault acts on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are described in docs/results.md")]
pub enum FaultTarget {
    Node { node: String },
    Component { node: String, component: String },
    Object { kind: String, namespace: String, name: String },
}

impl FaultTarget {
    pub(crate) fn from_node(node: impl ToString) -> Self {
        Self::Node { node: node.to_string() }
    }

    pub(crate) fn from_component(node: impl ToString, component: impl ToString) -> Self {
        Self::Component { node: node.to_string(), component: component.to_string() }
    }

    pub(crate) fn from_pod(namespace: &str, name: &str) -> Self {
        Self::Object { kind: "Pod".into(), namespace: namespace.into(), name: name.into() }
    }

    /// Whether `other` is this target, or a component of this node.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Node { node }, Self::Component { node: other_node, .. }) => node == other_node,
            _ => self == other,
        }
    }
}
