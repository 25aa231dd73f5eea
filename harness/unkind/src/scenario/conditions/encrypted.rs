//! How Secrets are stored in etcd.

use async_trait::async_trait;

use super::{Condition, etcd::get_storage_format};
use crate::{
    model::{Result, fields},
    require,
    scenario::{
        Checker, Context,
        steps::{check_key, parse_key},
    },
};

fields! {
    /// There are Secrets, and the raw value of each in etcd is under this key.
    Encrypted {
        /// A name, `PROVIDER:NAME`, or `identity` for none.
        key: String,
    } optional {}
}

#[async_trait]
impl Condition for Encrypted {
    async fn holds(&self, context: &Context) -> Result<()> {
        let prefix = parse_key(&self.key).map(|(provider, name)| {
            // Kubernetes has disabled KMS v1 by default since 1.29.
            format!("k8s:enc:{provider}:{}:{name}:", if provider == "kms" { "v2" } else { "v1" })
        });
        let expected_format = get_storage_format(prefix.unwrap_or_default().as_bytes());
        let entries = context.cluster().nodes[0].read_etcd_entries(&["get", "--prefix", "/registry/secrets/"]).await?;
        require!(!entries.is_empty(), "etcd has no Secret");
        for (key, value) in entries {
            let format = get_storage_format(&value);
            require!(format == expected_format, "{key} is {format}");
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_key(checker, "key", &self.key);
    }
}
