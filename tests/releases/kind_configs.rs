//! Users' kind configs.

use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use serde_json::json;

use crate::create_workspace;

#[test]
fn full_dns_domain_etcd_directory_and_host_ports_follow_the_config() {
    create_workspace().unkind("run custom-config.yaml").assert().success();
}

#[test]
fn full_scenario_installs_its_own_pod_network() {
    create_workspace().unkind("run no-cni.yaml").assert().success();
}

#[test]
fn full_each_node_runs_its_own_image() {
    let workspace = create_workspace();
    let mut build: Command = workspace.command("image build --kubernetes 1.33");
    let image = String::from_utf8(build.assert().success().get_output().stdout.clone()).unwrap();
    let nodes = json!([{"role": "control-plane"}, {"role": "worker", "image": image.trim()}]);
    workspace.write(
        "mixed.kind.yaml",
        &json!({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": nodes}).to_string(),
    );
    let steps = r"cluster: mixed.kind.yaml
steps:
  - exec: {node: unkind-control-plane, command: kubelet --version, output: v1\.34}
  - exec: {node: unkind-worker, command: kubelet --version, output: v1\.33}
  - ready: {within: 60s}";
    workspace.scenario("mixed", steps).unkind("run mixed.yaml").assert().success();
}
