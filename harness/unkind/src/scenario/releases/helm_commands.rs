//! Runs the Helm commands that change a cluster, and explains their failures.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tokio::process::Command;

use super::{InstalledRelease, Method, image_loader::load_release_images, manifests::is_defined_by};
use crate::{
    cluster::Selection,
    host::{process, yaml},
    model::{Error, Result, ScenarioDuration, secs},
    redaction::{register_secret_object, truncate_start_redacted},
    release::{Chart, Helm, HelmMetadata, PostRenderer, ReleaseImages, localize_images},
    scenario::Context,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const HOOK_LOG_LINES: &str = "20";
const MAX_HOOK_LOG_BYTES: usize = 4000;
/// Helm's `--timeout` is for each wait, and a command may have many.
const MAX_WAIT_COUNT: u32 = 10;
/// After SIGTERM, Helm marks the release as failed. Otherwise it stays pending, and blocks the next upgrade.
const GRACE_PERIOD: ScenarioDuration = secs(10);

pub(super) struct InstallOptions {
    pub is_upgrade: bool,
    pub wait: Option<bool>,
    pub timeout: ScenarioDuration,
}

/// Returns no object if the chart needs a cluster to render.
async fn render_without_cluster(context: &Context, helm: &Helm, chart: &Chart, is_upgrade: bool) -> Vec<Value> {
    helm.render_chart(chart, &context.cluster().image().kubernetes, is_upgrade).await.unwrap_or_default()
}

/// Loads the available images of `chart` as it renders without a cluster, and returns that rendering. The install gets
/// the other images later.
pub(crate) async fn load_chart_images(
    context: &Context,
    helm: &Helm,
    chart: &Chart,
    is_upgrade: bool,
) -> Result<Vec<Value>> {
    let mut objects = render_without_cluster(context, helm, chart, is_upgrade).await;
    let mut images = localize_images(&mut objects);
    images.optional.append(&mut images.required);
    load_release_images(context, &images).await.map(|()| objects)
}

/// Whether `chart` has custom resources of the CRDs in its own `crds/`.
async fn uses_own_crds(context: &Context, helm: &Helm, chart: &Chart) -> Result<bool> {
    let crds = yaml::manifests(&helm.show_chart(chart, "crds").await?, &chart.origin).unwrap_or_default();
    if crds.is_empty() {
        return Ok(false);
    }
    let objects = render_without_cluster(context, helm, chart, false).await;
    Ok(objects.iter().any(|object| is_defined_by(object, &crds)))
}

/// Installs or upgrades `release` from `chart`, and updates `release` from Helm's record.
pub(super) async fn install_chart(
    context: &Context,
    release: &mut InstalledRelease,
    chart: &Chart,
    InstallOptions { is_upgrade, wait, timeout }: InstallOptions,
) -> Result<()> {
    let helm = release.create_helm(context).await?;
    if helm.version.major == 3 {
        // Its post-renderer sees no hook.
        load_chart_images(context, &helm, chart, is_upgrade).await?;
    }
    let subcommand = if is_upgrade { "upgrade" } else { "install" };
    let mut command = helm.build_command(&[subcommand]);
    command.args(chart.list_arguments()).arg(if is_upgrade { "--reset-values" } else { "--create-namespace" });
    // Without `--wait`, Helm 4 creates custom resources before the CRDs of `crds/` are established.
    let needs_wait =
        wait.is_none() && helm.version.major > 3 && !is_upgrade && uses_own_crds(context, &helm, chart).await?;
    command.args(wait.unwrap_or(needs_wait).then_some("--wait"));

    let (post_renderer, is_modified) = (PostRenderer::attach(&helm, &mut command)?, AtomicBool::new(false));
    let post_render = async {
        loop {
            let (manifests, images): (_, ReleaseImages) = post_renderer.receive_manifests().await?;
            load_release_images(context, &images).await?;
            is_modified.fetch_or(images.is_modified, Ordering::Relaxed);
            post_renderer.send_manifests(&manifests)?;
        }
    };
    let result: Result<()> = tokio::select! {
        result = run_helm(context, &helm, subcommand, command, timeout) => result,
        result = post_render => result,
    };
    result?;
    release.is_modified = is_modified.into_inner();
    release.read_from_helm(context, &helm).await.map(drop)
}

/// Runs `command`, which is the `subcommand` of `helm`. An error has the last log lines of a hook that has failed.
pub(super) async fn run_helm(
    context: &Context,
    helm: &Helm,
    subcommand: &str,
    mut command: Command,
    timeout: ScenarioDuration,
) -> Result<()> {
    command.arg(format!("--timeout={}ms", timeout.0.as_millis()));
    let total_timeout = ScenarioDuration(timeout.0.saturating_mul(MAX_WAIT_COUNT).max(SHORT_TIMEOUT.0));
    let output = tokio::time::timeout(total_timeout.0, process::run_with_grace(&mut command, GRACE_PERIOD.0, |_| ()))
        .await
        .map_err(|_| Error::unknown(format!("helm {subcommand} did not exit within {total_timeout}")))??;
    if output.code == 0 {
        return Ok(());
    }
    context.cluster().refresh_secrets().await;
    let stderr = crate::host::Output { stdout: String::new(), ..output }.summary();
    let mut message = format!("helm {subcommand} of release {} failed: {stderr}", helm.release_name);
    // A release that failed before Helm stored it has no hooks to report.
    let hooks = tokio::time::timeout(SHORT_TIMEOUT.0, helm.list_hooks()).await;
    for hook in hooks.into_iter().flatten().flatten().filter(|hook| hook.has_failed()) {
        let pod_glob = if hook.kind == "Job" { format!("{:.57}*", hook.name) } else { hook.name.clone() };
        let logs = read_pod_logs(context, &pod_glob).await;
        let (events, logs) = (hook.events.join(", "), if logs.is_empty() { "(no log)" } else { &logs });
        message += &format!("\nthe {events} hook {} {} has failed, and logged:\n{logs}", hook.kind, hook.name);
    }
    Err(Error::failed(message))
}

async fn read_pod_logs(context: &Context, pod_glob: &str) -> String {
    let arguments = [pod_glob, HOOK_LOG_LINES];
    let reads = context
        .cluster()
        .nodes
        .iter()
        .map(|node| tokio::time::timeout(secs(5).0, node.script(include_str!("read-hook-logs.bash"), &arguments)));
    let logs: String = futures::future::join_all(reads).await.into_iter().flatten().flatten().collect();
    truncate_start_redacted(logs.trim_end(), MAX_HOOK_LOG_BYTES)
}

impl InstalledRelease {
    /// Sets the revision, the chart version and the manifests from Helm's record of this release.
    pub(crate) async fn read_from_helm(&mut self, context: &Context, helm: &Helm) -> Result<HelmMetadata> {
        let (metadata, mut manifests) = tokio::try_join!(helm.read_metadata(), helm.read_manifests())?;
        manifests.iter().for_each(register_secret_object);
        crate::scenario::steps::set_default_namespace(&mut manifests, &self.namespace);
        for manifest in &mut manifests {
            let resolve = || context.cluster().api().resolve_kind(Selection::from_object(manifest));
            if !retry_with_timeout(SHORT_TIMEOUT, resolve).await?.is_namespaced {
                manifest["metadata"]["namespace"].take();
            }
        }
        self.info.chart = Some(metadata.chart.clone());
        self.info.chart_version = Some(metadata.version.clone());
        self.info.app_version = Some(metadata.app_version.clone()).filter(|version| !version.is_empty());
        self.info.helm_version = Some(format!("{}.{}.{}", helm.version.major, helm.version.minor, helm.version.patch));
        (self.method, self.manifests) = (Method::Helm { revision: metadata.revision }, manifests);
        Ok(metadata)
    }
}
