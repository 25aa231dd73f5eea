//! A node's keys, certificates and kubeconfigs.

use std::path::Path;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    ADMIN_KUBECONFIG, ApiCredentials, Node,
    kubeconfig::{Kubeconfig, get_text},
};
use crate::{
    host::yaml,
    model::{Error, Result},
    pki::{self, CertificateKeyPair},
    require,
};

const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";

impl Node {
    /// Whether kubeadm has given the node's kubelet a kubeconfig.
    pub(crate) async fn has_joined(&self) -> Result<bool> {
        self.has_regular_file(KUBELET_KUBECONFIG).await
    }

    /// Reads a `.crt` and a `.key` file, one `.pem` file with both, or the credential of a `.conf` kubeconfig.
    pub(crate) async fn read_key_pair(&self, path: &str) -> Result<CertificateKeyPair> {
        if path.ends_with(".conf") {
            let user = self.read_credentials(path).await?.user;
            let decode = |field: &str| {
                String::from_utf8_lossy(
                    &BASE64_STANDARD.decode(user[field].as_str().unwrap_or_default()).unwrap_or_default(),
                )
                .into_owned()
            };
            return Ok(CertificateKeyPair {
                certificate: decode("client-certificate-data"),
                key: decode("client-key-data"),
            });
        }
        if path.ends_with(".pem") {
            return self
                .read(path)
                .await
                .map(|content| CertificateKeyPair { certificate: pki::bundle([content.as_str()]), key: content });
        }
        Ok(CertificateKeyPair {
            certificate: self.read(&format!("{path}.crt")).await?,
            key: self.read(&format!("{path}.key")).await?,
        })
    }

    pub(crate) async fn write_key_pair(&self, path: &str, pair: &CertificateKeyPair) -> Result<()> {
        if path.ends_with(".conf") {
            return self.edit_kubeconfig(path, None, Some(pair), None).await;
        }
        if path.ends_with(".pem") {
            // The kubelet's is a link, and it must stay one for the kubelet to rotate it.
            let target = self.run_program(&["readlink", "-m", "-n", "--", path]).await?;
            return self.write(&target, format!("{}{}", pair.certificate, pair.key), Some(0o600)).await;
        }
        self.write(&format!("{path}.key"), &pair.key, Some(0o600)).await?;
        self.write(&format!("{path}.crt"), &pair.certificate, None).await
    }

    /// Sets the fields that are not `None`. A new file starts as a copy of `admin.conf`, or else of `kubelet.conf`.
    pub(crate) async fn edit_kubeconfig(
        &self,
        path: &str,
        authority: Option<&str>,
        pair: Option<&CertificateKeyPair>,
        server: Option<&str>,
    ) -> Result<()> {
        let template = self.read_first_file(&[path, ADMIN_KUBECONFIG, KUBELET_KUBECONFIG]).await?;
        let (template_path, text) =
            template.ok_or_else(|| Error::failed(format!("node {self}: there is no kubeconfig to start from")))?;
        require!(
            template_path == path || pair.is_some(),
            "node {self}: {path} does not exist, and a new one needs a `certificate`"
        );
        let mut config = Kubeconfig::parse(&text, &template_path).map_err(|error| self.add_error_context(error))?;
        if let Some(authority) = authority {
            config.get_cluster_mut()["certificate-authority-data"] = BASE64_STANDARD.encode(authority).into();
        }
        if let Some(server) = server {
            config.get_cluster_mut()["server"] = server.into();
        }
        if let Some(pair) = pair {
            let user = config.set_user(ApiCredentials::build_certificate_user(&pair.certificate, &pair.key));
            require!(user.is_some(), "node {self}: the current context of {template_path} has no user");
        }
        self.write(path, yaml::write(&config.document), Some(0o600)).await
    }

    /// The CA and credential of the current context of a kubeconfig on this node, with the files that it names read in.
    pub(crate) async fn read_credentials(&self, path: &str) -> Result<ApiCredentials> {
        let mut config = Kubeconfig::parse(&self.read(path).await?, path)?;
        require!(config.has_current_context(), "{path} has no current-context");
        let mut user = config.get_user();
        // A client would run such a plugin on the host, and not on the node.
        if let Some(field) = ["exec", "auth-provider"].into_iter().find(|field| !user[field].is_null()) {
            return Err(Error::invalid(format!("the user of {path} has `{field}`, which unkind cannot use"))
                .with_hint("use a token or a client certificate, or run kubectl with an `exec` step"));
        }
        for field in ["client-certificate", "client-key"] {
            if let Some(content) = self.take_referenced_file(&mut user, field, path).await? {
                user[format!("{field}-data")] = BASE64_STANDARD.encode(content).into();
            }
        }
        if let Some(token) = self.take_referenced_file(&mut user, "tokenFile", path).await? {
            user["token"] = token.trim().into();
        }
        let cluster = config.get_cluster_mut();
        if cluster["insecure-skip-tls-verify"] == true {
            return Err(Error::invalid(format!("{path} has `insecure-skip-tls-verify`, and unkind needs a CA")));
        }
        let authority_file = self.take_referenced_file(cluster, "certificate-authority", path).await?;
        let authority_data = get_text(&cluster["certificate-authority-data"])
            .map(String::from)
            .or_else(|| authority_file.map(|content| BASE64_STANDARD.encode(content)))
            .ok_or_else(|| Error::failed(format!("{path} has no CA")))?;
        Ok(ApiCredentials { authority_data, user })
    }

    /// Removes `field` from `entry`, and reads the file that it names relative to the directory of `kubeconfig_path`.
    async fn take_referenced_file(
        &self,
        entry: &mut Value,
        field: &str,
        kubeconfig_path: &str,
    ) -> Result<Option<String>> {
        let reference = entry.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default();
        let Some(file_path) = get_text(&reference) else { return Ok(None) };
        let directory = Path::new(kubeconfig_path).parent().unwrap_or(Path::new("/"));
        self.read(&directory.join(file_path).to_string_lossy()).await.map(Some)
    }

    pub(crate) async fn kubeconfigs(&self) -> Result<Vec<String>> {
        Ok(self.script(include_str!("scripts/list-kubeconfigs.bash"), &[]).await?.lines().map(String::from).collect())
    }
}
