//! The engine's images.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use bollard::{
    models::ImageInspect,
    query_parameters::{
        CreateImageOptions, ExportImageOptions, ImportImageOptions, InspectImageOptions, ListImagesOptions,
        RemoveImageOptions,
    },
};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use tokio::process::Command;

use super::Engine;
use crate::{
    host::process,
    model::{Error, ErrorContext, Result},
};

#[derive(Clone, Debug)]
pub(crate) struct ImageInfo {
    pub id: String,
    /// Each is `NAME@DIGEST`.
    pub repo_digests: Vec<String>,
    pub labels: HashMap<String, String>,
    /// The entrypoint, followed by the default arguments.
    pub command: Vec<String>,
}

impl ImageInfo {
    fn from_inspection(inspection: ImageInspect) -> Self {
        let config = inspection.config.unwrap_or_default();
        Self {
            id: inspection.id.unwrap_or_default(),
            repo_digests: inspection.repo_digests.unwrap_or_default(),
            labels: config.labels.unwrap_or_default(),
            command: config.entrypoint.into_iter().chain(config.cmd).flatten().collect(),
        }
    }
}

/// The settings of an image that is committed from a container.
pub(crate) struct ImageConfig {
    pub entrypoint: Vec<String>,
    pub labels: HashMap<String, String>,
    pub stop_signal: &'static str,
}

pub(crate) enum ImageLookup {
    Found(ImageInfo),
    /// The engine works, but neither it nor a registry supplies the image.
    Unavailable {
        reason: String,
    },
}

impl Engine {
    pub(crate) async fn find_image(&self, name: &str) -> Result<Option<ImageInfo>> {
        let request = self.docker.inspect_image(name, None::<InspectImageOptions>);
        // The status for a malformed name is 400.
        let inspection = self.call_unless_status(&format!("image inspect {name}"), &[400, 404], request).await?;
        Ok(inspection.map(ImageInfo::from_inspection))
    }

    /// Returns the image `name`. A missing image is pulled, unless `offline` is set.
    pub(crate) async fn obtain_image(&self, name: &str, offline: bool) -> Result<ImageInfo> {
        match self.find_or_pull_image(name, offline).await? {
            ImageLookup::Found(image) => Ok(image),
            ImageLookup::Unavailable { reason } => {
                Err(Error::inconclusive(format!("the engine has no image {name}, and {reason}"))
                    .with_hint("build it, or add it with `docker pull` or `docker load`"))
            }
        }
    }

    /// As [`Engine::obtain_image`], but only a failure of the engine or of the host is an error.
    pub(crate) async fn find_or_pull_image(&self, name: &str, offline: bool) -> Result<ImageLookup> {
        if let Some(image) = self.find_image(name).await? {
            return Ok(ImageLookup::Found(image));
        }
        if offline {
            return Ok(ImageLookup::Unavailable { reason: "unkind is offline".into() });
        }
        // Unlike the API, the CLI uses the user's registry logins and credential helpers.
        let mut command = Command::new(Self::locate_cli()?);
        let pull = process::run(command.args(["pull", "--quiet", "--", name]), |_| ());
        let output = self.try_call(&format!("pull {name}"), 3 * self.get_bulk_timeout(), pull).await??;
        match self.find_image(name).await? {
            Some(image) => Ok(ImageLookup::Found(image)),
            // Registries, proxies and resolvers word their errors in too many ways to list, so the local one is matched.
            None if output.stderr.contains("no space left on device") => {
                Err(Error::inconclusive(format!("pulling {name} failed: {}", output.summary()))
                    .with_hint("free disk space with `unkind clean --images` or `docker system prune`"))
            }
            None => Ok(ImageLookup::Unavailable { reason: format!("pulling it failed: {}", output.summary()) }),
        }
    }

    pub(crate) fn locate_cli() -> Result<std::path::PathBuf> {
        process::find("docker", "install Docker's command-line client; kind needs it too")
    }

    /// Creates the image `name` from a tar archive of a root file system. The engine tags it only when it is complete.
    pub(crate) async fn import_root_archive(&self, archive: &Path, name: &str, changes: Vec<String>) -> Result<()> {
        let file = tokio::fs::File::open(archive).await.or_inconclusive("opening the root file system")?;
        let body = bollard::body_try_stream(tokio_util::io::ReaderStream::with_capacity(file, 1 << 20));
        let options =
            CreateImageOptions { from_src: Some("-".into()), repo: Some(name.into()), changes, ..Default::default() };
        let request = self.docker.create_image(Some(options), Some(body), None).try_collect::<Vec<_>>();
        self.call_with_timeout(&format!("import {name}"), self.get_bulk_timeout(), request).await.map(drop)
    }

    pub(crate) async fn load_image(&self, archive: Vec<u8>) -> Result<()> {
        let body = bollard::body_full(archive.into());
        let request = self.docker.import_image(ImportImageOptions::default(), body, None).try_collect::<Vec<_>>();
        self.call_with_timeout("load", self.get_bulk_timeout(), request).await.map(drop)
    }

    pub(crate) fn save_image(&self, name: &str) -> impl Stream<Item = Result<Bytes>> {
        self.call_streaming(format!("save {name}"), self.docker.export_image(name, None::<ExportImageOptions>))
    }

    /// Returns the ID of each image by its name. That of a missing image is empty.
    pub(crate) async fn read_image_ids(&self, names: Vec<String>) -> Result<BTreeMap<String, String>> {
        let mut image_ids = BTreeMap::new();
        for name in names {
            let id = self.find_image(&name).await?.map_or_default(|image| image.id);
            image_ids.insert(name, id);
        }
        Ok(image_ids)
    }

    /// Removes the matching images that are not in use, except those in `keep`. Returns their names.
    pub(crate) async fn remove_images(&self, reference: &str, keep: &[&str]) -> Result<Vec<String>> {
        let filters = Some(HashMap::from([("reference".into(), vec![reference.into()])]));
        let request = self.docker.list_images(Some(ListImagesOptions { filters, ..Default::default() }));
        let prefix = reference.trim_suffix('*');
        let mut removed = Vec::new();
        for name in self.call("image ls", request).await?.into_iter().flat_map(|image| image.repo_tags) {
            if name.starts_with(prefix) && !keep.contains(&name.as_str()) {
                let request = self.docker.remove_image(&name, None::<RemoveImageOptions>, None);
                let response = self.call_unless_status(&format!("image rm {name}"), &[404, 409], request).await?;
                removed.extend(response.map(|_| name));
            }
        }
        Ok(removed)
    }
}
