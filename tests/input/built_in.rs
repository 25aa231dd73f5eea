//! The scenarios that the crates in `scenarios/` embed.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};
use unkind::Scenario;

use crate::{printed, support::TestWorkspace};

fn load_scenario_files() -> Vec<Scenario> {
    Scenario::from_path(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios")).unwrap()
}

fn list_built_in_scenarios() -> Vec<Scenario> {
    let areas = [
        unkind_scenarios_apiserver::scenarios(),
        unkind_scenarios_etcd::scenarios(),
        unkind_scenarios_nodes::scenarios(),
        unkind_scenarios_pki::scenarios(),
        unkind_scenarios_workloads::scenarios(),
    ];
    areas.into_iter().flat_map(Result::unwrap).collect()
}

#[test]
fn every_scenario_file_is_built_in() {
    let scenarios = list_built_in_scenarios();
    for scenario in load_scenario_files() {
        let is_embedded = scenarios.iter().any(|built_in| built_in.get_source_text() == scenario.get_source_text());
        assert!(is_embedded, "add {} to `embedded_scenarios!` in its crate's lib.rs", scenario.file().unwrap());
    }
    let entries: Vec<Value> = serde_json::from_str(&printed("list --json")).unwrap();
    let names: BTreeSet<&str> = entries.iter().map(|entry| entry["name"].as_str().unwrap()).collect();
    assert_eq!(names, scenarios.iter().map(|scenario| scenario.name.as_str()).collect());
    assert!(names.iter().all(|name| !name.contains('.')), "`run` takes an argument with a dot for a path");
    let core_entries: Vec<Value> = serde_json::from_str(&printed("list --json --tag core")).unwrap();
    assert!(core_entries.iter().any(|entry| entry["name"] == "oidc-flags" && entry["tags"][0] == "core"));
}

#[test]
fn every_built_in_scenario_is_valid_as_a_copy_outside_its_directory() {
    let (workspace, scenarios) = (TestWorkspace::new(), list_built_in_scenarios());
    for scenario in &scenarios {
        // Each `show` parses all built-in files, so it runs for one YAML scenario and for those written in Rust.
        let text = match scenario.get_source_text() {
            Some(text) if scenario.name != "oidc-flags" => text.into(),
            _ => printed(&format!("show {}", scenario.name)),
        };
        workspace.write(&format!("copies/{}.yaml", scenario.name), &text);
    }
    let stdout = workspace.unkind("check copies").assert().success().get_output().stdout.clone();
    assert_eq!(String::from_utf8(stdout).unwrap().lines().count(), scenarios.len());
}

#[test]
fn every_scenario_file_survives_a_yaml_round_trip() {
    for scenario in load_scenario_files() {
        let text = scenario.to_yaml();
        let loaded = Scenario::from_yaml(&scenario.name, &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!(json!(loaded), json!(scenario));
    }
}
