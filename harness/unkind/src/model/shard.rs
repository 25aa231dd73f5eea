//! The identity of one shard of a suite.

use std::{collections::BTreeSet, str::FromStr};

use serde::{Deserialize, Serialize};

/// One shard of a suite, written `I/N`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shard {
    /// The 1-based index of the shard.
    pub index: usize,
    /// The number of shards.
    pub total: usize,
    /// A digest of the assignment of runs to shards, which all shards of a suite share.
    pub split: String,
    /// The Kubernetes versions that the runs of all shards request.
    #[serde(default)]
    pub kubernetes: BTreeSet<String>,
    /// The value of `--node-image`.
    #[serde(default)]
    pub node_image: Option<String>,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').and_then(|(index, total)| index.parse().ok().zip(total.parse().ok())) {
            Some((index, total)) if (1..=total).contains(&index) && total <= 1000 => {
                Ok(Self { index, total, ..Self::default() })
            }
            _ => Err("write it as I/N, with I from 1 to N and N up to 1000".into()),
        }
    }
}
