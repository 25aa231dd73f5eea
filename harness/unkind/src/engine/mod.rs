//! The container engine, reached through the Docker API. Every call has a timeout.
//!
//! No type of bollard or testcontainers is visible outside this module.

mod container_spec;
mod container_state;
mod containers;
mod exec;
mod fixtures;
mod images;
mod info;
mod networks;
mod privileged;
mod resource_group;
mod shell;
mod thaw;
mod timeout;
mod volumes;

use std::{sync::Arc, time::Duration};

use bollard::Docker;
use tokio::sync::{OnceCell, RwLock};

pub(crate) use container_spec::ContainerSpec;
pub(crate) use container_state::ContainerState;
pub(crate) use fixtures::{FixtureNetwork, FixtureSpec};
pub(crate) use images::{ImageConfig, ImageInfo, ImageLookup};
pub(crate) use info::EngineInfo;
pub(crate) use resource_group::{OWNER_LABEL, RESOURCE_LABEL, ResourceGroup};
pub(crate) use shell::Shells;
pub(crate) use timeout::run_with_timeout;

use crate::{
    host::run_blocking,
    model::{Error, Result, get_root_cause},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a removal waits for creations in flight. A drop blocks a single-threaded runtime, whose requests then never finish.
const PENDING_CREATION_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection to the container engine.
#[derive(Clone, Debug)]
pub struct Engine {
    docker: Docker,
    request_timeout: Duration,
    /// Held for reading by each request that creates a resource.
    creation_lock: Arc<RwLock<()>>,
    /// Set once testcontainers is known to connect to this engine.
    testcontainers_check: Arc<OnceCell<()>>,
}

impl Engine {
    fn new(docker: Docker, request_timeout: Duration) -> Self {
        Self { docker, request_timeout, creation_lock: Arc::default(), testcontainers_check: Arc::default() }
    }

    /// Connects as the `docker` command would: by `DOCKER_HOST`, the current context or the default socket.
    pub async fn connect() -> Result<Self> {
        let request_timeout = timeout::read_request_timeout()?;
        let connect = async { Docker::connect_with_defaults()?.negotiate_version().await };
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, connect).await {
            Ok(Ok(docker)) => {
                // bollard's own timeout covers only the response headers, and does not name the call.
                let docker = docker.with_timeout(Duration::from_secs(u32::MAX.into()));
                return Ok(Self::new(docker, request_timeout));
            }
            Ok(Err(error)) => get_root_cause(&error),
            Err(_) => format!("no response to `version` within {}", crate::model::ScenarioDuration(CONNECT_TIMEOUT)),
        };
        let location = std::env::var("DOCKER_HOST").map_or_default(|host| format!(" at {host}"));
        let hint = if cause.contains("ermission denied") {
            "join the docker group with `sudo usermod -aG docker $USER`, then log in again"
        } else {
            "install Docker and start it (`sudo systemctl start docker`), or correct DOCKER_HOST"
        };
        Err(Error::inconclusive(format!("no container engine answers{location}: {cause}")).with_hint(hint))
    }

    /// Builds an engine whose every request fails: its socket is a regular file in `directory`.
    #[cfg(test)]
    pub(crate) fn build_disconnected(directory: &std::path::Path) -> Self {
        let socket_path = directory.join("engine.sock");
        std::fs::write(&socket_path, "").unwrap();
        let docker =
            Docker::connect_with_unix(&socket_path.to_string_lossy(), 1, bollard::API_DEFAULT_VERSION).unwrap();
        Self::new(docker, CONNECT_TIMEOUT)
    }

    /// Runs `creation` to its end even if the caller is cancelled, as the engine does, so that a removal can wait for it.
    async fn complete_creation<T: Send + 'static>(
        &self,
        call: &str,
        creation: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let guard = self.creation_lock.clone().read_owned().await;
        let task = tokio::spawn(async move { (creation.await, guard).0 });
        // The engine copies the image's files into a new container's volumes.
        Ok(self.try_call(call, 2 * self.request_timeout, task).await?.expect("a request does not panic"))
    }

    async fn wait_for_pending_creations(&self) {
        drop(tokio::time::timeout(PENDING_CREATION_TIMEOUT, self.creation_lock.write()).await);
    }

    /// Runs `cleanup` from a destructor. The caller's runtime may be unwinding or blocked, so it gets its own.
    pub(crate) fn run_cleanup_blocking(&self, cleanup: impl AsyncFnOnce(&Self) -> Result<()> + Send + 'static) {
        let creation_lock = self.creation_lock.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
            runtime.block_on(async { cleanup(&Self { creation_lock, ..Self::connect().await.ok()? }).await.ok() })
        });
        // A cancelled request, such as an upload, locks its container until another task closes its connection.
        run_blocking(|| drop(thread.join()));
    }
}
