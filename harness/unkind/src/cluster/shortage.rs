//! Detects that the host, and not the scenario, has broken a node.

use std::time::Duration;

use super::Node;
use crate::{
    engine::ContainerState,
    model::{Error, Result},
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_secs(15);

/// A resource of the host, which no step exhausts.
#[derive(Clone, Copy)]
enum HostResource {
    InotifyInstances,
    DiskSpace,
}

impl HostResource {
    fn build_exhaustion_error(self) -> Error {
        let name = match self {
            Self::InotifyInstances => "inotify instances",
            Self::DiskSpace => "disk space",
        };
        Error::inconclusive(format!("this machine has no {name} left"))
            .with_hint("`unkind doctor` says how to give it more; fewer --jobs need less")
    }
}

impl Node {
    /// Returns an inconclusive error if this node, which no step has stopped, has exited or exhausted a host resource.
    pub(crate) async fn check_host_resources(&self) -> Result<()> {
        if matches!(self.get_state().await?, ContainerState::Running | ContainerState::Paused) {
            return self.require_no_exhausted_resource().await;
        }
        // systemd logs this, and exits, if it cannot create an inotify instance.
        if self.engine.logs(&self.container).await?.summary().contains("Too many open files") {
            return Err(HostResource::InotifyInstances.build_exhaustion_error());
        }
        Err(Error::inconclusive(format!("node {self} stopped, and no step did that"))
            .with_hint("`unkind doctor` checks this machine's memory and limits"))
    }

    /// Also succeeds if the node does not respond.
    async fn require_no_exhausted_resource(&self) -> Result<()> {
        let script = self.script(include_str!("scripts/find-exhausted-resource.bash"), &[]);
        let Ok(Ok(output)) = tokio::time::timeout(CHECK_TIMEOUT, script).await else { return Ok(()) };
        match output.as_str() {
            "inotify" => Err(HostResource::InotifyInstances.build_exhaustion_error()),
            "disk" => Err(HostResource::DiskSpace.build_exhaustion_error()),
            _ => Ok(()),
        }
    }
}

/// Cancels `startup` when a host resource is exhausted. `containers_exist` is false while kind is creating `nodes`.
pub(crate) async fn run_with_resource_check<T>(
    nodes: &[Node],
    containers_exist: bool,
    startup: impl Future<Output = Result<T>>,
) -> Result<T> {
    let monitor = async {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            for node in nodes {
                if containers_exist {
                    node.check_host_resources().await?
                } else {
                    node.require_no_exhausted_resource().await?
                }
            }
        }
    };
    tokio::select! {
        result = startup => result,
        result = monitor => result,
    }
}
