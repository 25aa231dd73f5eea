//! Releases and systems, through the command, with the real Helm and real clusters.

#[path = "releases/helm.rs"]
mod helm;
#[path = "releases/kind_configs.rs"]
mod kind_configs;
#[path = "releases/pod_disruptions.rs"]
mod pod_disruptions;
mod support;
#[path = "releases/systems.rs"]
mod systems;

use std::{path::Path, process::Command};

use support::TestWorkspace;

/// Returns a workspace with a copy of `tests/releases/data`.
fn create_workspace() -> TestWorkspace {
    let (workspace, data) = (TestWorkspace::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/releases/data/."));
    assert!(Command::new("cp").args(["-R", data]).arg(workspace.path("")).status().unwrap().success());
    workspace
}

/// Returns a `PATH` that starts with the Helm of this `major` version, which `ci/setup --tests` installs.
fn build_helm_path(major: u8) -> String {
    let target_directory = Path::new(env!("CARGO_BIN_EXE_unkind")).ancestors().nth(2).unwrap();
    let directory = target_directory.join(format!("helm-{major}"));
    assert!(directory.join("helm").exists(), "{} has no helm; run `ci/setup --tests`", directory.display());
    format!("{}:{}", directory.display(), std::env::var("PATH").unwrap())
}
