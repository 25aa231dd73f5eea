//! Describes a system as layers of a cluster's snapshot, each with a digest of all that it installs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::{
    Checkpoint, INSTALL_BUDGET, System,
    parts::Part,
    tracker::{SAVED_STATE_FORMAT, SaveTracking},
};
use crate::{
    engine::Engine,
    history::Recorder,
    image::{NodeImage, TOOLBOX, is_node_image_repository},
    model::{ErrorContext, Result, digest},
    release::{Helm, ReleaseImages, localize_images, render_manifests},
    scenario::{
        IntoStep, Step,
        conditions::ReadyRules,
        releases::InstallSource,
        steps::{AnyAction, resolve_image, resolve_optional_image},
    },
};

/// A system that a cluster has when it is handed over.
#[derive(Clone, Debug)]
pub(crate) struct Preinstall {
    /// The last part has its own layer, so that a change to it does not install the others again.
    pub layers: Vec<Layer>,
    pub ready_rules: ReadyRules,
    /// The steps that a run on the cluster starts with.
    pub start_steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// It covers the previous layers too.
    pub digest: String,
    pub steps: Vec<Step>,
}

/// What is needed to render parts and to fetch their images, before there is a cluster.
pub(crate) struct Fetcher<'a> {
    pub engine: &'a Engine,
    pub node_image: &'a NodeImage,
    pub offline: bool,
    pub recorder: &'a Recorder,
}

/// Returns a digest of the relative paths and the contents of the files in and below `roots`.
fn compute_files_digest(roots: impl IntoIterator<Item = PathBuf>) -> Result<String> {
    let mut file_digests = Vec::new();
    for root in roots {
        let entries = walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.or_invalid(format_args!("cannot read {}", root.display()))?;
            if entry.file_type().is_file() {
                let content =
                    std::fs::read(entry.path()).or_invalid(format_args!("cannot read {}", entry.path().display()))?;
                let relative_path = entry.path().strip_prefix(&root).unwrap_or(entry.path());
                file_digests.push(digest([relative_path.as_os_str().as_encoded_bytes(), &content]));
            }
        }
    }
    Ok(digest(file_digests))
}

impl Fetcher<'_> {
    /// Returns the IDs of the images that the engine must supply. A required one that it cannot is an error.
    async fn fetch_images(&self, images: &ReleaseImages) -> Result<Vec<String>> {
        let is_external = |image: &&String| *image != TOOLBOX && !is_node_image_repository(image);
        let mut image_ids = Vec::new();
        for image in images.required.iter().filter(is_external) {
            image_ids.push(resolve_image(self.engine, image, self.offline).await?);
        }
        for image in images.optional.iter().filter(is_external) {
            image_ids.extend(resolve_optional_image(self.engine, image, self.offline).await?);
        }
        Ok(image_ids)
    }

    /// Fetches the chart and the images of `part`, and returns a digest of everything that decides what it installs.
    pub(crate) async fn fetch_part(&self, part: &Part, directory: &Path) -> Result<String> {
        let install = &part.install;
        let (mut objects, content) = match install.resolve_source(directory).await? {
            InstallSource::Manifests(path) => {
                let objects = render_manifests(&path, &self.node_image.tools).await?;
                let content = digest(objects.iter().map(ToString::to_string));
                (objects, content)
            }
            InstallSource::Chart(chart) => {
                let helm = Helm::new(part.get_name(), install.get_namespace(), None).await?;
                // The rendering has random values, so the digest is of its inputs.
                let files = compute_files_digest([chart.path.clone()].into_iter().chain(chart.values_files.clone()))?;
                // A chart may need `lookup`, or the CRDs of an earlier part. If it is invalid, the install fails.
                let objects =
                    helm.render_chart(&chart, &self.node_image.kubernetes, false).await.unwrap_or_else(|error| {
                        self.recorder.progress(format!(
                            "the images of part {} are not known without a cluster: {error}",
                            part.get_name()
                        ));
                        Vec::new()
                    });
                (objects, format!("{files} {}", helm.version))
            }
            InstallSource::Command(_) => {
                static PROCESS_NONCE: LazyLock<u128> = LazyLock::new(|| fastrand::u128(..));
                let content = match &install.inputs {
                    Some(inputs) => compute_files_digest(inputs.iter().map(|input| directory.join(input)))?,
                    None => PROCESS_NONCE.to_string(),
                };
                (Vec::new(), format!("{content} {:?}", directory.canonicalize().ok()))
            }
        };
        let image_ids = self.fetch_images(&localize_images(&mut objects)).await?;
        Ok(digest([serde_json::json!(install).to_string(), content].into_iter().chain(image_ids)))
    }
}

impl System {
    /// Fetches what the parts need, so that a missing image is reported before a cluster is provisioned.
    pub(crate) async fn fetch_preinstall(&self, fetcher: &Fetcher<'_>) -> Result<Preinstall> {
        let listed_images = BTreeSet::from_iter(self.images.iter().flatten().cloned());
        let mut inputs = fetcher.fetch_images(&ReleaseImages { required: listed_images, ..Default::default() }).await?;
        // A snapshot was verified under these exceptions, and a Job that failed may be gone from its clones.
        inputs.extend([
            SAVED_STATE_FORMAT.into(),
            format!("{:?} {:?}", self.images, self.ready.as_ref().map(|rules| &rules.except)),
        ]);
        let (parts, mut layers) = (self.list_parts()?, Vec::<Layer>::new());
        let (earlier_parts, last_part) = parts.split_at(parts.len() - 1);
        for (layer_parts, checkpoint) in [(earlier_parts, Checkpoint::AfterPart), (last_part, Checkpoint::AfterInstall)]
        {
            if layer_parts.is_empty() {
                continue;
            }
            for part in layer_parts {
                inputs.push(fetcher.fetch_part(part, self.get_directory()).await?);
            }
            let mut steps = if layers.is_empty() { self.build_start_steps() } else { vec![self.build_resume_step()] };
            steps.extend(self.build_part_steps(layer_parts, INSTALL_BUDGET));
            steps.push(self.build_wait(checkpoint, INSTALL_BUDGET));
            steps.push(AnyAction::custom("save the system's state", SaveTracking).into_step());
            // The last layer is verified with the system's own conditions, so they are part of its digest.
            let conditions =
                (checkpoint == Checkpoint::AfterInstall).then(|| serde_json::json!(self.ready).to_string());
            layers.push(Layer { digest: digest([digest(&inputs), conditions.unwrap_or_default()]), steps });
        }
        let start_steps = vec![self.build_resume_step(), self.build_wait(Checkpoint::AfterInstall, INSTALL_BUDGET)];
        Ok(Preinstall { layers, ready_rules: self.get_ready_rules().unwrap_or_default(), start_steps })
    }
}
