//! The engine's named volumes.

use std::collections::HashMap;

use bollard::{
    models::VolumeCreateRequest,
    query_parameters::{ListVolumesOptions, RemoveVolumeOptions},
};

use super::{Engine, resource_group::build_label_filter};
use crate::model::Result;

impl Engine {
    /// Creates the volume unless it exists, and returns the labels that it has.
    pub(crate) async fn ensure_volume(
        &self,
        name: &str,
        labels: HashMap<String, String>,
    ) -> Result<HashMap<String, String>> {
        let request = VolumeCreateRequest { name: Some(name.into()), labels: Some(labels), ..Default::default() };
        Ok(self.call(&format!("volume create {name}"), self.docker.create_volume(request)).await?.labels)
    }

    /// Returns the name of each volume that has `label`, with the label's value.
    pub(crate) async fn list_labelled_volumes(&self, label: &str) -> Result<Vec<(String, String)>> {
        let options = ListVolumesOptions { filters: build_label_filter(label.into()) };
        let volumes = self.call("volume ls", self.docker.list_volumes(Some(options))).await?.volumes;
        let volumes = volumes.into_iter().flatten();
        Ok(volumes.filter_map(|mut volume| Some((volume.name, volume.labels.remove(label)?))).collect())
    }

    /// Removes the volume unless a container uses it, and returns whether it did.
    pub(crate) async fn remove_volume(&self, name: &str) -> Result<bool> {
        let request = self.docker.remove_volume(name, None::<RemoveVolumeOptions>);
        Ok(self.call_unless_status(&format!("volume rm {name}"), &[404, 409], request).await?.is_some())
    }
}
