//! Service, EndpointSlice and NetworkPolicy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, de::IgnoredAny};

use super::Metadata;
use crate::cluster::Selection;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Service {
    pub metadata: Metadata,
    pub spec: ServiceSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ServiceSpec {
    /// The string `None` for a headless Service.
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Option<String>,
    #[serde(rename = "clusterIPs")]
    pub cluster_ips: Vec<String>,
    pub ports: Vec<ServicePort>,
    pub r#type: String,
}

#[derive(Deserialize)]
pub(crate) struct ServicePort {
    pub port: u16,
}

impl Service {
    pub(crate) fn get_selection(&self) -> Selection<'_> {
        self.metadata.build_selection("v1", "Service")
    }
}

#[derive(Deserialize)]
pub(crate) struct EndpointSlice {
    pub endpoints: Option<Vec<Endpoint>>,
    pub ports: Option<Vec<EndpointPort>>,
}

#[derive(Deserialize)]
pub(crate) struct Endpoint {
    pub addresses: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct EndpointPort {
    pub port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NetworkPolicy {
    pub spec: PolicySpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    pub pod_selector: LabelSelector,
    /// The apiserver defaults this.
    pub policy_types: Vec<String>,
    pub ingress: Vec<PolicyRule>,
    pub egress: Vec<PolicyRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PolicyRule {
    #[serde(rename = "from", alias = "to")]
    peers: Vec<IgnoredAny>,
    ports: Vec<IgnoredAny>,
}

impl PolicyRule {
    pub(crate) fn allows_all_traffic(&self) -> bool {
        self.peers.is_empty() && self.ports.is_empty()
    }
}
