//! The `install` step.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use super::{
    InstalledRelease, Method, helm_commands, image_loader, manifests,
    state::{DEFAULT_NAME, DEFAULT_TIMEOUT, RELEASE},
};
use crate::{
    host::read_manifests,
    model::{ErrorContext, Result, ScenarioDuration, fields},
    release::{Chart, Format, RemoteChart, build_set_arguments},
    scenario::{Action, Checker, Context, steps::Run},
    shell::Script,
};

fn is_empty_path(path: &Path) -> bool {
    path.as_os_str().is_empty()
}

fields! {
    /// Loads the images that a release names, and installs it. It does not wait for readiness. A second one of the
    /// same name is an upgrade. It takes one of `path`, `chart` and `command`.
    Install {
        /// A manifest, a directory of them, a kustomization, or a Helm chart's directory or archive.
        #[serde(default, skip_serializing_if = "is_empty_path")]
        path: PathBuf,
    } optional {
        /// A chart to download: `oci://...`, or a name in `repository`.
        chart: String,
        /// The URL of the chart repository.
        repository: String,
        /// The version of `chart`. By default, the latest.
        version: String,
        /// Reaches the OCI registry without TLS.
        plain_http: bool,
        /// A command that installs the release, such as `make deploy`. It runs as `run` does.
        command: String,
        /// The command that removes what `command` has installed.
        uninstall_command: String,
        /// The files and directories that decide what `command` installs. Without them, its snapshot is not reused.
        inputs: Vec<PathBuf>,
        /// The release's name. By default, `system`.
        name: String,
        /// The namespace of objects that name none, which is created. By default, `default`.
        namespace: String,
        /// A chart's values files.
        values: Vec<PathBuf>,
        /// A chart's inline values: a map, `KEY=VALUE` as for `helm --set`, or a list of those.
        set: Value,
        /// Passes `--wait` to Helm, which delays the chart's post hooks until its objects are ready.
        wait: bool,
        /// The timeout of `command`, or of each of Helm's waits. By default, 5m.
        timeout: ScenarioDuration,
    }
}

/// What an [`Install`] installs.
pub(crate) enum Source<'a> {
    /// Manifests or a kustomization.
    Manifests(PathBuf),
    Chart(Chart),
    Command(&'a str),
}

impl Install {
    /// Installs the chart `reference` from an OCI registry, or from a `repository`.
    pub fn from_chart(reference: &str) -> Self {
        Self::new("").chart(reference)
    }

    /// Installs with `command`.
    pub fn from_command(command: &str) -> Self {
        Self::new("").command(command)
    }

    pub(crate) fn get_release_name(&self) -> &str {
        self.name.as_deref().unwrap_or(DEFAULT_NAME)
    }

    pub(crate) fn get_namespace(&self) -> &str {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    /// `directory` is the base of relative paths.
    pub(crate) fn is_chart(&self, directory: &Path) -> bool {
        self.chart.is_some()
            || (self.command.is_none() && Format::detect(&directory.join(&self.path)).0 == Format::Chart)
    }

    /// Downloads a remote chart. `directory` is the base of relative paths.
    pub(crate) async fn resolve_source(&self, directory: &Path) -> Result<Source<'_>> {
        let path = directory.join(&self.path);
        let mut chart = match (&self.command, &self.chart, Format::detect(&path)) {
            (Some(command), ..) => return Ok(Source::Command(command)),
            (_, Some(reference), _) => {
                let (repository, version) = (self.repository.clone(), self.version.clone());
                let is_plain_http = self.plain_http == Some(true);
                Chart::download(RemoteChart { reference: reference.clone(), repository, version, is_plain_http })
                    .await?
            }
            (.., (Format::Chart, path)) => Chart::from_path(path)?,
            _ => return Ok(Source::Manifests(path)),
        };
        chart.values_files = self.values.iter().flatten().map(|file| directory.join(file)).collect();
        chart.set_arguments = self.set.as_ref().map(build_set_arguments).transpose()?.unwrap_or_default();
        Ok(Source::Chart(chart))
    }

    async fn install_release(&self, context: &Context) -> Result<InstalledRelease> {
        let mut release = InstalledRelease::new(self.get_release_name(), self.get_namespace(), Method::Apply);
        let current = InstalledRelease::find(context, Some(self.get_release_name())).ok();
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        match self.resolve_source(&context.directory).await? {
            Source::Manifests(path) => {
                let (objects, is_modified) = manifests::stage_manifests(context, &path, &release.namespace).await?;
                release.manifests =
                    manifests::apply_release(context, objects, &release.namespace, current.as_ref()).await?;
                release.is_modified = is_modified;
            }
            Source::Chart(chart) => {
                let options = helm_commands::InstallOptions { is_upgrade: current.is_some(), wait: self.wait, timeout };
                helm_commands::install_chart(context, &mut release, &chart, options).await?;
            }
            Source::Command(command) => {
                run_command(context, command, &context.directory, timeout).await?;
                let (uninstall_command, directory) = (
                    self.uninstall_command.clone(),
                    std::path::absolute(&context.directory).or_invalid(context.directory.display())?,
                );
                release.method = Method::Command { command: command.into(), uninstall_command, directory };
            }
        }
        Ok(release)
    }
}

pub(super) async fn run_command(
    context: &Context,
    command: &str,
    directory: &Path,
    timeout: ScenarioDuration,
) -> Result<()> {
    Run::new(command).timeout(timeout).run(&Context { directory: directory.into(), ..context.clone() }).await
}

#[async_trait]
impl Action for Install {
    async fn run(&self, context: &Context) -> Result<()> {
        // A hook or a command may wait for a pod whose image is not known in advance.
        image_loader::start_loader(context);
        image_loader::abort_on_missing_image(context, image_loader::PodScope::New, self.install_release(context))
            .await?
            .store(context);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        let (has_path, has_chart, has_command) =
            (!is_empty_path(&self.path), self.chart.is_some(), self.command.is_some());
        checker.one_of(&[("path", has_path), ("chart", has_chart), ("command", has_command)]);
        // A path with a variable may be a chart.
        let mut may_be_chart = has_chart || has_path;
        if has_path && let Some(path) = checker.file("path", &self.path) {
            let (format, path) = Format::detect(&path);
            may_be_chart = format == Format::Chart;
            if format == Format::Manifests {
                checker.accept("path", read_manifests(path, true));
            }
        }
        for (field, is_set, is_allowed, subject) in [
            ("values", self.values.is_some(), may_be_chart, "a Helm chart"),
            ("set", self.set.is_some(), may_be_chart, "a Helm chart"),
            ("wait", self.wait.is_some(), may_be_chart, "a Helm chart"),
            ("timeout", self.timeout.is_some(), may_be_chart || has_command, "a Helm chart or a `command`"),
            ("repository", self.repository.is_some(), has_chart, "a `chart`"),
            ("version", self.version.is_some(), has_chart, "a `chart`"),
            ("plainHttp", self.plain_http.is_some(), has_chart, "a `chart`"),
            ("uninstallCommand", self.uninstall_command.is_some(), has_command, "a `command`"),
            ("inputs", self.inputs.is_some(), has_command, "a `command`"),
            ("namespace", self.namespace.is_some(), !has_command, "a `path` or a `chart`"),
        ] {
            checker.require(field, !is_set || is_allowed, format_args!("only {subject} takes {field}"));
        }
        for (field, files) in [("values", &self.values), ("inputs", &self.inputs)] {
            files.iter().flatten().for_each(|file| drop(checker.file(field, file)));
        }
        for (field, command) in [("command", &self.command), ("uninstallCommand", &self.uninstall_command)] {
            command.iter().for_each(|command| drop(checker.accept(field, Script::parse(command, 0))));
        }
        self.set.iter().for_each(|set| drop(checker.accept("set", build_set_arguments(set))));
        checker.require("name", !self.get_release_name().starts_with('-'), "a release name cannot start with `-`");
        checker.define(RELEASE, self.get_release_name());
    }
}
