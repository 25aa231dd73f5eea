//! Lets this process see and edit the manifests that Helm has rendered, before Helm applies them.

use std::{path::PathBuf, sync::LazyLock, time::Duration};

use regex::Regex;
use tokio::process::Command;

use super::{Helm, ReleaseImages, localize_images};
use crate::{
    host::{directories, yaml},
    model::{ErrorContext, Result},
    redaction::register_secret_object,
};

const NAME: &str = "unkind";
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct PostRenderer {
    /// Has the script, and the files that it exchanges with this process.
    directory: PathBuf,
}

impl PostRenderer {
    /// Adds the post-renderer to `command`. Helm 3 takes a program, and Helm 4 a plugin.
    pub(crate) fn attach(helm: &Helm, command: &mut Command) -> Result<Self> {
        let directory = directories::create_private_directory(helm.get_plugins_directory().join(NAME))?;
        let script = directory.join("post-render");
        directories::write_atomically(&script, include_str!("scripts/post-render.bash"), 0o700)?;
        command.arg("--post-renderer");
        if helm.version.major == 3 {
            command.arg(script);
        } else {
            let plugin = serde_json::json!({
                "apiVersion": "v1", "name": NAME, "version": "1.0.0", "type": "postrenderer/v1", "runtime": "subprocess",
                "runtimeConfig": {"platformCommand": [{"command": "bash", "args": ["${HELM_PLUGINS}/unkind/post-render"]}]},
            });
            directories::write_atomically(&directory.join("plugin.yaml"), yaml::write(&plugin), 0o600)?;
            command.arg(NAME).env("HELM_PLUGINS", helm.get_plugins_directory());
        }
        Ok(Self { directory })
    }

    /// Waits for Helm's manifests. Returns them with their images localized, for [`Self::send_manifests`].
    pub(crate) async fn receive_manifests(&self) -> Result<(String, ReleaseImages)> {
        let path = self.directory.join("input");
        while !path.exists() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let text = yaml::read(&path)?;
        std::fs::remove_file(&path).or_inconclusive(path.display())?;
        Ok(localize_documents(&text))
    }

    pub(crate) fn send_manifests(&self, text: &str) -> Result<()> {
        directories::write_atomically(&self.directory.join("output"), text, 0o600)
    }
}

/// A document that needs no change keeps its text. So does an invalid one, which Helm then reports.
fn localize_documents(text: &str) -> (String, ReleaseImages) {
    static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?mR)^---[ \t]*$").unwrap());
    let (mut output, mut all_images) = (String::new(), ReleaseImages::default());
    for document in SEPARATOR.split(text).filter(|document| !document.trim().is_empty()) {
        let mut objects = yaml::manifests(document, "").unwrap_or_default();
        objects.iter().for_each(register_secret_object);
        let images = localize_images(&mut objects);
        match images.is_modified {
            true => output.extend(objects.iter().map(|object| format!("---\n{}", yaml::write(object)))),
            false => output.extend(["---\n", document.trim_start_matches(['\r', '\n'])]),
        }
        output.extend((!output.ends_with('\n')).then_some('\n'));
        all_images.merge(images);
    }
    // Helm 4 rejects empty output, and a chart may have only `crds/`.
    (if output.is_empty() { "---\n".into() } else { output }, all_images)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_documents_that_would_pull_an_image_are_rewritten() {
        let build_pod =
            |image| format!("# comment\napiVersion: v1\nkind: Pod\nspec: {{containers: [{{image: '{image}'}}]}}\n");
        let (pinned, invalid) = (build_pod("a:1"), "a: [\n");
        let (output, images) = localize_documents(&format!("---\n{pinned}---\n{invalid}--- \r\n{}", build_pod("b")));
        let rewritten = output.strip_prefix(&format!("---\n{pinned}---\n{invalid}---\n")).unwrap();
        assert_eq!(yaml::document(rewritten, "").unwrap()["spec"]["containers"][0]["imagePullPolicy"], "IfNotPresent");
        assert_eq!(Vec::from_iter(images.required), ["a:1", "b"]);
        assert_eq!(localize_documents("").0, "---\n");
    }
}
