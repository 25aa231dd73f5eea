//! The standard disruptions that inject faults into a system's pods.

use predicates::str::contains;

use crate::create_workspace;

#[test]
fn full_system_with_leader_election_passes_the_pod_disruptions() {
    let workspace = create_workspace();
    let names = "pod-kill,api-partition,dns-outage,leader-failover,leader-pause";
    workspace.unkind(&format!("qualify leaders/elected.yaml --only {names} --out out")).assert().success();
    let target_counts: Vec<usize> =
        workspace.runs().iter().map(|run| run["target"]["pods"].as_array().unwrap().len()).collect();
    assert_eq!(target_counts, [2, 2, 2, 1, 1]);
}

#[test]
fn full_standby_that_never_takes_over_fails() {
    create_workspace()
        .unkind("qualify leaders/static.yaml --only leader-failover")
        .assert()
        .code(1)
        .stdout(contains("no other pod has taken over from Pod default/elector-"));
}
