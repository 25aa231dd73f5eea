//! The `rollback` step.

use async_trait::async_trait;

use super::{
    InstalledRelease, Method,
    helm_commands::run_helm,
    install::run_command,
    manifests::apply_release,
    state::{DEFAULT_TIMEOUT, check_release_name},
};
use crate::{
    model::{Error, Result, ScenarioDuration, fields},
    scenario::{Action, Checker, Context},
};

fields! {
    /// Restores the previous revision of a release. It does not wait for readiness.
    Rollback {} optional {
        /// The release. By default, the only one.
        name: String,
        /// The timeout of the release's command, or of each of Helm's waits. By default, 5m.
        timeout: ScenarioDuration,
    }
}

impl InstalledRelease {
    pub(crate) fn get_previous(&self) -> Result<&Self> {
        let name = &self.info.name;
        self.previous.as_deref().ok_or_else(|| {
            Error::invalid(format!("release {name} has no previous revision"))
                .with_hint("upgrade it with a second `install`")
        })
    }
}

#[async_trait]
impl Action for Rollback {
    async fn run(&self, context: &Context) -> Result<()> {
        let current = InstalledRelease::find(context, self.name.as_deref())?;
        let (mut restored, timeout) = (current.get_previous()?.clone(), self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        match restored.method.clone() {
            Method::Apply => {
                restored.manifests =
                    apply_release(context, restored.manifests, &restored.namespace, Some(&current)).await?;
            }
            Method::Helm { revision } => {
                let helm = restored.create_helm(context).await?;
                let mut command = helm.build_command(&["rollback"]);
                command.arg(revision.to_string());
                run_helm(context, &helm, "rollback", command, timeout).await?;
                restored.read_from_helm(context, &helm).await?;
            }
            Method::Command { command, directory, .. } => run_command(context, &command, &directory, timeout).await?,
        }
        restored.store(context);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        check_release_name(checker, self.name.as_deref());
    }
}
