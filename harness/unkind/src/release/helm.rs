//! Runs the user's `helm`, isolated from the user's own clusters, plugins and caches.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::{process::Command, sync::OnceCell};

use super::{Chart, capture_stdout, run_renderer};
use crate::{
    host::{directories, process},
    model::{Error, ErrorContext, Result},
};

/// The variables that take precedence over `KUBECONFIG`, or select where Helm stores releases.
pub(crate) const CLUSTER_VARIABLE_PREFIXES: [&str; 3] = ["HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER"];
/// The first release with `helm get metadata`.
const MIN_VERSION: semver::Version = semver::Version::new(3, 13, 0);

/// Removes each inherited variable whose name starts with one of `prefixes` from the environment of `command`.
pub(crate) fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            command.env_remove(name);
        }
    }
}

/// The output of `helm get metadata`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HelmMetadata {
    pub chart: String,
    pub version: String,
    pub app_version: String,
    pub revision: u32,
    pub status: String,
}

/// The part of `helm status` that describes hooks.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ReleaseStatus {
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Hook {
    pub name: String,
    pub kind: String,
    pub events: Vec<String>,
    last_run: HookRun,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookRun {
    phase: String,
}

impl Hook {
    pub(crate) fn has_failed(&self) -> bool {
        self.last_run.phase == "Failed"
    }
}

/// The `helm` on `PATH`, for one release.
pub(crate) struct Helm {
    program: PathBuf,
    pub version: semver::Version,
    /// Replaces Helm's cache, configuration and data directories.
    home: TempDir,
    kubeconfig: PathBuf,
    pub release_name: String,
    pub namespace: String,
}

pub(super) fn locate_helm() -> Result<PathBuf> {
    process::find("helm", "install Helm 3.13 or later (https://helm.sh)")
}

async fn read_version(program: &Path) -> Result<semver::Version> {
    let mut command = Command::new(program);
    let text = process::run_tool(command.args(["version", "--template={{.Version}}"]), |_| ()).await?.stdout;
    let version = semver::Version::parse(text.trim().trim_start_matches('v'));
    let version = version.or_inconclusive(format_args!("parsing the Helm version `{text}`"))?;
    if version < MIN_VERSION {
        return Err(Error::inconclusive(format!(
            "{} is Helm {version}, expected {MIN_VERSION} or later",
            program.display()
        )));
    }
    Ok(version)
}

impl Helm {
    /// Without a `kubeconfig`, it can reach no cluster.
    pub(crate) async fn new(release_name: &str, namespace: &str, kubeconfig: Option<&Path>) -> Result<Self> {
        static VERSION: OnceCell<semver::Version> = OnceCell::const_new();
        let program = locate_helm()?;
        Ok(Self {
            version: VERSION.get_or_try_init(|| read_version(&program)).await?.clone(),
            program,
            home: directories::create_temporary_directory()?,
            kubeconfig: kubeconfig.unwrap_or(Path::new("/dev/null")).into(),
            release_name: release_name.into(),
            namespace: namespace.into(),
        })
    }

    pub(super) fn get_plugins_directory(&self) -> PathBuf {
        self.home.path().join("plugins")
    }

    fn build_isolated_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        remove_variables(&mut command, &["HELM_"]);
        for name in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"] {
            command.env(name, self.home.path());
        }
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// Builds `helm SUBCOMMAND... RELEASE --namespace NAMESPACE`.
    pub(crate) fn build_command(&self, subcommand: &[&str]) -> Command {
        let mut command = self.build_isolated_command();
        command.args(subcommand).arg(&self.release_name).arg(format!("--namespace={}", self.namespace));
        command
    }

    /// Renders `chart` with its hooks and without a cluster, so `lookup` returns nothing.
    pub(crate) async fn render_chart(&self, chart: &Chart, kubernetes: &str, is_upgrade: bool) -> Result<Vec<Value>> {
        let mut command = self.build_command(&["template"]);
        command.args(chart.list_arguments()).args(["--kube-version", kubernetes]);
        run_renderer(command.args(is_upgrade.then_some("--is-upgrade")), &chart.origin).await
    }

    /// Returns the output of `helm show SECTION` for `chart`.
    pub(crate) async fn show_chart(&self, chart: &Chart, section: &str) -> Result<String> {
        let output = capture_stdout(self.build_isolated_command().args(["show", section]).arg(&chart.path)).await;
        output.map_err(|error| error.add_context(format_args!("reading the chart {}", chart.origin)))
    }

    /// Returns the objects of the installed revision, without hooks and without those of `crds/`.
    pub(crate) async fn read_manifests(&self) -> Result<Vec<Value>> {
        let origin = format!("release {}", self.release_name);
        run_renderer(&self.build_command(&["get", "manifest"]), &origin).await.map_err(Error::into_setup_error)
    }

    pub(crate) async fn read_metadata(&self) -> Result<HelmMetadata> {
        self.query(&["get", "metadata"]).await
    }

    pub(crate) async fn list_hooks(&self) -> Result<Vec<Hook>> {
        Ok(self.query::<ReleaseStatus>(&["status"]).await?.hooks.unwrap_or_default())
    }

    async fn query<T: serde::de::DeserializeOwned>(&self, subcommand: &[&str]) -> Result<T> {
        let context = format!("helm {} {}", subcommand.join(" "), self.release_name);
        let json = capture_stdout(self.build_command(subcommand).arg("--output=json")).await;
        serde_json::from_str(&json.or_inconclusive(&context)?).or_inconclusive(context)
    }
}
