//! Edits the providers for Secrets in an EncryptionConfiguration, and keeps those of every other resource.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const IDENTITY: &str = "identity";
pub(super) const KMS: &str = "kms";
const SECRETS: &str = "secrets";
/// The wildcards that include Secrets.
const WILDCARDS: [&str; 2] = ["*.", "*.*"];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EncryptionConfiguration {
    api_version: String,
    kind: String,
    resources: Vec<ResourceEntry>,
}

#[derive(Serialize, Deserialize)]
struct ResourceEntry {
    resources: Vec<String>,
    providers: Vec<Value>,
}

impl Default for EncryptionConfiguration {
    fn default() -> Self {
        Self {
            api_version: "apiserver.config.k8s.io/v1".into(),
            kind: "EncryptionConfiguration".into(),
            resources: Vec::new(),
        }
    }
}

impl EncryptionConfiguration {
    /// Returns each key for Secrets, as `PROVIDER:NAME` or `identity`, with a provider entry that has only that key.
    pub(super) fn list_secret_providers(&self) -> Vec<(String, Value)> {
        // The apiserver concatenates the entries that name a resource, and uses a wildcard only if there is none.
        let find_providers = |resource: &str| {
            let entries = self.resources.iter().filter(|entry| entry.resources.iter().any(|name| name == resource));
            Some(entries.flat_map(|entry| &entry.providers).collect::<Vec<_>>())
                .filter(|providers| !providers.is_empty())
        };
        let Some(providers) = [SECRETS].into_iter().chain(WILDCARDS).find_map(find_providers) else {
            return vec![(IDENTITY.into(), json!({IDENTITY: {}}))];
        };
        let split_keys = |(provider, settings): (&String, &Value)| {
            let format_key = |named: &Value| format!("{provider}:{}", named["name"].as_str().unwrap_or_default());
            match settings["keys"].as_array() {
                Some(keys) => keys.iter().map(|key| (format_key(key), json!({provider: {"keys": [key]}}))).collect(),
                None if provider == IDENTITY => vec![(IDENTITY.into(), json!({IDENTITY: {}}))],
                None => vec![(format_key(settings), json!({provider: settings}))],
            }
        };
        providers.into_iter().filter_map(Value::as_object).flatten().flat_map(split_keys).collect()
    }

    /// Gives Secrets an entry of their own. It comes first, as the apiserver rejects one that a wildcard masks.
    pub(super) fn set_secret_providers(&mut self, providers: Vec<Value>) {
        self.resources.iter_mut().for_each(|entry| entry.resources.retain(|name| name != SECRETS));
        self.resources.retain(|entry| !entry.resources.is_empty());
        self.resources.insert(0, ResourceEntry { resources: vec![SECRETS.into()], providers });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_entries(entries: Value) -> EncryptionConfiguration {
        EncryptionConfiguration { resources: serde_json::from_value(entries).unwrap(), ..Default::default() }
    }

    fn list_keys(configuration: &EncryptionConfiguration) -> Vec<String> {
        configuration.list_secret_providers().into_iter().map(|(key, _)| key).collect()
    }

    #[test]
    fn keys_for_secrets_come_from_the_entry_that_covers_them() {
        let aescbc = json!({"aescbc": {"keys": [{"name": "a", "secret": "x"}, {"name": "b", "secret": "y"}]}});
        let kms = json!({"kms": {"apiVersion": "v2", "name": "vault", "endpoint": "unix:///kms.sock"}});
        let configuration = parse_entries(json!([
            {"resources": ["configmaps"], "providers": [aescbc]},
            {"resources": ["*."], "providers": [kms, {"identity": {}}]},
        ]));
        assert_eq!(list_keys(&configuration), ["kms:vault", "identity"]);
        assert_eq!(configuration.list_secret_providers()[0].1, kms);
        assert_eq!(
            list_keys(&parse_entries(json!([{"resources": ["secrets"], "providers": [aescbc]}]))),
            ["aescbc:a", "aescbc:b"]
        );
        assert_eq!(list_keys(&parse_entries(json!([{"resources": ["pods"], "providers": [aescbc]}]))), ["identity"]);
    }

    #[test]
    fn other_resources_keep_their_providers() {
        let old_providers = json!([{"aescbc": {"keys": [{"name": "a", "secret": "x"}]}}]);
        let mut configuration =
            parse_entries(json!([{"resources": ["configmaps", "secrets"], "providers": old_providers}]));
        configuration.set_secret_providers(vec![json!({"identity": {}})]);
        let expected = json!([
            {"resources": ["secrets"], "providers": [{"identity": {}}]},
            {"resources": ["configmaps"], "providers": old_providers},
        ]);
        assert_eq!(json!(configuration.resources), expected);
    }
}
