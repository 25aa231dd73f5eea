//! A chart on the host with its values, and the download of one from a repository or a registry.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use tempfile::TempDir;
use tokio::{process::Command, sync::Mutex};

use super::{capture_stdout, helm::locate_helm};
use crate::{
    host::{directories, list_files},
    model::{Error, ErrorContext, Result},
};

pub(crate) struct Chart {
    /// An absolute path, which Helm cannot parse as a flag or as `REPOSITORY/NAME`.
    pub path: PathBuf,
    /// Its name in messages.
    pub origin: String,
    pub values_files: Vec<PathBuf>,
    /// The `--set` and `--set-json` flags.
    pub set_arguments: Vec<String>,
    /// Holds a downloaded archive.
    _directory: Option<TempDir>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RemoteChart {
    /// `oci://...`, `REPOSITORY/NAME` of a repository that the user has added, or a name in `repository`.
    pub reference: String,
    pub repository: Option<String>,
    pub version: Option<String>,
    pub is_plain_http: bool,
}

impl RemoteChart {
    /// It keeps the user's Helm configuration, which has the repositories and the logins.
    async fn download_archive(&self) -> Result<Vec<u8>> {
        let (directory, mut command) = (directories::create_temporary_directory()?, Command::new(locate_helm()?));
        command.args(["pull", "--destination"]).arg(directory.path());
        command.args(self.repository.as_ref().map(|url| format!("--repo={url}")));
        command.args(self.version.as_ref().map(|version| format!("--version={version}")));
        command.args(self.is_plain_http.then_some("--plain-http")).args(["--", &self.reference]);
        command.env("HELM_CONTENT_CACHE", directory.path().join("content")).env("KUBECONFIG", "/dev/null");
        if self.repository.is_some() {
            command.env("HELM_REPOSITORY_CACHE", directory.path().join("index"));
        }
        let context = format!("pulling the chart {}", self.reference);
        capture_stdout(&command).await.or_inconclusive(&context)?;
        let archive = list_files(directory.path(), &["tgz"], false)?.pop();
        std::fs::read(archive.ok_or_else(|| Error::inconclusive("helm wrote no archive").add_context(&context))?)
            .or_inconclusive(context)
    }
}

impl Chart {
    pub(crate) fn from_path(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let path = std::path::absolute(path).or_invalid(&origin)?;
        Ok(Self { path, origin, values_files: Vec::new(), set_arguments: Vec::new(), _directory: None })
    }

    /// A process downloads each chart once, so that all of its runs install the same version.
    pub(crate) async fn download(remote: RemoteChart) -> Result<Self> {
        static ARCHIVES: LazyLock<Mutex<HashMap<RemoteChart, Vec<u8>>>> = LazyLock::new(Mutex::default);
        let mut archives = ARCHIVES.lock().await;
        if !archives.contains_key(&remote) {
            archives.insert(remote.clone(), remote.download_archive().await?);
        }
        let directory = directories::create_temporary_directory()?;
        let path = directory.path().join("chart.tgz");
        directories::write_atomically(&path, &archives[&remote], 0o600)?;
        Ok(Self { origin: remote.reference, _directory: Some(directory), ..Self::from_path(&path)? })
    }

    /// Returns the chart's path and the flags of its values.
    pub(crate) fn list_arguments(&self) -> Vec<OsString> {
        // Helm parses the value of `--values` as a CSV record.
        let quote = |file: &PathBuf| format!("--values=\"{}\"", file.display().to_string().replace('"', "\"\""));
        let flags = self.values_files.iter().map(quote).chain(self.set_arguments.iter().cloned());
        [self.path.clone().into()].into_iter().chain(flags.map(OsString::from)).collect()
    }
}
