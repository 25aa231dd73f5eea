//! Node and Lease.

use jiff::Timestamp;
use serde::Deserialize;

use super::{Conditions, Metadata};

/// The Node kind. [`crate::cluster::Node`] is the container.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeObject {
    pub metadata: Metadata,
    pub status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeStatus {
    pub conditions: Conditions,
    daemon_endpoints: DaemonEndpoints,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DaemonEndpoints {
    kubelet_endpoint: DaemonEndpoint,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonEndpoint {
    #[serde(rename = "Port")]
    port: i32,
}

impl NodeObject {
    pub(crate) fn get_kubelet_port(&self) -> i32 {
        self.status.daemon_endpoints.kubelet_endpoint.port
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Lease {
    pub metadata: Metadata,
    pub spec: LeaseSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LeaseSpec {
    pub renew_time: Option<Timestamp>,
    pub holder_identity: Option<String>,
    pub lease_duration_seconds: Option<i64>,
}
