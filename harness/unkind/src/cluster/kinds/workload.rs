//! The kinds whose controllers create pods.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;

use super::{Conditions, Metadata, Pod};
use crate::{
    cluster::{Api, Selection},
    model::{Error, ObjectKey, Result},
};

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) enum WorkloadKind {
    Deployment,
    DaemonSet,
    StatefulSet,
    ReplicaSet,
    ReplicationController,
}

impl WorkloadKind {
    pub(crate) fn get_name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::DaemonSet => "DaemonSet",
            Self::StatefulSet => "StatefulSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
        }
    }
}

/// An object of any [`WorkloadKind`]. A field that its kind does not have is at its default.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Workload {
    #[serde(default)]
    api_version: String,
    pub kind: WorkloadKind,
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: WorkloadSpec,
    #[serde(default)]
    pub status: WorkloadStatus,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadSpec {
    replicas: Option<i64>,
    pub paused: bool,
    pub selector: Option<LabelSelector>,
    pub template: PodTemplate,
    pub update_strategy: UpdateStrategy,
    pub ordinals: Ordinals,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodTemplate {
    pub metadata: Metadata,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct UpdateStrategy {
    r#type: String,
    pub rolling_update: Option<RollingUpdate>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RollingUpdate {
    partition: Option<i64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Ordinals {
    pub start: i64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadStatus {
    pub observed_generation: Option<i64>,
    pub conditions: Conditions,
    pub replicas: i64,
    pub ready_replicas: i64,
    pub available_replicas: i64,
    pub updated_replicas: i64,
    pub current_revision: String,
    pub update_revision: String,
    desired_number_scheduled: i64,
    pub updated_number_scheduled: i64,
    pub number_available: i64,
}

impl UpdateStrategy {
    pub(crate) fn is_on_delete(&self) -> bool {
        self.r#type == "OnDelete"
    }

    pub(crate) fn get_partition(&self) -> Option<i64> {
        self.rolling_update.as_ref()?.partition
    }
}

impl Workload {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        self.metadata.build_selection(&self.api_version, self.kind.get_name())
    }

    pub(crate) fn get_key(&self) -> ObjectKey {
        ObjectKey::new(&self.api_version, self.kind.get_name(), &self.metadata.namespace, &self.metadata.name)
    }

    pub(crate) fn get_desired_pod_count(&self) -> i64 {
        match self.kind {
            WorkloadKind::DaemonSet => self.status.desired_number_scheduled,
            _ => self.spec.replicas.unwrap_or(1),
        }
    }

    pub(crate) fn is_generation_observed(&self) -> bool {
        self.status.observed_generation.unwrap_or(0) >= self.metadata.generation.unwrap_or(1)
    }

    /// Returns why the controller cannot create a pod, such as a quota or an admission webhook.
    pub(crate) fn find_creation_failure(&self) -> Option<&str> {
        self.status.conditions.find_message("ReplicaFailure")
    }

    pub(crate) fn parse_selector(&self) -> Result<Selector> {
        let selector = self.spec.selector.clone();
        let selector = selector.ok_or_else(|| Error::failed(format!("{} has no `spec.selector`", self.get_key())))?;
        Selector::try_from(selector).map_err(Error::failed)
    }

    /// Lists the pods that match the selector, whichever object owns them.
    pub(crate) async fn list_pods(&self, api: &Api) -> Result<Vec<Pod>> {
        let selector = self.parse_selector()?.to_string();
        api.list_views(Selection::all("v1", "Pod", &self.metadata.namespace).labelled(&selector)).await
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    pub spec: JobSpec,
    pub status: JobStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobSpec {
    pub ttl_seconds_after_finished: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobStatus {
    pub conditions: Conditions,
    pub start_time: Option<String>,
    #[serde(rename = "failed")]
    pub failed_pod_count: i64,
}
