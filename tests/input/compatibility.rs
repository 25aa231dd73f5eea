//! Files of release 0.1.0, which every later release must load. The results were written by that release's binary.

use std::path::Path;

use predicates::str::contains;
use serde_json::Value;

use crate::{
    results::{read_file, run_command},
    support::{TestWorkspace, engine::output_of},
};

fn copy_fixtures() -> TestWorkspace {
    let workspace = TestWorkspace::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/0.1.0/.");
    output_of("cp", &["-R", fixtures.to_str().unwrap(), workspace.path("").to_str().unwrap()]);
    workspace
}

#[test]
fn released_input_files_are_valid() {
    run_command(&copy_fixtures(), "check scenario.yaml system.yaml")
        .success()
        .stdout(contains("ok: released/faulty, released/fixed"))
        .stdout(contains("dns-restart"));
}

#[test]
fn released_results_keep_their_verdicts_and_are_archived() {
    let workspace = copy_fixtures();
    let list_verdicts = |runs: &[Value]| -> Vec<_> {
        runs.iter().map(|run| ["name", "verdict", "message"].map(|field| run[field].clone())).collect()
    };
    let report: Value = serde_json::from_str(&read_file(&workspace, "results/report.json")).unwrap();
    run_command(&workspace, "report results --out out").code(3);
    assert_eq!(list_verdicts(&workspace.runs()), list_verdicts(report["runs"].as_array().unwrap()));
    run_command(&workspace, "run scenario.yaml --out results").code(3).stderr(contains("earlier/1"));
}

/// Asserts that `actual` has every field of `expected` with the same value. It may have more fields.
fn assert_superset(actual: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| assert_superset(&actual[key], field, &format!("{path}.{key}")));
        }
        Value::Array(items) => {
            assert_eq!(actual.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_superset(&actual[index], item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

/// These were saved on real clusters. Their evidence files are omitted.
#[test]
fn released_cluster_results_keep_every_field_and_their_faults() {
    for (directory, exit_code, expected_text) in [
        ("cluster-results", 1, "ready: not ready within 20 s: kube-controller-manager on control-plane is paused"),
        ("qualification", 0, "etcd-restart  single 1.34.3  passed   7.3 s     -               4.0 s       300 s"),
    ] {
        let workspace = copy_fixtures();
        let report: Value = serde_json::from_str(&read_file(&workspace, &format!("{directory}/report.json"))).unwrap();
        run_command(&workspace, &format!("report {directory} --out out"))
            .code(exit_code)
            .stdout(contains(expected_text));
        let runs = workspace.runs();
        for expected in report["runs"].as_array().unwrap() {
            let actual = runs.iter().find(|run| run["name"] == expected["name"]).unwrap();
            assert_superset(actual, expected, directory);
        }
        assert!(read_file(&workspace, "out/index.html").contains("<td>fault of "), "{directory} shows no fault");
    }
}
