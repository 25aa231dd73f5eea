//! The releases that a run has installed.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::image_loader;
use crate::{
    history::{EventKind, ReleaseInfo},
    model::{Result, ScenarioDuration, build_unknown_name_error, secs},
    release::Helm,
    scenario::{Checker, Context},
};

pub(super) const DEFAULT_NAME: &str = "system";
/// Helm's own default.
pub(super) const DEFAULT_TIMEOUT: ScenarioDuration = secs(300);
/// The sort of name that `install` defines for the [`Checker`].
pub(crate) const RELEASE: &str = "release";

/// How a release was installed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Method {
    Apply,
    Helm { revision: u32 },
    Command { command: String, uninstall_command: Option<String>, directory: PathBuf },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InstalledRelease {
    pub info: ReleaseInfo,
    pub namespace: String,
    pub method: Method,
    /// Each has the name and namespace under which it was stored. Those of a command are not known.
    pub manifests: Vec<Value>,
    /// Whether an image reference or a pull policy was changed.
    pub is_modified: bool,
    /// What a rollback restores.
    pub previous: Option<Box<Self>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct InstalledReleases {
    pub by_name: BTreeMap<String, InstalledRelease>,
    /// The number of upgrades and rollbacks.
    pub upgrade_count: usize,
}

impl InstalledReleases {
    pub(crate) fn list_manifests(&self) -> impl Iterator<Item = &Value> {
        self.by_name.values().flat_map(|release| &release.manifests)
    }
}

impl InstalledRelease {
    pub(crate) fn new(name: &str, namespace: &str, method: Method) -> Self {
        let info = ReleaseInfo { name: name.into(), ..Default::default() };
        Self { info, namespace: namespace.into(), method, manifests: Vec::new(), is_modified: false, previous: None }
    }

    /// Returns the release `name`, or the only one.
    pub(crate) fn find(context: &Context, name: Option<&str>) -> Result<Self> {
        let releases = context.state::<InstalledReleases>();
        let releases = &releases.lock().by_name;
        let only_name = releases.keys().next().filter(|_| releases.len() == 1).map(String::as_str);
        let name = name.or(only_name).unwrap_or(DEFAULT_NAME);
        releases.get(name).cloned().ok_or_else(|| build_unknown_name_error(RELEASE, name, releases.keys()))
    }

    pub(crate) async fn create_helm(&self, context: &Context) -> Result<Helm> {
        context.reload_kubeconfig().await;
        Helm::new(&self.info.name, &self.namespace, Some(context.cluster().kubeconfig())).await
    }

    /// Makes this the current revision of its name, and records that.
    pub(crate) fn store(mut self, context: &Context) {
        self.record(context);
        let releases = context.state::<InstalledReleases>();
        let mut releases = releases.lock();
        let previous = releases.by_name.remove(&self.info.name);
        releases.upgrade_count += usize::from(previous.is_some());
        self.previous = previous.map(|previous| Box::new(Self { previous: None, ..previous }));
        releases.by_name.insert(self.info.name.clone(), self);
    }

    /// Records the release in the run's history, and starts to load the images of its pods.
    pub(crate) fn record(&self, context: &Context) {
        image_loader::start_loader(context);
        context.recorder().record(EventKind::ReleaseInstalled { release: self.info.clone() });
        if self.is_modified {
            let name = &self.info.name;
            context
                .faults
                .record_shortcut(format_args!("release {name} was modified to run its images without a pull"));
        }
    }
}

/// Requires that an earlier step, or the scenario's `system`, may have installed the release `name`.
pub(super) fn check_release_name(checker: &mut Checker, name: Option<&str>) {
    let names = checker.defined(RELEASE);
    if checker.has_system() || names.iter().map(String::as_str).chain(name).any(|name| name.contains("${")) {
        return;
    }
    if name.is_some() || names.len() != 1 {
        checker.refer("name", RELEASE, name.unwrap_or(DEFAULT_NAME));
    }
}
