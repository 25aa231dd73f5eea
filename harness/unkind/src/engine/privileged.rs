//! Detects an engine that rejects `--privileged`.

use std::collections::HashMap;

use bollard::errors::Error as EngineError;

use super::{ContainerSpec, Engine, timeout::convert_error};
use crate::model::Result;

/// The engine has no error code for this. A sandbox's runtime reports `EPERM` or `EACCES`, or names a capability, and
/// an engine with user namespaces or a policy names the option.
const REJECTION_PHRASES: [&str; 5] = ["not permitted", "permission denied", "apply caps", "capabilit", "privileged"];
/// The status with which an authorization plugin denies a request.
const FORBIDDEN_STATUS: u16 = 403;

fn has_rejection_phrase(message: &str) -> bool {
    let message = message.to_lowercase();
    REJECTION_PHRASES.iter().any(|phrase| message.contains(phrase))
}

impl Engine {
    /// Runs a privileged container of `image`, and returns the engine's reason if it rejects that. Any other failure of
    /// the container is an error.
    pub(crate) async fn find_privileged_rejection(
        &self,
        container: &str,
        image: &str,
        labels: HashMap<String, String>,
    ) -> Result<Option<String>> {
        let mut spec = ContainerSpec::for_command(image, labels, &["true"]);
        spec.get_host_config().privileged = Some(true);
        let rejection = self.run_trial_container(container, spec).await?;
        // It does not exist if its creation was rejected. Otherwise it is removed with its group at the latest.
        let _ = self.remove_container(container).await;
        Ok(rejection)
    }

    async fn run_trial_container(&self, container: &str, spec: ContainerSpec) -> Result<Option<String>> {
        let call = format!("run {container}");
        let mut response = self.request_creation(container, spec).await?;
        if response.is_ok() {
            let start = self.docker.start_container(container, None);
            response = self.try_call(&call, self.request_timeout, start).await?.map(drop);
        }
        match response {
            Err(EngineError::DockerResponseServerError { status_code, message, .. })
                if status_code == FORBIDDEN_STATUS || has_rejection_phrase(&message) =>
            {
                Ok(Some(message))
            }
            Err(error) => Err(convert_error(call, error)),
            Ok(()) => {
                let Err(error) = self.wait_for_success(container).await else { return Ok(None) };
                // The runtime reports an error of its last stage as the container's output.
                let output = self.logs(container).await?.summary();
                if has_rejection_phrase(&output) { Ok(Some(output)) } else { Err(error) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_permission_errors_count_as_rejections() {
        assert!(has_rejection_phrase("runc create failed: unable to apply caps: operation not permitted: unknown"));
        assert!(has_rejection_phrase("Privileged mode is incompatible with user namespaces"));
        assert!(!has_rejection_phrase("mkdir /var/lib/docker/overlay2/a: no space left on device"));
        assert!(!has_rejection_phrase("No such image: sha256:00"));
    }
}
