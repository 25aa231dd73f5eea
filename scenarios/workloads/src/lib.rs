//! Scenarios about workloads: StatefulSets that stall, and pods that will not move.

use unkind::{Result, Scenario, embedded_scenarios};

/// Every scenario of this area.
pub fn scenarios() -> Result<Vec<Scenario>> {
    embedded_scenarios!(
        "library/crashing-pods-block-drain.yaml",
        "library/ordered-start-deadlock.yaml",
        "library/statefulset-no-rollback.yaml",
        "library/statefulset-on-dead-node.yaml"
    )
}
