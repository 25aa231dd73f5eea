//! Starts the containers of fixtures and services, with testcontainers.

use std::{
    collections::{BTreeMap, HashMap},
    mem::ManuallyDrop,
};

use testcontainers::{
    ContainerRequest, GenericImage, ImageExt,
    core::{NetworkAttachment, client::docker_client_instance},
    runners::AsyncRunner,
};

use super::Engine;
use crate::model::{Error, ErrorContext, Result, get_root_cause};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";

pub(crate) struct FixtureSpec {
    /// The ID of an image that the engine has, so that nothing is pulled.
    pub image_id: String,
    /// Replaces the image's entrypoint and arguments, unless it is empty.
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub network: FixtureNetwork,
}

pub(crate) enum FixtureNetwork {
    /// A network namespace of its own, which the container may configure.
    Attached { network_name: String, alias: String, resolves_external_names: bool },
    /// The network namespace of another container.
    Shared { container_id: String },
}

impl FixtureSpec {
    fn into_request(self) -> ContainerRequest<GenericImage> {
        let mut image = GenericImage::new("sha256", self.image_id.trim_prefix("sha256:"));
        let mut command = self.command.into_iter();
        if let Some(entrypoint) = command.next() {
            image = image.with_entrypoint(&entrypoint);
        }
        let request = self
            .environment
            .into_iter()
            .fold(image.with_cmd(command), |request, (name, value)| request.with_env_var(name, value));
        match self.network {
            FixtureNetwork::Attached { network_name, alias, resolves_external_names } => request
                .with_network(NetworkAttachment::new(network_name).with_alias(alias))
                .with_cap_add("NET_ADMIN")
                .with_host_config_modifier(move |host_config| {
                    host_config.publish_all_ports = Some(false);
                    host_config.readonly_paths = Some(Vec::new());
                    host_config.dns = (!resolves_external_names).then(|| vec!["127.0.0.1".into()]);
                }),
            FixtureNetwork::Shared { container_id } => request.with_host_config_modifier(move |host_config| {
                host_config.network_mode = Some(format!("container:{container_id}"));
                host_config.publish_all_ports = Some(false);
                host_config.port_bindings = None;
            }),
        }
    }
}

impl Engine {
    /// Starts a container, and returns its ID. The caller removes it.
    pub(crate) async fn start_fixture(&self, spec: FixtureSpec, labels: HashMap<String, String>) -> Result<String> {
        self.testcontainers_check.get_or_try_init(|| self.require_same_engine()).await?;
        let request = spec.into_request().with_labels(labels);
        // testcontainers would remove the container in a destructor, outside the engine's timeouts.
        let start = async move { request.start().await.map(|container| ManuallyDrop::new(container).id().to_owned()) };
        self.complete_creation("run", start).await?.or_inconclusive("starting a container")
    }

    /// testcontainers ignores Docker contexts, and has no API to set its socket.
    async fn require_same_engine(&self) -> Result<()> {
        let expected_id = self.call("info", self.docker.info()).await?.id.unwrap_or_default();
        let read_actual_id = async {
            let docker = docker_client_instance().await.map_err(|error| get_root_cause(&error))?;
            docker.info().await.map(|info| info.id.unwrap_or_default()).map_err(|error| get_root_cause(&error))
        };
        let mismatch = match self.try_call("info", self.request_timeout, read_actual_id).await? {
            Ok(actual_id) if actual_id == expected_id => return Ok(()),
            Ok(actual_id) => format!("connects to engine {actual_id}, but the cluster is on engine {expected_id}"),
            Err(cause) => format!("cannot connect to the cluster's engine: {cause}"),
        };
        let host = bollard::context::resolve_host(DEFAULT_HOST).or_inconclusive("reading the Docker context")?;
        Err(Error::inconclusive(format!("testcontainers, which starts fixtures and services, {mismatch}"))
            .with_hint(format!("set DOCKER_HOST={host}, because testcontainers ignores Docker contexts")))
    }
}
