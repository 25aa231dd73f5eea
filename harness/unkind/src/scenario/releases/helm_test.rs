//! The `helmTest` step.

use async_trait::async_trait;

use super::{
    InstalledRelease, Method,
    helm_commands::run_helm,
    image_loader::{PodScope, abort_on_missing_image},
    state::{DEFAULT_TIMEOUT, check_release_name},
};
use crate::{
    model::{Error, Result, ScenarioDuration, fields},
    scenario::{Action, Checker, Context},
};

fields! {
    /// Runs `helm test` on a release that was installed from a chart.
    HelmTest {} optional {
        /// The release. By default, the only one.
        name: String,
        /// The timeout of each test. By default, 5m.
        timeout: ScenarioDuration,
    }
}

#[async_trait]
impl Action for HelmTest {
    async fn run(&self, context: &Context) -> Result<()> {
        let release = InstalledRelease::find(context, self.name.as_deref())?;
        let name = &release.info.name;
        if !matches!(release.method, Method::Helm { .. }) {
            return Err(Error::invalid(format!("release {name} was not installed from a Helm chart")));
        }
        let helm = release.create_helm(context).await?;
        // Helm succeeds if there is no test.
        if !helm.list_hooks().await?.iter().any(|hook| hook.events.iter().any(|event| event == "test")) {
            return Err(Error::invalid(format!("the chart of release {name} has no test hook")));
        }
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        abort_on_missing_image(
            context,
            PodScope::New,
            run_helm(context, &helm, "test", helm.build_command(&["test"]), timeout),
        )
        .await
    }

    fn check(&self, checker: &mut Checker) {
        checker.asserts();
        check_release_name(checker, self.name.as_deref());
    }
}
