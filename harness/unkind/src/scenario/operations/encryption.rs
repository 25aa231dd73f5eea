//! Moves Secrets to another encryption key, or to none.

use async_trait::async_trait;
use serde_json::json;

use super::{
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::{Component::KubeApiserver, HARNESS_NAMESPACE},
    model::Result,
    scenario::{
        Checker, IntoStep,
        conditions::{Encrypted, Request},
        steps::{Apply, RewriteSecrets, SetEncryption, check_key, parse_key, read_encryption_keys},
    },
};

const CANARY: &str = "encryption-canary";

operation! {
    /// Turns encryption at rest on, rotates its key, or turns it off: `prepare`, `addKey`, `useKey`, `rewrite`,
    /// `dropOldKeys` and `verify`.
    EncryptSecrets {
        /// The new key: a name, `PROVIDER:NAME`, or `identity` to decrypt.
        key: String,
    } optional {}
}

phase_ids! {
    EncryptionPhase {
        Prepare = "prepare",
        AddKey = "addKey",
        UseKey = "useKey",
        Rewrite = "rewrite",
        DropOldKeys = "dropOldKeys",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for EncryptSecrets {
    type Id = EncryptionPhase;

    async fn build_phase(&self, id: EncryptionPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let (new, data) = (vec![self.key.clone()], json!({"mark": "Y2FuYXJ5"}));
        let is_new = |key: &String| parse_key(key) == parse_key(&self.key);
        let build_rollout = |keys: Vec<String>| {
            let change = |node: &str| SetEncryption::new(keys.clone()).node(node).restart(context.mode).into_step();
            context.build_phase_with_wait(context.build_rolling_change(KubeApiserver, change))
        };
        let read = |path: &str| Request::get(path).node(CONTROL_PLANES).timeout(context.within);
        Ok(match id {
            EncryptionPhase::Prepare => {
                let canary = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": CANARY}, "data": data});
                Phase {
                    before: steps![Apply::new().objects([canary]).namespace(HARNESS_NAMESPACE)],
                    ..Phase::default()
                }
            }
            EncryptionPhase::AddKey => {
                let current_keys = read_encryption_keys(context.nodes[0]).await?;
                let is_configured = current_keys.iter().any(is_new);
                crate::require!(!is_configured || current_keys.len() > 1, "`{}` is the only key already", self.key);
                let mut phase = build_rollout(if is_configured { current_keys } else { [current_keys, new].concat() });
                phase.work.push(SetEncryption::persist().into_step());
                phase
            }
            EncryptionPhase::UseKey => {
                let others = read_encryption_keys(context.nodes[0]).await?.into_iter().filter(|key| !is_new(key));
                build_rollout(new.into_iter().chain(others).collect())
            }
            EncryptionPhase::Rewrite => Phase::from_work(steps![RewriteSecrets::new()]),
            EncryptionPhase::DropOldKeys => build_rollout(new),
            EncryptionPhase::Verify => Phase::from_work(steps![
                build_assertion("etcd has every Secret under the new key", Encrypted::new(&self.key)),
                context.build_ready(),
                build_assertion("every Secret reads back", read("/api/v1/secrets")),
                build_assertion(
                    "a Secret from before is unchanged",
                    read(&format!("/api/v1/namespaces/{HARNESS_NAMESPACE}/secrets/{CANARY}"))
                        .matches(json!({"data": data}))
                ),
            ]),
        })
    }

    fn check_own_fields(&self, checker: &mut Checker) {
        check_key(checker, "key", &self.key);
    }
}
