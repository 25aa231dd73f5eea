//! The engine's networks.

use std::collections::HashMap;

use bollard::models::{NetworkCreateRequest, NetworkInspect};

use super::{Engine, timeout::convert_error};
use crate::model::Result;

impl Engine {
    async fn inspect_network(&self, name: &str) -> Result<Option<NetworkInspect>> {
        self.call_unless_status(&format!("network inspect {name}"), &[404], self.docker.inspect_network(name, None))
            .await
    }

    /// Creates a bridge network with the MTU of the default bridge, and returns the subnets that the engine chose.
    pub(crate) async fn create_network(&self, name: &str, labels: HashMap<String, String>) -> Result<Vec<String>> {
        let bridge_options = self.inspect_network("bridge").await?.and_then(|bridge| bridge.options);
        let mtu = bridge_options.into_iter().flatten().filter(|(option, _)| option.ends_with(".mtu")).collect();
        let request =
            NetworkCreateRequest { name: name.into(), labels: Some(labels), options: Some(mtu), ..Default::default() };
        let (docker, call) = (self.docker.clone(), format!("network create {name}"));
        self.complete_creation(&call, async move { docker.create_network(request).await }).await?.map_err(|error| {
            convert_error(call, error).with_hint(
                "if the engine has no subnet left, run `unkind clean` and `docker network prune`, lower --jobs, \
                 or widen its default-address-pools",
            )
        })?;
        let ranges = self.inspect_network(name).await?.and_then(|network| network.ipam?.config);
        Ok(ranges.into_iter().flatten().filter_map(|range| range.subnet).collect())
    }
}
