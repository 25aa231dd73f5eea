//! Which CAs the cluster trusts, in every file and ConfigMap that has a copy of them.

use std::collections::BTreeSet;

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::Condition;
use crate::{
    cluster::{ApiCredentials, Selection, kinds::ConfigMap},
    model::{Error, Result, fields},
    pki, require,
    scenario::{
        Checker, Context,
        steps::{CLUSTER_CA, CLUSTER_INFO, EXTENSION_TRUST},
    },
};

fields! {
    /// Each node's `ca.crt` and kubeconfigs, every `kube-root-ca.crt`, `cluster-info` and
    /// `extension-apiserver-authentication` hold exactly these CAs.
    Trusts {} optional {
        /// A file on `control-plane`. By default, its `ca.crt`.
        ca: String,
    }
}

fn decode_embedded_ca(kubeconfig: &str, origin: &str) -> Result<String> {
    let encoded = ApiCredentials::from_kubeconfig(kubeconfig, origin)?.authority_data;
    Ok(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned())
}

#[async_trait]
impl Condition for Trusts {
    async fn holds(&self, context: &Context) -> Result<()> {
        let (cluster, api, ca_path) = (context.cluster(), context.cluster().api(), format!("{CLUSTER_CA}.crt"));
        let parse_bundle = |bundle: &str| pki::certificates(bundle).into_iter().collect::<BTreeSet<_>>();
        let expected = parse_bundle(&cluster.nodes[0].read(self.ca.as_ref().unwrap_or(&ca_path)).await?);
        let verify_bundle = |location: String, bundle: &str| {
            let actual = parse_bundle(bundle);
            if let Some(unexpected) = actual.difference(&expected).next() {
                return Err(Error::failed(format!("{location} still holds the CA {}", pki::subject(unexpected))));
            }
            expected.difference(&actual).try_for_each(|missing| {
                Err(Error::failed(format!("{location} lacks the CA {}", pki::subject(missing))))
            })
        };
        let config_maps: Vec<ConfigMap> =
            api.list_views(Selection::all("v1", "ConfigMap", "*").named("kube-root-ca.crt")).await?;
        require!(!config_maps.is_empty(), "there is no kube-root-ca.crt");
        for config_map in &config_maps {
            verify_bundle(config_map.get_selection().to_string(), config_map.get_value("ca.crt"))?;
        }
        let (info, extension) =
            tokio::try_join!(api.get_view::<ConfigMap>(CLUSTER_INFO), api.get_view::<ConfigMap>(EXTENSION_TRUST))?;
        verify_bundle(CLUSTER_INFO.to_string(), &decode_embedded_ca(info.get_value("kubeconfig"), "cluster-info")?)?;
        verify_bundle(EXTENSION_TRUST.to_string(), extension.get_value("client-ca-file"))?;
        for node in cluster.list_joined_nodes().await? {
            verify_bundle(format!("{ca_path} on {node}"), &node.read(&ca_path).await?)?;
            for path in node.kubeconfigs().await? {
                verify_bundle(format!("{path} on {node}"), &decode_embedded_ca(&node.read(&path).await?, &path)?)?;
            }
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.node_path("ca", &self.ca);
    }
}
