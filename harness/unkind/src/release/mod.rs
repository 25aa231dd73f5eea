//! A release of the user's software: manifests, a kustomization or a Helm chart, as objects and the images they name.

mod chart;
mod helm;
mod images;
mod post_renderer;
mod values;

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

pub(crate) use chart::{Chart, RemoteChart};
pub(crate) use helm::{CLUSTER_VARIABLE_PREFIXES, Helm, HelmMetadata, remove_variables};
pub(crate) use images::{ReleaseImages, localize_images, split_digest};
pub(crate) use post_renderer::PostRenderer;
pub(crate) use values::build_set_arguments;

use crate::{
    host::{directories, flatten, process, read_manifests, yaml},
    model::{Error, Result, ScenarioDuration, secs},
};

/// Helm and kustomize can download dependencies.
const RENDER_TIMEOUT: ScenarioDuration = secs(600);

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Manifests,
    Kustomization,
    Chart,
}

impl Format {
    /// Returns the format of `path`, and the path that its tool takes: the directory, if `path` is the main file.
    pub(crate) fn detect(path: &Path) -> (Self, &Path) {
        let is_main_file = KUSTOMIZATIONS.iter().chain(&["Chart.yaml"]).any(|name| path.ends_with(name));
        let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let path = if is_main_file { directory } else { path };
        if path.join("Chart.yaml").is_file() || path.extension().is_some_and(|extension| extension == "tgz") {
            (Self::Chart, path)
        } else if KUSTOMIZATIONS.iter().any(|name| path.join(name).is_file()) {
            (Self::Kustomization, path)
        } else {
            (Self::Manifests, path)
        }
    }
}

/// Returns the objects of the manifests or the kustomization at `path`, in an order in which they can be applied.
/// `tools_directory` contains kubectl.
pub(crate) async fn render_manifests(path: &Path, tools_directory: &Path) -> Result<Vec<Value>> {
    let mut objects = match Format::detect(path) {
        (Format::Kustomization, path) => {
            let kubectl = if cfg!(target_os = "linux") { tools_directory.join("kubectl") } else { "kubectl".into() };
            let mut command = Command::new(kubectl);
            command.args(["kustomize", "--"]).arg(path).env("KUBECONFIG", "/dev/null");
            run_renderer(&command, &path.display().to_string()).await?
        }
        (_, path) => read_manifests(path, true)?,
    };
    if objects.is_empty() {
        return Err(Error::invalid(format!("{} holds no object", path.display())));
    }
    // Dependencies come first, and admission webhooks, which could reject the other objects, last.
    objects.sort_by_key(|object| match object["kind"].as_str().unwrap_or_default() {
        "Namespace" => 0,
        "CustomResourceDefinition" => 1,
        "ServiceAccount" | "Secret" | "ConfigMap" | "PriorityClass" => 2,
        kind if kind.ends_with("WebhookConfiguration") => 4,
        _ => 3,
    });
    Ok(objects)
}

/// Runs `command`, and parses its standard output as manifests. `origin` names them in errors.
async fn run_renderer(command: &Command, origin: &str) -> Result<Vec<Value>> {
    let text = capture_stdout(command).await.map_err(|error| error.add_context(format_args!("rendering {origin}")))?;
    flatten(yaml::manifests(&text, &format!("{origin}, as rendered"))?)
}

/// Returns the whole standard output of `command`, which [`process::run`] would truncate.
async fn capture_stdout(command: &Command) -> Result<String> {
    let (directory, command) = (directories::create_temporary_directory()?, command.as_std());
    let (path, mut bash) = (directory.path().join("stdout"), Command::new("bash"));
    bash.args(["-c", include_str!("scripts/redirect-stdout.bash"), "bash"]);
    bash.arg(&path).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => bash.env(name, value),
            None => bash.env_remove(name),
        };
    }
    let program = command.get_program().display();
    let output = tokio::time::timeout(RENDER_TIMEOUT.0, process::run(&mut bash, |_| ()))
        .await
        .map_err(|_| Error::inconclusive(format!("{program} did not exit within {RENDER_TIMEOUT}")))??;
    if output.code == 0 { yaml::read(&path) } else { Err(Error::invalid(output.summary())) }
}
