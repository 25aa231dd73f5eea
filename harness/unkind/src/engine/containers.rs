//! Creates, inspects and controls containers, and copies files in and out of them.

use std::time::Duration;

use bollard::{
    errors::Error as EngineError,
    models::{ContainerConfig, ContainerInspectResponse, ContainerUpdateBody},
    query_parameters::{
        CommitContainerOptions, CreateContainerOptions, DownloadFromContainerOptions, RemoveContainerOptions,
        StopContainerOptions, UploadToContainerOptions,
    },
};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};

use super::{ContainerSpec, ContainerState, Engine, ImageConfig, timeout::convert_error};
use crate::model::{Error, ErrorContext, Result};

impl Engine {
    /// Returns the paths in `container` at which the host's files are mounted.
    pub(crate) async fn list_bind_targets(&self, container: &str) -> Result<Vec<String>> {
        let mounts = self.inspect_container(container).await?.mounts.unwrap_or_default().into_iter();
        Ok(mounts.filter(|mount| mount.typ.as_deref() == Some("bind")).filter_map(|mount| mount.destination).collect())
    }

    pub(crate) async fn create_container(&self, name: &str, spec: ContainerSpec) -> Result<()> {
        self.request_creation(name, spec).await?.map_err(|error| convert_error(format!("create {name}"), error))
    }

    /// The outer error is a timeout.
    pub(super) async fn request_creation(&self, name: &str, spec: ContainerSpec) -> Result<Result<(), EngineError>> {
        let options = CreateContainerOptions { name: Some(name.into()), ..Default::default() };
        let docker = self.docker.clone();
        let creation = async move { docker.create_container(Some(options), spec.0).await.map(drop) };
        self.complete_creation(&format!("create {name}"), creation).await
    }

    pub(super) async fn inspect_container(&self, container: &str) -> Result<ContainerInspectResponse> {
        self.call(&format!("inspect {container}"), self.docker.inspect_container(container, None)).await
    }

    pub(crate) async fn get_container_state(&self, container: &str) -> Result<ContainerState> {
        Ok(ContainerState::from_status(self.inspect_container(container).await?.state.and_then(|state| state.status)))
    }

    /// Returns a failure unless the container is running: the scenario may have stopped or paused it.
    pub(crate) async fn require_running(&self, container: &str) -> Result<()> {
        self.get_container_state(container).await?.require_one_of(&[ContainerState::Running])
    }

    /// Returns `None` for a container that is not running.
    pub(crate) async fn find_mac_address(&self, container: &str) -> Result<Option<String>> {
        let networks = self.inspect_container(container).await?.network_settings.and_then(|settings| settings.networks);
        Ok(networks
            .into_iter()
            .flatten()
            .find_map(|(_, endpoint)| endpoint.mac_address.filter(|address| !address.is_empty())))
    }

    /// Sets the container's CFS quota, which is -1 for none, and its period, both in microseconds.
    pub(crate) async fn set_cpu_quota(&self, container: &str, quota: i64, period: i64) -> Result<()> {
        let update = ContainerUpdateBody { cpu_period: Some(period), cpu_quota: Some(quota), ..Default::default() };
        self.update_container(container, update).await
    }

    /// Returns when the engine stops responding, which must not be mistaken for a slow command in the container.
    pub(crate) async fn wait_until_unresponsive(&self, container: &str) -> Error {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            if let Err(error) = self.inspect_container(container).await {
                return error;
            }
        }
    }

    pub(crate) async fn start_container(&self, container: &str) -> Result<()> {
        self.call(&format!("start {container}"), self.docker.start_container(container, None)).await.map(drop)
    }

    pub(crate) async fn stop_container(&self, container: &str, grace_period: Duration) -> Result<()> {
        let options = StopContainerOptions { t: Some(grace_period.as_secs() as i32), signal: None };
        let request = async { self.docker.stop_container(container, Some(options)).await.map(drop) };
        self.terminate_container("stop", container, self.request_timeout + grace_period, request).await
    }

    pub(crate) async fn kill_container(&self, container: &str) -> Result<()> {
        let request = self.docker.kill_container(container, None);
        self.terminate_container("kill", container, self.request_timeout, request).await
    }

    /// Removes the container with its anonymous volumes, also if it is running.
    pub(crate) async fn remove_container(&self, container: &str) -> Result<()> {
        let request = self.request_removal(container);
        self.terminate_container("rm", container, self.request_timeout, request).await
    }

    pub(super) async fn request_removal(&self, container: &str) -> Result<(), EngineError> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        self.docker.remove_container(container, Some(options)).await
    }

    pub(crate) async fn pause_container(&self, container: &str) -> Result<()> {
        self.call(&format!("pause {container}"), self.docker.pause_container(container)).await
    }

    pub(crate) async fn unpause_container(&self, container: &str) -> Result<()> {
        self.call(&format!("unpause {container}"), self.docker.unpause_container(container)).await
    }

    pub(crate) async fn set_cpu_shares(&self, container: &str, cpu_shares: i64) -> Result<()> {
        let update = ContainerUpdateBody { cpu_shares: Some(cpu_shares), ..Default::default() };
        self.update_container(container, update).await
    }

    async fn update_container(&self, container: &str, update: ContainerUpdateBody) -> Result<()> {
        self.call(&format!("update {container}"), self.docker.update_container(container, update)).await.map(drop)
    }

    /// The paths in which the container differs from its image.
    pub(crate) async fn list_changed_paths(&self, container: &str) -> Result<Vec<String>> {
        let changes = self.call(&format!("diff {container}"), self.docker.container_changes(container)).await?;
        Ok(changes.into_iter().flatten().map(|change| change.path).collect())
    }

    /// Saves the container as the image `REPOSITORY:TAG`.
    pub(crate) async fn commit_container(&self, container: &str, image: &str, config: ImageConfig) -> Result<()> {
        let config = ContainerConfig {
            entrypoint: Some(config.entrypoint),
            labels: Some(config.labels),
            stop_signal: Some(config.stop_signal.into()),
            ..Default::default()
        };
        let (repo, tag) = image.rsplit_once(':').map(|(repo, tag)| (repo.into(), tag.into())).unzip();
        let options = CommitContainerOptions { container: Some(container.into()), repo, tag, ..Default::default() };
        let request = self.docker.commit_container(options, config);
        self.call_with_timeout(&format!("commit {container}"), self.get_bulk_timeout(), request).await.map(drop)
    }

    /// Copies files, by absolute path, into a container that may not have started yet.
    pub(crate) async fn upload_files(&self, container: &str, files: &[(&str, &[u8])]) -> Result<()> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, path.trim_prefix('/'), *content).or_inconclusive("archiving files")?;
        }
        let body = bollard::body_full(archive.into_inner().or_inconclusive("archiving files")?.into());
        let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        self.call(&format!("cp to {container}"), self.docker.upload_to_container(container, Some(options), body)).await
    }

    /// Streams a tar archive of `path` in a container, running or not.
    pub(crate) fn download_archive(&self, container: &str, path: &str) -> impl Stream<Item = Result<Bytes>> + use<> {
        let options = DownloadFromContainerOptions { path: path.into() };
        self.call_streaming(
            format!("cp {container}:{path}"),
            self.docker.download_from_container(container, Some(options)),
        )
    }

    /// Reads one file of a container, running or not.
    pub(crate) async fn download(&self, container: &str, path: &str) -> Result<Vec<u8>> {
        let archive: Vec<u8> = self.download_archive(container, path).map_ok(Vec::from).try_concat().await?;
        let mut content = Vec::new();
        let mut unpack = || {
            let mut archive = tar::Archive::new(archive.as_slice());
            let mut file = archive.entries()?.next().ok_or(std::io::ErrorKind::NotFound)??;
            std::io::copy(&mut file, &mut content)
        };
        unpack().or_inconclusive(format_args!("reading {path} from {container}"))?;
        Ok(content)
    }
}
