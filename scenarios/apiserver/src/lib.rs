//! Scenarios about the apiserver: its flags, and how it authenticates and admits.

use unkind::{Result, Scenario, embedded_scenarios};

/// Every scenario of this area.
pub fn scenarios() -> Result<Vec<Scenario>> {
    embedded_scenarios!(
        "core/oidc-flags.yaml",
        "library/anonymous-auth-off.yaml",
        "library/manifest-backup.yaml",
        "library/oidc-ca-not-mounted.yaml",
        "library/oidc-issuer-in-cluster.yaml",
        "library/oidc-key-cached.yaml",
        "library/ready-before-oidc.yaml",
        "library/webhook-blocks-itself.yaml",
        "library/webhook-hangs.yaml"
    )
}
