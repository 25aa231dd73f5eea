//! Runs plans on clusters: one by one in a test, or many side by side.

mod attach;
mod evidence;
mod execution;
mod identity;
mod initializer;
mod input_files;
mod interrupt;
mod kept;
mod lab;
mod prepared;
mod shard;
mod suite;
pub mod testing;
#[cfg(test)]
mod tests;

pub use interrupt::interruption;
pub use kept::KeptCluster;
pub use lab::Lab;
pub use prepared::PreparedCluster;
pub use suite::{ClusterSource, PlannedRun, Suite, default_jobs};
