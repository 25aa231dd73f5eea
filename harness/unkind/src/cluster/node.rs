//! Runs scripts on a node through the container engine, which works while the API is down.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures::Stream;

use super::DEFAULT_DNS_DOMAIN;
use super::{Member, Role, Topology};
use crate::{
    engine::{ContainerState, Engine, Shells, run_with_timeout},
    image::Release,
    model::{Error, Result},
};

pub(crate) const DELETE_NFTABLES_TABLE: &str = include_str!("scripts/delete-nftables-table.bash");

/// One node of a cluster.
#[derive(Clone)]
pub struct Node {
    pub(crate) member: Member,
    pub(crate) container: String,
    pub(crate) address: String,
    /// The port of its apiserver on the host's loopback interface.
    pub(crate) api_port: Option<u16>,
    pub(crate) engine: Engine,
    pub(crate) shells: Arc<Shells>,
    /// The tasks that kill the processes of cancelled commands.
    pub(crate) termination_tasks: tokio_util::task::TaskTracker,
}

impl Node {
    /// Builds a node whose apiserver port is not known yet.
    pub(crate) fn new(engine: &Engine, cluster_name: &str, topology: &Topology, member: &Member) -> Self {
        Self {
            member: member.clone(),
            container: format!("{cluster_name}-{}", member.name),
            address: topology.get_address(member),
            api_port: None,
            engine: engine.clone(),
            shells: Arc::default(),
            termination_tasks: Default::default(),
        }
    }

    /// The short name, such as `worker2`.
    pub fn name(&self) -> &str {
        &self.member.name
    }

    /// The name of its Node object, which is its host name too.
    pub fn object_name(&self) -> String {
        self.member.hostname()
    }

    /// The node's `InternalIP` address.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The node's role.
    pub fn role(&self) -> Role {
        self.member.role
    }

    pub(crate) fn authority(&self, port: u16) -> String {
        authority(&self.address, port)
    }

    /// Runs a bash script as root, with `$1` and onwards set, and returns its standard output. A non-zero exit is a
    /// failure, with standard error as its message. It times out after five engine timeouts, by default 5 minutes.
    pub async fn script(&self, script: &str, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(self.run_script_bytes(script, arguments).await?))
    }

    pub(crate) async fn run_script_bytes(&self, script: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        self.shells
            .run(&self.engine, &self.container, script, arguments)
            .await
            .map_err(|error| self.add_error_context(error))
    }

    /// As [`Node::script`], for one program with its arguments.
    pub(crate) async fn run_program(&self, command: &[&str]) -> Result<String> {
        // A timeout names a script by its first comment.
        self.script(&format!("# {}\n{}", command[0], include_str!("scripts/run-program.bash")), command).await
    }

    /// Deletes the `inet` table `table_name`, if it exists.
    pub(crate) async fn delete_nftables_table(&self, table_name: &str) -> Result<()> {
        self.script(DELETE_NFTABLES_TABLE, &[table_name]).await.map(drop)
    }

    pub(crate) async fn get_state(&self) -> Result<ContainerState> {
        self.engine.get_container_state(&self.container).await.map_err(|error| self.add_error_context(error))
    }

    /// Returns a failure unless the node's container is in one of `expected_states`.
    pub(crate) async fn require_state(&self, expected_states: &[ContainerState]) -> Result<()> {
        self.get_state().await?.require_one_of(expected_states).map_err(|error| self.add_error_context(error))
    }

    /// Runs `command` with `input` as its standard input. A non-zero exit code is a failure.
    pub(crate) async fn run_with_input(
        &self,
        command: &[&str],
        input: impl Stream<Item = Result<Bytes>>,
    ) -> Result<()> {
        let session = self
            .engine
            .start_command(&self.container, command, &[])
            .await
            .map_err(|error| self.add_error_context(error))?;
        let (call, timeout) = (format!("`{}` on node {self}", command[0]), 3 * self.engine.get_bulk_timeout());
        let output = run_with_timeout(call, timeout, self.engine.finish_command(session, input)).await??;
        crate::require!(output.code == 0, "node {self}: {}", output.summary());
        Ok(())
    }

    /// Returns the host's IPv4 address on the cluster's network.
    pub(crate) async fn read_gateway_address(&self) -> Result<String> {
        let route = self.run_program(&["ip", "-4", "route", "show", "default"]).await?;
        Ok(route.split(' ').nth(2).unwrap_or_default().into())
    }

    /// The node's clock, in seconds since 1970. It is the host's unless the engine runs in a virtual machine.
    pub(crate) async fn read_clock(&self) -> Result<f64> {
        Ok(self.script(include_str!("scripts/read-clock.bash"), &[]).await?.trim().parse().unwrap_or_default())
    }

    /// Returns the cluster's DNS domain, from the kubelet's configuration.
    pub(crate) async fn read_dns_domain(&self) -> Result<String> {
        const PATH: &str = "/var/lib/kubelet/config.yaml";
        let config = crate::host::yaml::document(&self.read(PATH).await?, PATH)?;
        Ok(config["clusterDomain"].as_str().unwrap_or(DEFAULT_DNS_DOMAIN).into())
    }

    /// Loads the images of `release`, which was opened with them.
    pub(crate) async fn import_release_images(&self, release: &Release<'_>) -> Result<()> {
        let command = ["bash", "-ec", include_str!("scripts/import-release-images.bash")];
        self.run_with_input(&command, release.download_archive(Release::IMAGES)).await
    }

    pub(crate) async fn read_cpu_seconds(&self) -> Option<f64> {
        let output = self.script(include_str!("scripts/read-cpu-nanoseconds.bash"), &[]).await.ok()?;
        Some(output.trim().parse::<f64>().ok()? / 1e9)
    }

    pub(crate) fn add_error_context(&self, error: Error) -> Error {
        error.add_context(format_args!("node {self}"))
    }
}

/// Formats `ADDRESS:PORT` as the authority of a URL.
pub(crate) fn authority(address: &str, port: u16) -> String {
    if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
