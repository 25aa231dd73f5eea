//! Scenarios about nodes: their kubelets, and upgrades.

use unkind::{Result, Scenario, embedded_scenarios};

/// Every scenario of this area.
pub fn scenarios() -> Result<Vec<Scenario>> {
    embedded_scenarios!(
        "core/node-upgrade-csr.yaml",
        "library/kubelet-restart-unready.yaml",
        "library/upgrade-drops-flags.yaml",
        "library/upgrade-health-job.yaml"
    )
}
