//! Runs that must not pass, and whose verdict a step's `fails` cannot assert.

mod support;

use support::TestWorkspace;

const CONFIG_MAPS: &str = "steps:
  - run: {command: kubectl create configmap cache; kubectl create configmap ledger}
  - monitor: {name: cache monitor, always: {kind: ConfigMap, name: cache}}
  - monitor: {name: ledger monitor, always: {kind: ConfigMap, name: ledger}}
  - run: {command: kubectl delete configmap cache ledger}";

/// Runs one scenario, and asserts its verdict and parts of its message.
fn assert_verdict(body: &str, expected_verdict: &str, expected_parts: &[&str]) {
    let workspace = TestWorkspace::new();
    workspace.scenario("case", body).unkind("run case.yaml --out out").assert().failure();
    let run = &workspace.runs()[0];
    let message = run["message"].as_str().unwrap();
    assert!(run["verdict"] == expected_verdict && expected_parts.iter().all(|part| message.contains(part)), "{run}");
}

#[test]
fn fails_hides_only_the_monitor_that_it_matches() {
    let body = format!("{CONFIG_MAPS}\n  - {{fails: there is no ConfigMap cache, verify: {{}}}}");
    assert_verdict(&body, "failed", &["ledger monitor", "there is no ConfigMap ledger"]);
}

#[test]
fn violated_monitors_are_reported_when_a_step_fails() {
    let body = format!("{CONFIG_MAPS}\n  - run: {{command: exit 4}}");
    assert_verdict(&body, "failed", &["exited with 4", "cache monitor", "ledger monitor"]);
}

#[test]
fn full_a_monitors_name_is_no_symptom() {
    let verify = "  - verify: {monitor: cache monitor}";
    let body = format!("reproduces: {{failsAt: verify, symptom: cache monitor}}\n{CONFIG_MAPS}\n{verify}");
    assert_verdict(&body, "failed", &["there is no ConfigMap cache"]);
}

#[test]
fn full_a_hung_sample_does_not_satisfy_consistently() {
    let body = "steps:\n  - consistently: {for: 2s, run: {command: 'test -e polled || { touch polled; sleep 6; }'}}";
    assert_verdict(body, "error", &["one sample hung for"]);
}
