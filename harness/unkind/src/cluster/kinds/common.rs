//! The metadata and the status conditions that kinds share.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::cluster::Selection;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
    pub finalizers: Vec<String>,
    deletion_timestamp: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct OwnerReference {
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

impl Metadata {
    pub(crate) fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub(super) fn build_selection<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Selection<'a> {
        let namespace = Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        Selection { api_version: Some(api_version), kind, namespace, name: Some(&self.name), selector: None }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct StatusCondition {
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Conditions(Vec<StatusCondition>);

impl Conditions {
    pub(crate) fn find_by_type(&self, condition_type: &str) -> Option<&StatusCondition> {
        self.0.iter().find(|condition| condition.r#type == condition_type)
    }

    pub(crate) fn is_true(&self, condition_type: &str) -> bool {
        self.find_by_type(condition_type).is_some_and(|condition| condition.status == "True")
    }

    pub(crate) fn find_message(&self, condition_type: &str) -> Option<&str> {
        self.find_by_type(condition_type)?.message.as_deref()
    }
}

/// A status of which only the conditions are read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ConditionStatus {
    pub conditions: Conditions,
}
