//! What etcd says about itself and its keys.

use async_trait::async_trait;

use super::Condition;
use crate::{
    cluster::{ALARMS, Component, Node},
    model::{Error, Names, Pattern, Result, fields},
    require,
    scenario::{Checker, Context},
};

fields! {
    /// etcd, asked directly. With no other field, each member must be healthy.
    EtcdState {} optional {
        /// The members to ask. By default, all.
        node: Names,
        /// How many members each knows of, including learners.
        members: i64,
        /// How many learners each knows of.
        learners: i64,
        /// Exactly the alarms that are raised, such as `[NOSPACE]` or `[]`.
        alarms: Vec<String>,
        /// The most that its database file may hold, in bytes.
        max_bytes: i64,
        /// A key that must exist, such as `/registry/secrets/default/token`.
        key: String,
        /// What the key's raw value must match.
        pattern: Pattern,
    }
}

/// The start of a stored value, which tells how it is stored and gives nothing else away.
pub(crate) fn get_storage_format(value: &[u8]) -> String {
    match String::from_utf8_lossy(value).strip_prefix("k8s:enc:") {
        Some(rest) => format!("encrypted as {}", rest.splitn(4, ':').take(3).collect::<Vec<_>>().join(":")),
        None => "not encrypted".into(),
    }
}

impl EtcdState {
    fn nodes(&self) -> Names {
        self.node.clone().unwrap_or("control-planes".into())
    }

    async fn evaluate_on_node(&self, node: &Node) -> Result<()> {
        if self.members.or(self.learners).is_some() {
            let counts = node.count_etcd_members().await?;
            for (noun, actual, expected) in
                [("members", counts.members, self.members), ("learners", counts.learners, self.learners)]
            {
                if let Some(expected) = expected.filter(|expected| *expected != actual as i64) {
                    let error = Error::failed(format!("etcd on {node} knows {actual} {noun}"));
                    return Err(error.append_input(format_args!(", expected {expected}")));
                }
            }
        }
        if let Some(expected) = &self.alarms {
            let actual = node.list_etcd_alarms().await.map_err(Error::into_unknown)?;
            let is_same = actual.iter().all(|alarm| expected.contains(alarm))
                && expected.iter().all(|alarm| actual.contains(alarm));
            if !is_same {
                let error = Error::failed(format!("etcd on {node} has the alarms {actual:?}"));
                return Err(error.append_input(format_args!(", expected {expected:?}")));
            }
        }
        if let Some(max_bytes) = self.max_bytes {
            let size = node.read_etcd_database_size().await.map_err(Error::into_unknown)?;
            require!(size <= max_bytes, "etcd's database on {node} has {size} bytes, more than {max_bytes}");
        }
        if let Some(key) = &self.key {
            let value = node.read_etcd_value(key).await?;
            if let Some(pattern) = &self.pattern {
                let format = get_storage_format(&value);
                require!(
                    pattern.is_in(&String::from_utf8_lossy(&value))?,
                    "the value of {key} on {node} does not match `pattern`; it is {format}"
                );
            }
        }
        if self.members.or(self.learners).or(self.max_bytes).is_none() && self.alarms.is_none() && self.key.is_none() {
            node.require_healthy_etcd().await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Condition for EtcdState {
    async fn holds(&self, context: &Context) -> Result<()> {
        let nodes = context.cluster().nodes(&self.nodes()).await?;
        futures::future::try_join_all(nodes.into_iter().map(|node| self.evaluate_on_node(node))).await.map(drop)
    }

    fn check(&self, checker: &mut Checker) {
        checker.component("node", &self.nodes(), Component::Etcd);
        checker.pattern("pattern", &self.pattern);
        checker.require("pattern", self.pattern.is_none() || self.key.is_some(), "`pattern` needs a `key`");
        for alarm in self.alarms.iter().flatten() {
            checker.require(
                "alarms",
                ALARMS[1..].contains(&alarm.as_str()),
                crate::model::build_unknown_name_error("alarm", alarm, &ALARMS[1..]),
            );
        }
    }
}
