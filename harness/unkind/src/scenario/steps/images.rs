//! Loads images from the host's engine into nodes.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures::{SinkExt, StreamExt, channel::mpsc, future::try_join_all};

use crate::{
    cluster::Node,
    engine::{Engine, ImageLookup},
    history::EventKind,
    image::{TOOLBOX, is_node_image_repository},
    model::{Error, Names, Result, fields},
    release::split_digest,
    scenario::{Action, Checker, Context},
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

fields! {
    /// Loads an image from the host's engine, which pulls it first if it is missing and unkind is not offline.
    LoadImage {
        /// Its name.
        image: String,
    } optional {
        /// The nodes. By default, all, the spare one included.
        node: Names,
    }
}

/// The images that a run has loaded.
#[derive(Default)]
pub(crate) struct LoadedImages {
    pub names: BTreeSet<String>,
    /// The image IDs, by name.
    pub on_all_nodes: BTreeMap<String, String>,
}

impl LoadImage {
    pub(crate) fn require_tag(image: &str) -> Result<()> {
        match image.contains('@') {
            true => Err(Error::invalid(format!("{image} cannot be loaded by its digest"))
                .with_hint("tag it, and name it by that tag")),
            false => Ok(()),
        }
    }
}

/// Whether `digest` is the ID of an image, or the digest of one of its `repo_digests` (`NAME@DIGEST`).
fn has_digest(image_id: &str, repo_digests: &[String], digest: &str) -> bool {
    image_id == digest || repo_digests.iter().any(|entry| entry.split_once('@').is_some_and(|(_, own)| own == digest))
}

/// Returns the ID of the engine's image for `reference`. For `NAME:TAG@DIGEST`, `NAME:TAG` must have that digest.
pub(crate) async fn resolve_image(engine: &Engine, reference: &str, offline: bool) -> Result<String> {
    let (name, digest) = split_digest(reference);
    LoadImage::require_tag(name)?;
    let image = engine.obtain_image(name, offline).await?;
    let (image_id, repo_digests) = (image.id, image.repo_digests);
    match digest.filter(|digest| !has_digest(&image_id, &repo_digests, digest)) {
        None => Ok(image_id),
        Some(digest) => Err(Error::invalid(format!(
            "image {name} is pinned to digest {digest}, but the engine's {name} has ID {image_id} and RepoDigests [{}]",
            repo_digests.join(", ")
        ))
        .with_hint(format!(
            "correct the digest, or run `docker pull {reference}` and `docker tag {reference} {name}`"
        ))),
    }
}

/// As [`resolve_image`], but `None` if the engine cannot supply the tag, which in a custom resource may be a placeholder.
pub(crate) async fn resolve_optional_image(engine: &Engine, reference: &str, offline: bool) -> Result<Option<String>> {
    let name = split_digest(reference).0;
    let is_valid_name = name.chars().all(|character| character.is_ascii_alphanumeric() || "._-/:".contains(character));
    if !is_valid_name || matches!(engine.find_or_pull_image(name, offline).await?, ImageLookup::Unavailable { .. }) {
        return Ok(None);
    }
    resolve_image(engine, reference, offline).await.map(Some)
}

/// Whether the image `name` has `digest`, by `listing`: the output of `ctr images list`. That has a row for each
/// reference to a manifest, and containerd adds the image ID and each `NAME@DIGEST` as references.
fn listing_has_digest(listing: &str, name: &str, digest: &str) -> bool {
    let rows = listing.lines().filter_map(|line| {
        let mut columns = line.split_whitespace();
        columns.next().zip(columns.nth(1))
    });
    let Some((_, manifest_digest)) = rows.clone().find(|(reference, _)| *reference == name) else { return false };
    let mut aliases = rows.filter(|(_, target)| *target == manifest_digest);
    manifest_digest == digest || aliases.any(|(reference, _)| reference.rsplit('@').next() == Some(digest))
}

/// Loads each of `references`, unless the node image includes it, with the pinned digest if there is one.
pub(crate) async fn load_missing_images(
    context: &Context,
    references: impl IntoIterator<Item = &String>,
) -> Result<()> {
    let cluster = context.cluster();
    let node = &cluster.nodes[0];
    let command = ["ctr", "--namespace=k8s.io", "images", "list"];
    let listing = retry_with_timeout(LONG_TIMEOUT, || node.run_program(&command)).await?;
    for reference in references {
        let (name, digest) = split_digest(reference);
        let is_built_in = name == TOOLBOX
            || (is_node_image_repository(name) && listing.lines().any(|line| line.split(' ').next() == Some(name)));
        match digest {
            None if is_built_in => continue,
            Some(digest) if is_built_in && listing_has_digest(&listing, name, digest) => continue,
            Some(_) => drop(resolve_image(&cluster.engine, reference, cluster.offline).await?),
            None => {}
        }
        let loaded_id = context.state::<LoadedImages>().lock().on_all_nodes.get(name).cloned();
        if loaded_id.is_none() || loaded_id != cluster.engine.find_image(name).await?.map(|image| image.id) {
            LoadImage::new(name).run(context).await?;
        }
    }
    Ok(())
}

/// Streams one export of `image` into all of `nodes`, as an export costs the engine about as much as an import.
async fn import_image(engine: &Engine, image: &str, nodes: &[&Node]) -> Result<()> {
    const BUFFERED_CHUNK_COUNT: usize = 64;
    let command = ["bash", "-c", include_str!("scripts/import-image.bash")];
    let (mut senders, receivers): (Vec<_>, Vec<_>) = nodes.iter().map(|_| mpsc::channel(BUFFERED_CHUNK_COUNT)).unzip();
    let export = async move {
        let mut chunks = std::pin::pin!(engine.save_image(image));
        while let Some(chunk) = chunks.next().await.transpose()? {
            for sender in &mut senders {
                // An import that has ended reports its own result.
                let _ = sender.send(Ok(chunk.clone())).await;
            }
        }
        Ok(())
    };
    let imports = nodes.iter().zip(receivers).map(|(node, chunks)| node.run_with_input(&command, chunks));
    tokio::try_join!(export, try_join_all(Vec::from_iter(imports))).map(drop)
}

#[async_trait]
impl Action for LoadImage {
    async fn run(&self, context: &Context) -> Result<()> {
        Self::require_tag(&self.image)?;
        let cluster = context.cluster();
        let id = cluster.engine.obtain_image(&self.image, cluster.offline).await?.id;
        let nodes = match &self.node {
            Some(names) => cluster.nodes(names).await?,
            None => cluster.nodes.iter().collect(),
        };
        // Without a tag, the engine would export every tag of the repository.
        let image =
            &if crate::image::has_tag(&self.image) { self.image.clone() } else { format!("{}:latest", self.image) };
        let result = import_image(&cluster.engine, image, &nodes).await;
        result.map_err(|error| error.add_context(format_args!("loading {image}")))?;
        if self.node.is_none() {
            context.state::<LoadedImages>().lock().on_all_nodes.insert(self.image.clone(), id.clone());
        }
        context.state::<LoadedImages>().lock().names.insert(self.image.clone());
        context.recorder().record(EventKind::ImageLoaded { image: self.image.clone(), id });
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.accept("image", Self::require_tag(&self.image));
        if let Some(names) = &self.node {
            checker.nodes("node", names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_image_matches_only_its_own_digests() {
        let listing = "app:1 type sha256:aa 1MiB\nsha256:bb type sha256:aa 1MiB\nother:1 type sha256:cc 1MiB";
        let matches = |digest| listing_has_digest(listing, "app:1", digest);
        assert!(matches("sha256:aa") && matches("sha256:bb") && !matches("sha256:cc"));
    }

    #[test]
    fn digest_matches_image_id_or_repo_digest_in_full() {
        let matches = |digest| has_digest("sha256:aa", &["example.com/app@sha256:bb".into()], digest);
        assert!(matches("sha256:aa") && matches("sha256:bb"));
        assert!(!matches("sha256:b") && !matches("bb") && !matches(""));
    }
}
