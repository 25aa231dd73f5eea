//! Read-only views of built-in Kubernetes kinds, with the fields that unkind evaluates.
//!
//! The user chooses the version of `k8s-openapi`, and its field types vary between versions. The API omits empty fields,
//! so every field has a default. One that the API may send as `null` must be an `Option`.

mod common;
mod extension;
mod misc;
mod network;
mod node;
mod pod;
mod unready_reason;
mod workload;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use common::{Conditions, Metadata, StatusCondition};
pub(crate) use extension::{CustomResourceDefinition, Webhook, WebhookConfiguration};
pub(crate) use misc::{ApiService, CertificateSigningRequest, ConfigMap, PersistentVolumeClaim, StorageClass};
pub(crate) use network::{EndpointSlice, NetworkPolicy, Service};
pub(crate) use node::{Lease, NodeObject};
pub(crate) use pod::{ContainerStatus, Pod, PodPhase};
pub(crate) use unready_reason::UnreadyReason;
pub(crate) use workload::{Job, Workload, WorkloadKind};

use super::{Api, Selection};
use crate::model::{ErrorContext, Result};

/// Returns an inconclusive error if a field of `object` has an unexpected type.
pub(crate) fn parse_object<View: DeserializeOwned>(object: &Value) -> Result<View> {
    View::deserialize(object).or_inconclusive(format_args!("parsing {}", Selection::from_object(object)))
}

/// As [`parse_object`], for an object whose kind is not in its data. The view's `metadata` stays empty.
pub(crate) fn parse_object_data<View: DeserializeOwned>(kind: &str, object: &kube::api::DynamicObject) -> Result<View> {
    let (namespace, name) = (object.metadata.namespace.as_deref(), object.metadata.name.as_deref());
    let selection = Selection { kind, namespace, name, ..Selection::default() };
    View::deserialize(&object.data).or_inconclusive(format_args!("parsing {selection}"))
}

impl Api {
    pub(crate) async fn list_views<View: DeserializeOwned>(&self, selection: Selection<'_>) -> Result<Vec<View>> {
        self.list(selection).await?.iter().map(parse_object).collect()
    }

    pub(crate) async fn get_view<View: DeserializeOwned>(&self, selection: Selection<'_>) -> Result<View> {
        parse_object(&self.get(selection).await?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::ErrorKind;

    #[test]
    fn field_of_an_unexpected_type_is_inconclusive() {
        let object = json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": "2"}});
        let error = parse_object::<Workload>(&object).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Inconclusive);
        assert!(error.to_string().starts_with("parsing Deployment web"), "{error}");
    }

    #[test]
    fn fields_with_irregular_names_are_read() {
        let node = json!({"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}}}});
        assert_eq!(parse_object::<NodeObject>(&node).unwrap().get_kubelet_port(), 10250);
        let service: Service = parse_object(&json!({"spec": {"clusterIP": "10.96.0.1"}})).unwrap();
        assert_eq!(service.spec.cluster_ip.unwrap(), "10.96.0.1");
        let lease: Lease = parse_object(&json!({"spec": {"renewTime": "1970-01-01T00:00:05.000001Z"}})).unwrap();
        assert_eq!(lease.spec.renew_time.unwrap().as_second(), 5);
    }
}
