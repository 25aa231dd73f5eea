//! Provisions a cluster: a clone of a snapshot, or a new one from kind.

mod cache;
mod containers;
mod dns;
pub mod doctor;
mod kind;
mod network;
mod node_images;
mod provisioner;
mod settings;
mod snapshot;
mod startup;

pub use cache::clear_snapshots;
pub(crate) use node_images::select_node_image;
use provisioner::ClusterProvisioner;
pub(crate) use provisioner::{ClusterInitializer, ProvisionedCluster, provision_cluster};
pub use settings::{Order, Settings};
