//! Scenarios about certificates and keys: rotating, renewing and outliving them.

use unkind::{Result, Scenario, embedded_scenarios};

/// Every scenario of this area.
pub fn scenarios() -> Result<Vec<Scenario>> {
    embedded_scenarios!(
        "core/ca-rotation-broken-statefulset.yaml",
        "core/ca-rotation-nested-budgets.yaml",
        "core/ca-rotation-stale-pods.yaml",
        "core/ca-rotation-statefulsets.yaml",
        "library/ca-not-reloaded.yaml",
        "library/join-after-ca-change.yaml",
        "library/kubelet-certificate-expired.yaml",
        "library/renewed-not-restarted.yaml",
        "library/signing-key-swapped.yaml",
        "library/two-ca-bundle.yaml"
    )
}
