//! The binaries and images of a Kubernetes release, read out of its node image.

use bytes::Bytes;
use futures::Stream;

use super::NodeImage;
use crate::{
    engine::{ContainerSpec, Engine, ResourceGroup},
    model::Result,
};

/// A container of the node image, which is not running.
pub(crate) struct Release<'a> {
    engine: &'a Engine,
    group: ResourceGroup,
}

impl<'a> Release<'a> {
    /// The path of the archive of its images, which exists if it was opened `with_images`.
    pub(crate) const IMAGES: &'static str = "/var/opt/images.tar";

    pub(crate) async fn open(engine: &'a Engine, image: &NodeImage, with_images: bool) -> Result<Self> {
        let group = ResourceGroup::new(engine, false)?;
        let command = ["bash", "-c", include_str!("scripts/export-images.bash"), "bash", Self::IMAGES];
        let spec = ContainerSpec::for_command(&image.id, group.get_labels(), &command).with_declared_volume("/var");
        engine.create_container(&group.name, spec).await?;
        if with_images {
            engine
                .run_container(&group.name)
                .await
                .map_err(|error| error.add_context(format_args!("reading {}", image.origin)))?;
        }
        Ok(Self { engine, group })
    }

    /// Streams a tar archive of the file `path`.
    pub(crate) fn download_archive(&self, path: &str) -> impl Stream<Item = Result<Bytes>> + use<> {
        self.engine.download_archive(&self.group.name, path)
    }

    pub(crate) async fn close(self) -> Result<()> {
        self.group.remove().await
    }
}
