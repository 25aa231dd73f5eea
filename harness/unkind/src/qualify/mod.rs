//! Puts the user's own system through a cluster's life: a run for each disruption, on a cluster of its own.

mod leader_faults;
mod leaders;
mod plan;
mod pod_faults;
mod release_change;
mod run_steps;
mod standard;
mod target_node;

pub use plan::Qualification;
pub use release_change::{RELEASE_ROLLBACK, RELEASE_UPGRADE, add_implied_upgrade};

pub use crate::system::{Disruption, Matrix, Need, System};
