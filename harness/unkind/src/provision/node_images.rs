//! Chooses the image of each node, which a kind config may set for each one.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::{ClusterProvisioner, Order, Settings};
use crate::{
    cluster::{Cluster, Member, Role},
    engine::Engine,
    history::Recorder,
    image::{NodeImage, Release},
    model::{Error, Result},
};

/// `--node-image` takes precedence over the config, as kind's `--image` does.
fn find_image_name<'a>(order: &'a Order, member: &Member) -> Option<&'a str> {
    let configured_name = order.topology.get_node_config(member)["image"].as_str().filter(|name| !name.is_empty());
    order.settings.node_image.as_deref().or(configured_name)
}

pub(crate) async fn select_node_image(
    engine: &Engine,
    order: &Order,
    member: &Member,
    recorder: &Recorder,
) -> Result<NodeImage> {
    let Settings { kubernetes, offline, .. } = &order.settings;
    NodeImage::select_image(
        engine,
        find_image_name(order, member),
        &kubernetes.clone().unwrap_or_default(),
        *offline,
        recorder,
    )
    .await
}

/// Returns the images that differ from `first_image`, which is that of the first control plane, by node name.
pub(super) async fn select_other_images(
    engine: &Engine,
    order: &Order,
    first_image: &NodeImage,
    recorder: &Recorder,
) -> Result<BTreeMap<String, NodeImage>> {
    let (members, mut images) = (&order.topology.members, BTreeMap::new());
    let first_name = find_image_name(order, &members[0]);
    for member in
        members.iter().filter(|member| member.role != Role::Spare && find_image_name(order, member) != first_name)
    {
        let image = select_node_image(engine, order, member, recorder).await?;
        if image.kubeadm_patch.is_some() != first_image.kubeadm_patch.is_some() {
            let message = format!("{} and {} have different pod networks", first_image.origin, image.origin);
            return Err(Error::invalid(message).with_hint("use official images for all nodes, or built ones for all"));
        }
        images.extend((image.id != first_image.id).then(|| (member.name.clone(), image)));
    }
    Ok(images)
}

impl ClusterProvisioner<'_> {
    pub(super) fn get_node_image(&self, member: &Member) -> &NodeImage {
        self.other_images.get(&member.name).unwrap_or(&self.image)
    }

    /// Gives the nodes of another image the control plane's kube-proxy and CoreDNS, which they would otherwise pull.
    pub(super) async fn share_control_plane_images(&self, cluster: &Cluster) -> Result<()> {
        if self.other_images.is_empty() {
            return Ok(());
        }
        let release = Release::open(self.engine, &self.image, true).await?;
        // The spare node is a copy of the last one.
        let nodes = cluster
            .nodes
            .iter()
            .filter(|node| node.role() == Role::Spare || self.other_images.contains_key(node.name()));
        let result = try_join_all(nodes.map(|node| node.import_release_images(&release))).await.map(drop);
        release.close().await.and(result)
    }
}
