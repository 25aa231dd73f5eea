//! The kinds of which only a few fields are read.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Metadata, common::ConditionStatus};
use crate::cluster::Selection;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ApiService {
    pub metadata: Metadata,
    pub status: ConditionStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CertificateSigningRequest {
    metadata: Metadata,
    pub spec: SigningRequestSpec,
    status: ConditionStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SigningRequestSpec {
    pub username: Option<String>,
    pub signer_name: Option<String>,
}

impl CertificateSigningRequest {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        self.metadata.build_selection("certificates.k8s.io/v1", "CertificateSigningRequest")
    }

    pub(crate) fn is_pending(&self) -> bool {
        ["Approved", "Denied"].iter().all(|decision| self.status.conditions.find_by_type(decision).is_none())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ConfigMap {
    metadata: Metadata,
    data: BTreeMap<String, String>,
}

impl ConfigMap {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        self.metadata.build_selection("v1", "ConfigMap")
    }

    /// Returns an empty string if `key` is missing.
    pub(crate) fn get_value(&self, key: &str) -> &str {
        self.data.get(key).map_or("", String::as_str)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PersistentVolumeClaim {
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimSpec {
    pub storage_class_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimStatus {
    pub phase: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StorageClass {
    pub metadata: Metadata,
    pub volume_binding_mode: String,
}
