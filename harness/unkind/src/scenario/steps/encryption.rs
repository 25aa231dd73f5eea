//! Encryption at rest: the apiserver's keys, and rewriting what is stored.

use std::collections::{HashMap, hash_map::Entry};

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures::future::try_join_all;
use kube::api::{DynamicObject, PostParams};
use serde_json::{Value, json};

use super::{
    Mode, SetFlags,
    encryption_configuration::{EncryptionConfiguration, IDENTITY, KMS},
    objects::for_each,
};
use crate::{
    cluster::{Component::KubeApiserver, Node, Selection, describe},
    fault::component_restart::restart_component,
    host::yaml,
    model::{Error, ErrorContext, Names, Result, build_unknown_name_error, fields},
    redaction::register_value,
    scenario::{Action, Checker, Context},
};

const FLAG: &str = "encryption-provider-config";
/// In a folder that kubeadm mounts into the apiserver.
const CONFIG: &str = "/etc/kubernetes/pki/encryption.json";
const PROVIDERS: [&str; 4] = ["aescbc", "aesgcm", "secretbox", KMS];

/// A key's provider and name, or none for `identity`.
pub(crate) fn parse_key(key: &str) -> Option<(&str, &str)> {
    (key != IDENTITY).then(|| key.split_once(':').unwrap_or((PROVIDERS[0], key)))
}

pub(crate) fn check_key(checker: &mut Checker, field: &str, key: &str) {
    if let Some((provider, name)) = parse_key(key) {
        checker.require(
            field,
            PROVIDERS.contains(&provider),
            build_unknown_name_error("provider", provider, PROVIDERS),
        );
        checker.require(field, !name.is_empty() && !name.contains(':'), "write a key as NAME or PROVIDER:NAME");
    }
}

/// The provider entry of each key, by `PROVIDER:NAME`, so that a key which was dropped can be put back.
#[derive(Default)]
struct KnownProviders(HashMap<String, Value>);

/// Reads the EncryptionConfiguration of the node's apiserver.
async fn read_configuration(node: &Node) -> Result<EncryptionConfiguration> {
    let manifest = node.read_manifest(KubeApiserver).await?.0;
    let Some(container_path) = manifest.get_flag(FLAG) else { return Ok(EncryptionConfiguration::default()) };
    let path = manifest.resolve_host_path(&container_path);
    let document = yaml::document(&node.read(&path).await?, &path).map_err(Error::failed)?;
    serde_json::from_value(document).or_failed(format_args!("reading {path} on node {node}"))
}

/// The keys that the node's apiserver has for Secrets, in order.
pub(crate) async fn read_encryption_keys(node: &Node) -> Result<Vec<String>> {
    Ok(read_configuration(node).await?.list_secret_providers().into_iter().map(|(key, _)| key).collect())
}

fields! {
    /// Gives apiservers these keys for Secrets, and has them restarted. The next `ready` proves the new process.
    SetEncryption {
        /// The first one encrypts, and all decrypt. Each is a name, `PROVIDER:NAME` or `identity`. The provider is
        /// `aescbc` by default. A name stands for the same random key throughout the run.
        keys: Vec<String>,
    } optional {
        /// The nodes, all at once. By default, every control plane.
        node: Names,
        /// By default, `graceful`.
        restart: Mode,
    }
}

impl SetEncryption {
    /// The step that keeps kubeadm from dropping the flag in an upgrade, which would leave Secrets unreadable.
    pub(crate) fn persist() -> SetFlags {
        SetFlags::new(KubeApiserver, [(FLAG, CONFIG)]).persist(true)
    }

    /// Returns the provider of each key. One that is not known yet gets a random secret.
    fn build_providers(&self, known_providers: &mut KnownProviders) -> Result<Vec<Value>> {
        let build_provider = |key: &String| {
            let Some((provider, name)) = parse_key(key) else { return Ok(json!({IDENTITY: {}})) };
            match known_providers.0.entry(format!("{provider}:{name}")) {
                Entry::Occupied(entry) => Ok(entry.get().clone()),
                Entry::Vacant(_) if provider == KMS => {
                    Err(Error::invalid(format!("the apiserver's configuration has no kms provider named {name}")))
                }
                Entry::Vacant(entry) => {
                    let mut secret = [0; 32];
                    aws_lc_rs::rand::fill(&mut secret).expect("the system has randomness");
                    let secret = BASE64_STANDARD.encode(secret);
                    register_value(secret.as_bytes());
                    Ok(entry.insert(json!({provider: {"keys": [{"name": name, "secret": secret}]}})).clone())
                }
            }
        };
        self.keys.iter().map(build_provider).collect()
    }

    async fn change(&self, context: &Context, node: &Node) -> Result<()> {
        let (mut configuration, mode) = (read_configuration(node).await?, self.restart.unwrap_or_default());
        let known_providers = context.state::<KnownProviders>();
        known_providers.lock().0.extend(configuration.list_secret_providers());
        configuration.set_secret_providers(self.build_providers(&mut known_providers.lock())?);
        let config = json!(configuration);
        node.write(CONFIG, format!("{config:#}\n"), Some(0o600)).await?;
        context.fault(format_args!("set the encryption keys on {node} to {}", self.keys.join(", ")));
        match node.read_manifest(KubeApiserver).await?.0.get_flag(FLAG).as_deref() {
            Some(CONFIG) => restart_component(&context.faults, node, KubeApiserver, mode).await,
            _ => SetFlags::new(KubeApiserver, [(FLAG, CONFIG)]).node(node.name()).restart(mode).run(context).await,
        }
    }
}

#[async_trait]
impl Action for SetEncryption {
    async fn run(&self, context: &Context) -> Result<()> {
        let nodes = context.cluster().nodes(self.node.as_ref().unwrap_or(&"control-planes".into())).await?;
        try_join_all(nodes.into_iter().map(|node| self.change(context, node))).await.map(drop)
    }

    fn check(&self, checker: &mut Checker) {
        checker.require("keys", !self.keys.is_empty(), "there are no keys; `[identity]` turns encryption off");
        self.keys.iter().for_each(|key| check_key(checker, "keys", key));
        if let Some(names) = &self.node {
            checker.component("node", names, KubeApiserver);
        }
    }
}

fields! {
    /// Writes every Secret back unchanged, so that it is stored under the first key.
    RewriteSecrets {} optional {}
}

#[async_trait]
impl Action for RewriteSecrets {
    async fn run(&self, context: &Context) -> Result<()> {
        let api = context.cluster().api();
        let secrets = api.list(Selection::all("v1", "Secret", "*")).await?;
        for_each(&secrets, |secret| async move {
            let selection = Selection::from_object(secret);
            let object: DynamicObject = serde_json::from_value(secret.clone()).or_failed(selection)?;
            let handle = api.handle(selection).await?.0;
            match handle.replace(selection.name.unwrap_or_default(), &PostParams::default(), &object).await {
                // Whoever changed or deleted it has done the job.
                Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => Ok(()),
                other => other.map(drop).map_err(|error| Error::from(error).add_context(describe(secret))),
            }
        })
        .await
    }
}
