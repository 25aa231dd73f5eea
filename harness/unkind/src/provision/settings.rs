//! The options of a request for a cluster.

use crate::{
    cluster::{Egress, Topology},
    image::Version,
    model::{Error, Result},
};

/// How clusters are made, for every scenario.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The Kubernetes version, for scenarios that name none.
    pub kubernetes: Option<Version>,
    /// A node image to use in place of the default.
    pub node_image: Option<String>,
    /// Never contact an image registry.
    pub offline: bool,
    /// Create every cluster with kind, and use no snapshot.
    pub cold: bool,
    /// Leave clusters running at the end.
    pub keep: bool,
}

impl Settings {
    /// From `UNKIND_KUBERNETES`, `UNKIND_NODE_IMAGE`, `UNKIND_OFFLINE`, `UNKIND_COLD` and `UNKIND_KEEP`.
    pub fn from_environment() -> Result<Self> {
        let read_text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let read_flag = |name| {
            read_text(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
        };
        let version = read_text("UNKIND_KUBERNETES").map(|version| version.parse()).transpose();
        Ok(Self {
            kubernetes: version.map_err(|error: String| Error::invalid(error).add_context("UNKIND_KUBERNETES"))?,
            node_image: read_text("UNKIND_NODE_IMAGE"),
            offline: read_flag("UNKIND_OFFLINE"),
            cold: read_flag("UNKIND_COLD"),
            keep: read_flag("UNKIND_KEEP"),
        })
    }
}

/// A request for a cluster.
#[derive(Clone, Debug)]
pub struct Order {
    /// Its nodes and networking.
    pub topology: Topology,
    /// Whether it has egress.
    pub egress: Egress,
    /// How it is provisioned.
    pub settings: Settings,
}
