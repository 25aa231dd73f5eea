//! Thaws the cgroups of a node that cannot be killed.
//!
//! On cgroup v1, runc freezes a pod's container for a moment while it starts it. A node that is killed just then keeps a
//! frozen process, which cannot exit, and so the node cannot either.

use bollard::errors::Error as EngineError;

use super::{ContainerSpec, Engine, timeout::convert_error};
use crate::model::Result;

impl Engine {
    /// Awaits a `request` that terminates the container, and thaws the container if it does not exit.
    pub(super) async fn terminate_container(
        &self,
        verb: &str,
        container: &str,
        timeout: std::time::Duration,
        request: impl Future<Output = Result<(), EngineError>>,
    ) -> Result<()> {
        let call = format!("{verb} {container}");
        let response = self.try_call(&call, timeout, request).await?;
        self.thaw_if_stuck(container, response).await.map_err(|error| convert_error(call, error))
    }

    /// Returns the `response` to a kill or a removal, unless the container did not exit. Then it thaws its cgroups.
    pub(super) async fn thaw_if_stuck(
        &self,
        container: &str,
        response: Result<(), EngineError>,
    ) -> Result<(), EngineError> {
        match response {
            Err(error) if error.to_string().contains("exit event") => {
                self.thaw_cgroups(container).await.map_err(|_| error)
            }
            other => other,
        }
    }

    /// The node cannot run commands, so this uses another container. That has the node's labels, and is removed with it.
    async fn thaw_cgroups(&self, container: &str) -> Result<()> {
        let inspection = self.inspect_container(container).await?;
        let mut labels = inspection.config.and_then(|config| config.labels).unwrap_or_default();
        labels.retain(|label, _| !label.starts_with("io.x-k8s.kind"));
        let (image_id, container_id) = (inspection.image.unwrap_or_default(), inspection.id.unwrap_or_default());
        let command = ["bash", "-c", include_str!("scripts/thaw-cgroups.bash"), "bash", &container_id];
        let mut spec = ContainerSpec::for_command(&image_id, labels, &command);
        spec.get_host_config().binds = Some(vec!["/sys/fs/cgroup/freezer:/freezer".into()]);
        let name = format!("unkind-thaw-{:08x}", fastrand::u32(..));
        self.create_container(&name, spec).await?;
        self.run_container(&name).await
    }
}
