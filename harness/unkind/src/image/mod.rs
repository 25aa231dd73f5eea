//! Node images: which one a cluster gets, and how it is built and prepared.

mod build;
mod layer;
mod release;
mod store;
mod version;

use std::path::PathBuf;

pub(crate) use release::Release;
pub use version::Version;

use crate::{
    engine::{Engine, ImageLookup},
    history::Recorder,
    model::Result,
};

/// The image that every cluster has, with a shell, `curl`, `getent`, `kubectl` and a few basics.
pub const TOOLBOX: &str = "unkind.local/toolbox:v1";

/// A colon before the last slash starts a registry's port.
pub(crate) fn has_tag(image: &str) -> bool {
    image.rsplit('/').next().is_some_and(|last| last.contains(':'))
}

/// Returns the relative path and the content of a file in the `clusters` directory.
macro_rules! embedded {
    ($path:literal) => {
        ($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/clusters/", $path)))
    };
}
pub(crate) use embedded;

/// A node image with unkind's layer on it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(Default))]
#[serde(rename_all = "camelCase")]
pub struct NodeImage {
    /// The image under the layer, and how it was chosen.
    pub origin: String,
    /// The name of the image with the layer.
    pub name: String,
    /// Its Kubernetes version, such as `1.34.3`.
    pub kubernetes: String,
    pub(crate) id: String,
    /// The patch to the kubeadm configuration that this image needs.
    pub(crate) kubeadm_patch: Option<String>,
    /// Whether it can serve as the API's load balancer too.
    pub(crate) has_balancer: bool,
    /// The host directory that contains the image's kubectl.
    pub(crate) tools: PathBuf,
}

/// Whether node images include a tag of the repository of `image`. Only a running node can tell which tag.
pub(crate) fn is_node_image_repository(image: &str) -> bool {
    const REPOSITORIES: [&str; 7] = [
        "pause",
        "etcd",
        "coredns/coredns",
        "kube-proxy",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ];
    let repository = image.strip_prefix("registry.k8s.io/").and_then(|name| name.split([':', '@']).next());
    repository.is_some_and(|repository| REPOSITORIES.contains(&repository))
}

impl NodeImage {
    /// Chooses, in this order: `image_name`; one built here; the official one; a new build from packages.
    pub async fn select_image(
        engine: &Engine,
        image_name: Option<&str>,
        version: &Version,
        offline: bool,
        recorder: &Recorder,
    ) -> Result<Self> {
        if let Some(name) = image_name {
            let base = engine.obtain_image(name, offline).await?;
            return layer::add_layer(engine, base, format!("{name} (as asked)"), recorder).await;
        }
        if engine.find_image(&build::build_image_name(version)).await?.is_none() {
            let official = format!("kindest/node:v{version}");
            recorder.progress(format!("looking for {official}"));
            match engine.find_or_pull_image(&official, offline).await? {
                ImageLookup::Found(base) => {
                    return layer::add_layer(engine, base, format!("{official} (official)"), recorder).await;
                }
                ImageLookup::Unavailable { reason } => {
                    recorder.progress(format!("{official} is unavailable, so a node image is built: {reason}"));
                }
            }
        }
        Self::build(engine, version, recorder).await
    }

    /// Builds the image from Debian and conda-forge packages, unless that has been done.
    pub async fn build(engine: &Engine, version: &Version, recorder: &Recorder) -> Result<Self> {
        let base = build::ensure_image(engine, version, recorder).await?;
        layer::add_layer(engine, base, format!("{} (built from packages)", build::build_image_name(version)), recorder)
            .await
    }

    /// Removes the images that unkind made and that nothing uses, with their store volumes, and returns their names.
    pub async fn remove_all(engine: &Engine) -> Result<Vec<String>> {
        let mut removed = Vec::new();
        for reference in ["unkind.local/prepared:*", "unkind.local/node:*", TOOLBOX] {
            removed.extend(engine.remove_images(reference, &[]).await?);
        }
        removed.extend(Self::remove_orphaned_stores(engine).await?);
        let _ = std::fs::remove_dir_all(crate::host::directories::get_cache_root()?.join("images"));
        Ok(removed)
    }
}
