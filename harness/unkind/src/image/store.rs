//! The volume from which all nodes of an image read its unpacked container images.
//!
//! Those are the lower directories of the pods' overlay mounts, and must not be on a node's root file system. With the
//! engine's fuse-overlayfs driver, a copy-up holds the host disk's rename lock while it waits for fuse-overlayfs, and a
//! concurrent rename makes fuse-overlayfs wait for that lock: a deadlock of every container on the host.

use std::{collections::HashMap, fs};

use super::NodeImage;
use crate::{
    engine::{ContainerSpec, Engine, OWNER_LABEL, RESOURCE_LABEL, ResourceGroup},
    history::Recorder,
    host::directories,
    model::{Error, Result},
};

const MOUNT_PATH: &str = "/unkind/store";
const IMAGE_LABEL: &str = "local.unkind.image";
/// Distinguishes a volume from an earlier one of the same name.
const INSTANCE_LABEL: &str = "local.unkind.instance";

impl NodeImage {
    fn get_store_volume_name(&self) -> String {
        format!("unkind-store-{:.12}", self.id.trim_prefix("sha256:"))
    }

    /// The `docker run` option that mounts the store into a node.
    pub(crate) fn get_store_mount_option(&self) -> String {
        format!(
            "--mount=type=volume,source={},target={MOUNT_PATH},readonly,volume-nocopy",
            self.get_store_volume_name()
        )
    }

    /// Creates and populates the store volume, unless that has been done.
    pub(super) async fn ensure_store_volume(&self, engine: &Engine, recorder: &Recorder) -> Result<()> {
        let name = self.get_store_volume_name();
        let _lock =
            directories::acquire_lock(&name, || recorder.progress("waiting for the image store's volume")).await?;
        let instance_id = self.create_store_volume(engine, &name).await?;
        // Reading the volume's own marker would cost each run a container.
        let marker_path = self.tools.with_file_name(&name);
        if fs::read_to_string(&marker_path).is_ok_and(|populated_id| populated_id == instance_id) {
            return Ok(());
        }
        recorder.progress(format!("populating the volume {name}; this is done once"));
        self.populate_store_volume(engine, &name)
            .await
            .map_err(|error| error.add_context(format!("populating {name}")))?;
        directories::write_atomically(&marker_path, instance_id, 0o600)
    }

    /// Returns the volume's instance ID.
    async fn create_store_volume(&self, engine: &Engine, name: &str) -> Result<String> {
        let instance_id = format!("{:016x}", fastrand::u64(..));
        let labels =
            [(RESOURCE_LABEL, name), (OWNER_LABEL, "image"), (IMAGE_LABEL, &self.id), (INSTANCE_LABEL, &instance_id)];
        let labels = HashMap::from(labels.map(|(label, value)| (label.to_owned(), value.to_owned())));
        let mut actual_labels = engine.ensure_volume(name, labels.clone()).await?;
        // If the volume is pruned just before a node mounts it, the engine creates an empty one without labels.
        if !actual_labels.contains_key(INSTANCE_LABEL) && engine.remove_volume(name).await? {
            actual_labels = engine.ensure_volume(name, labels).await?;
        }
        actual_labels.remove(INSTANCE_LABEL).ok_or_else(|| {
            Error::inconclusive(format!("the volume {name} is in use, and lacks the label {INSTANCE_LABEL}"))
                .with_hint("run `unkind clean`, and remove the containers that mount it")
        })
    }

    async fn populate_store_volume(&self, engine: &Engine, name: &str) -> Result<()> {
        let group = ResourceGroup::new(engine, false)?;
        let command = ["bash", "-c", include_str!("scripts/populate-store.bash")];
        let spec =
            ContainerSpec::for_command(&self.id, group.get_labels(), &command).with_volume_mount(Some(name), "/volume");
        engine.create_container(&group.name, spec).await?;
        engine.run_container(&group.name).await?;
        group.remove().await
    }

    /// Removes the store volumes whose image no longer exists, and returns their names.
    pub async fn remove_orphaned_stores(engine: &Engine) -> Result<Vec<String>> {
        let mut removed = Vec::new();
        for (volume_name, image_id) in engine.list_labelled_volumes(IMAGE_LABEL).await? {
            if engine.find_image(&image_id).await?.is_none() && engine.remove_volume(&volume_name).await? {
                removed.push(volume_name);
            }
        }
        Ok(removed)
    }
}
