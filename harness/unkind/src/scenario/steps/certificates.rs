//! Makes keys, certificates and kubeconfigs on nodes. A pair is named by its path without `.crt` and `.key`.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Node, Role},
    model::{Error, Names, Result, ScenarioDuration, fields},
    pki::{self, CertificateKeyPair, Identity, MAX_GROUPS, Validity, YEAR},
    scenario::{Action, Checker, Context},
};

pub(crate) const CLUSTER_CA: &str = "/etc/kubernetes/pki/ca";

async fn targets<'a>(context: &'a Context, names: &Option<Names>) -> Result<Vec<&'a Node>> {
    context.cluster().nodes(names.as_ref().unwrap_or(&"control-planes".into())).await
}

fn check_target(checker: &mut Checker, names: &Option<Names>, path: &String) {
    checker.nodes("node", names.as_ref().unwrap_or(&"control-planes".into()));
    checker.node_path("path", path);
}

fn check_pair(checker: &mut Checker, field: &str, path: Option<&String>) {
    checker.node_path(field, path);
    checker.require(
        field,
        path.is_none_or(|path| !path.ends_with(".crt") && !path.ends_with(".key")),
        "name the pair without `.crt` or `.key`",
    );
}

fields! {
    /// Makes one new CA, and puts it on nodes. Only control planes get its key.
    MakeCa {
        /// The pair.
        path: String,
    } optional {
        /// The nodes. By default, every control plane.
        node: Names,
        /// By default, `unkind-ca-` and a number of its own.
        common_name: String,
        /// By default, ten years.
        valid_for: ScenarioDuration,
    }
}

#[async_trait]
impl Action for MakeCa {
    async fn run(&self, context: &Context) -> Result<()> {
        let name = self.common_name.clone().unwrap_or_else(|| format!("unkind-ca-{:08x}", fastrand::u32(..)));
        let authority = CertificateKeyPair::generate_authority(
            &name,
            Validity::from_duration(self.valid_for.map_or(10 * YEAR, |length| length.0)),
        )?;
        for node in targets(context, &self.node).await? {
            match node.role() {
                Role::ControlPlane => node.write_key_pair(&self.path, &authority).await?,
                _ => node.write(&format!("{}.crt", self.path), &authority.certificate, None).await?,
            }
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, &self.node, &self.path);
        check_pair(checker, "path", Some(&self.path));
    }
}

/// What a certificate may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Usage {
    Client,
    Server,
    Both,
}

fields! {
    /// Makes a certificate and a new key on each node. Without a `commonName` it is for whoever the present one is for.
    MakeCertificate {
        /// The pair; or a `.pem` file for both; or a `.conf` kubeconfig, whose credential it becomes.
        path: String,
    } optional {
        /// The nodes. By default, every control plane.
        node: Names,
        /// The pair that signs it, which a worker finds on `control-plane`. By default, the cluster's CA.
        ca: String,
        /// Its user name.
        common_name: String,
        /// Its groups, up to two.
        groups: Vec<String>,
        /// Its host names and addresses.
        hosts: Vec<String>,
        /// By default, `server` with `hosts`, and `client` without.
        usage: Usage,
        /// By default, a year.
        valid_for: ScenarioDuration,
        /// It ran out this long ago.
        expired_for: ScenarioDuration,
        /// It becomes valid only after this long.
        valid_after: ScenarioDuration,
    }
}

impl MakeCertificate {
    fn validity(&self) -> Validity {
        let (seconds, default_validity) = (
            |span: ScenarioDuration| span.0.as_secs() as i64,
            Validity::from_duration(self.valid_for.map_or(YEAR, |length| length.0)),
        );
        match (self.expired_for.map(seconds), self.valid_after.map(seconds)) {
            (Some(ago), _) => Validity { from: -ago - default_validity.until, until: -ago },
            (_, Some(wait)) => Validity { from: wait, until: wait + default_validity.until },
            _ => default_validity,
        }
    }

    async fn identity(&self, node: &Node) -> Result<Identity> {
        let mut identity = match &self.common_name {
            Some(name) => Identity {
                common_name: name.clone(),
                is_client: self.hosts.is_none(),
                is_server: self.hosts.is_some(),
                ..Identity::default()
            },
            None => Identity::of(&node.read_key_pair(&self.path).await?.certificate)
                .map_err(|error| node.add_error_context(error.add_context(&self.path)))?,
        };
        identity.groups = self.groups.clone().unwrap_or(identity.groups);
        identity.hosts = self.hosts.clone().unwrap_or(identity.hosts);
        if let Some(usage) = self.usage {
            (identity.is_client, identity.is_server) = (usage != Usage::Server, usage != Usage::Client);
        }
        Ok(identity)
    }
}

#[async_trait]
impl Action for MakeCertificate {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in targets(context, &self.node).await? {
            let keeper = if node.role() == Role::ControlPlane { node } else { &context.cluster().nodes[0] };
            let authority = keeper.read_key_pair(self.ca.as_deref().unwrap_or(CLUSTER_CA)).await?;
            node.write_key_pair(&self.path, &authority.issue(&self.identity(node).await?, self.validity())?).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, &self.node, &self.path);
        check_pair(checker, "path", Some(&self.path));
        check_pair(checker, "ca", self.ca.as_ref());
        checker.require(
            "groups",
            self.groups.as_ref().is_none_or(|groups| groups.len() <= MAX_GROUPS),
            "a certificate can be made with up to two groups",
        );
        checker.require(
            "validAfter",
            self.expired_for.is_none() || self.valid_after.is_none(),
            "give `expiredFor` or `validAfter`, not both",
        );
    }
}

fields! {
    /// Writes one file with the certificates of others, each once and in order.
    MakeBundle {
        /// The file, which may be one of them.
        path: String,
        /// The files.
        of: Vec<String>,
    } optional {
        /// The nodes. By default, every control plane.
        node: Names,
    }
}

#[async_trait]
impl Action for MakeBundle {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in targets(context, &self.node).await? {
            let texts = futures::future::try_join_all(self.of.iter().map(|path| node.read(path))).await?;
            if let Some((path, _)) = self.of.iter().zip(&texts).find(|(_, text)| pki::certificates(text).is_empty()) {
                return Err(Error::failed(format!("node {node}: {path} holds no certificate")));
            }
            node.write(&self.path, pki::bundle(texts.iter().map(String::as_str)), None).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, &self.node, &self.path);
        checker.require("of", !self.of.is_empty(), "there are no files");
        self.of.iter().for_each(|path| checker.node_path("of", path));
    }
}

fields! {
    /// Makes a kubeconfig, or changes what is given in one that exists. Certificates are embedded.
    MakeKubeconfig {
        /// The file.
        path: String,
    } optional {
        /// The nodes. By default, every control plane.
        node: Names,
        /// The file with the CAs that it trusts.
        trust: String,
        /// The pair that is its credential.
        certificate: String,
        /// The API's URL.
        server: String,
    }
}

#[async_trait]
impl Action for MakeKubeconfig {
    async fn run(&self, context: &Context) -> Result<()> {
        use futures::future::OptionFuture;
        for node in targets(context, &self.node).await? {
            let trust = OptionFuture::from(self.trust.as_ref().map(|path| node.read(path))).await.transpose()?;
            let pair =
                OptionFuture::from(self.certificate.as_ref().map(|path| node.read_key_pair(path))).await.transpose()?;
            node.edit_kubeconfig(&self.path, trust.as_deref(), pair.as_ref(), self.server.as_deref()).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, &self.node, &self.path);
        checker.node_path("trust", &self.trust);
        check_pair(checker, "certificate", self.certificate.as_ref());
        checker.require(
            "",
            self.trust.as_ref().or(self.certificate.as_ref()).or(self.server.as_ref()).is_some(),
            "give `trust`, `certificate` or `server`",
        );
    }
}

fields! {
    /// Makes one RSA key for signing service account tokens, and puts it on nodes as `.key` and `.pub`.
    MakeSigningKey {
        /// The path, without the endings.
        path: String,
    } optional {
        /// The nodes. By default, every control plane.
        node: Names,
    }
}

#[async_trait]
impl Action for MakeSigningKey {
    async fn run(&self, context: &Context) -> Result<()> {
        let (private, public) = pki::generate_rsa_key();
        for node in targets(context, &self.node).await? {
            node.write(&format!("{}.key", self.path), &private, Some(0o600)).await?;
            node.write(&format!("{}.pub", self.path), &public, None).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, &self.node, &self.path);
        check_pair(checker, "path", Some(&self.path));
    }
}
