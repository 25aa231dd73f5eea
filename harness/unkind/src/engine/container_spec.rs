//! The settings of a container that is yet to be created.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, EndpointSettings, HostConfig, Mount, MountType, MountVolumeOptions, NetworkingConfig,
};
use serde::{Deserialize, Serialize};

use super::Engine;
use crate::model::{ErrorContext, Result};

/// Snapshots store this type, so a change to its serialized form needs a new `FORMAT` in `provision/cache.rs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ContainerSpec(pub(super) ContainerCreateBody);

impl ContainerSpec {
    pub(crate) fn new(image: &str, labels: HashMap<String, String>) -> Self {
        Self(ContainerCreateBody { image: Some(image.into()), labels: Some(labels), ..Default::default() })
    }

    /// Builds the spec of a container that runs `command`, without a network, in place of the image's entrypoint.
    pub(crate) fn for_command(image: &str, labels: HashMap<String, String>, command: &[&str]) -> Self {
        let mut spec = Self::new(image, labels);
        spec.0.entrypoint = Some(command.iter().map(|&argument| argument.into()).collect());
        spec.get_host_config().network_mode = Some("none".into());
        spec
    }

    pub(super) fn get_host_config(&mut self) -> &mut HostConfig {
        self.0.host_config.get_or_insert_default()
    }

    /// Adds `labels`, and overwrites those with the same keys.
    pub(crate) fn with_labels(mut self, labels: impl IntoIterator<Item = (String, String)>) -> Self {
        self.0.labels.get_or_insert_default().extend(labels);
        self
    }

    pub(crate) fn with_hostname(mut self, hostname: String) -> Self {
        self.0.hostname = Some(hostname);
        self
    }

    pub(crate) fn with_cpu_shares(mut self, cpu_shares: i64) -> Self {
        self.get_host_config().cpu_shares = Some(cpu_shares);
        self
    }

    /// Attaches the container to `network_name` only, on which `alias` resolves to it.
    pub(crate) fn with_network(mut self, network_name: &str, alias: String) -> Self {
        let endpoint = EndpointSettings { aliases: Some(vec![alias]), ..Default::default() };
        let endpoints_config = Some(HashMap::from([(network_name.into(), endpoint)]));
        self.0.networking_config = Some(NetworkingConfig { endpoints_config });
        self.get_host_config().network_mode = Some(network_name.into());
        self
    }

    /// Allows the `mount` system call.
    pub(crate) fn with_mount_privileges(mut self) -> Self {
        let host_config = self.get_host_config();
        host_config.cap_add = Some(vec!["SYS_ADMIN".into()]);
        host_config.security_opt = Some(vec!["apparmor=unconfined".into(), "seccomp=unconfined".into()]);
        self
    }

    /// Declares `path` a volume, as a Dockerfile's `VOLUME` does.
    pub(crate) fn with_declared_volume(mut self, path: &str) -> Self {
        self.0.volumes.get_or_insert_default().push(path.into());
        self
    }

    /// Mounts an anonymous volume at `path`, or else the volume `volume_name` without copying the image's files to it.
    pub(crate) fn with_volume_mount(mut self, volume_name: Option<&str>, path: &str) -> Self {
        self.get_host_config().mounts.get_or_insert_default().push(Mount {
            typ: Some(MountType::VOLUME),
            source: volume_name.map(String::from),
            target: Some(path.into()),
            volume_options: volume_name.map(|_| MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
            ..Default::default()
        });
        self
    }

    pub(crate) fn without_ports(mut self) -> Self {
        self.0.exposed_ports = None;
        self.get_host_config().port_bindings = None;
        self
    }

    /// Replaces each host port that is not in `fixed_ports` with a result of `allocate_port`.
    pub(crate) fn reassign_host_ports(
        mut self,
        fixed_ports: &[String],
        mut allocate_port: impl FnMut() -> Result<u16>,
    ) -> Result<Self> {
        for binding in self.get_host_config().port_bindings.iter_mut().flat_map(HashMap::values_mut).flatten().flatten()
        {
            if binding.host_port.as_ref().is_none_or(|port| !fixed_ports.contains(port)) {
                binding.host_port = Some(allocate_port()?.to_string());
            }
        }
        Ok(self)
    }

    /// Returns the host port at which the container's `PORT/PROTOCOL` is published.
    pub(crate) fn find_host_port(&self, container_port: &str) -> Option<u16> {
        let bindings = self.0.host_config.as_ref()?.port_bindings.as_ref()?.get(container_port)?;
        bindings.iter().flatten().find_map(|binding| binding.host_port.as_ref()?.parse().ok())
    }
}

impl Engine {
    /// Returns the spec that would create `container` again.
    pub(crate) async fn read_container_spec(&self, container: &str) -> Result<ContainerSpec> {
        let inspection = self.inspect_container(container).await?;
        let body = serde_json::to_value(inspection.config).and_then(serde_json::from_value);
        let body: ContainerCreateBody = body.or_inconclusive(format_args!("reading the settings of {container}"))?;
        Ok(ContainerSpec(ContainerCreateBody { image: inspection.image, host_config: inspection.host_config, ..body }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_host_ports_that_are_not_fixed_are_reassigned() {
        let bindings = json!({"6443/tcp": [{"HostPort": "40000"}], "80/tcp": [{"HostPort": "8080"}]});
        let spec: ContainerSpec = serde_json::from_value(json!({"HostConfig": {"PortBindings": bindings}})).unwrap();
        let spec = spec.reassign_host_ports(&["8080".into()], || Ok(12345)).unwrap();
        assert_eq!(
            ["6443/tcp", "80/tcp", "443/tcp"].map(|port| spec.find_host_port(port)),
            [Some(12345), Some(8080), None]
        );
        assert_eq!(spec.without_ports().find_host_port("80/tcp"), None);
    }
}
