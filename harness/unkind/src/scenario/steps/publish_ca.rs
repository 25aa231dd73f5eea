//! The copies of the CA that no controller keeps current.

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::json;

use super::CLUSTER_CA;
use crate::{
    cluster::{Selection, kinds::ConfigMap},
    host::yaml,
    model::{Error, Result, fields},
    require,
    scenario::{Action, Context},
};

pub(crate) const CLUSTER_INFO: Selection = Selection::all("v1", "ConfigMap", "kube-public").named("cluster-info");
/// The apiserver adds its CAs to this, and removes only those that have expired.
pub(crate) const EXTENSION_TRUST: Selection =
    Selection::all("v1", "ConfigMap", "kube-system").named("extension-apiserver-authentication");

fields! {
    /// Writes the `ca.crt` of `control-plane` into `cluster-info` and `extension-apiserver-authentication`.
    PublishCa {} optional {}
}

#[async_trait]
impl Action for PublishCa {
    async fn run(&self, context: &Context) -> Result<()> {
        let (api, ca_bundle) =
            (context.cluster().api(), context.cluster().nodes[0].read(&format!("{CLUSTER_CA}.crt")).await?);
        let config_map: ConfigMap = api.get_view(CLUSTER_INFO).await?;
        let mut kubeconfig =
            yaml::document(config_map.get_value("kubeconfig"), "cluster-info").map_err(Error::failed)?;
        require!(kubeconfig["clusters"][0]["cluster"].is_object(), "{CLUSTER_INFO} holds no kubeconfig");
        kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"] = BASE64_STANDARD.encode(&ca_bundle).into();
        api.merge(CLUSTER_INFO, &json!({"data": {"kubeconfig": yaml::write(&kubeconfig)}})).await?;
        api.merge(EXTENSION_TRUST, &json!({"data": {"client-ca-file": ca_bundle}})).await.map(drop)
    }
}
