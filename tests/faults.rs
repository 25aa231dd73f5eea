//! `unkind cluster revert-faults` on a real cluster.

mod support;

use std::fs;

use predicates::str::contains;
use support::{ClusterGuard, TestWorkspace, engine::output_of, running::Running};

const STEPS: &str = r#"steps:
  - run: {command: 'echo "$CLUSTER" >cluster.part; mv cluster.part cluster'}
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: {name: db}
          spec:
            selector: {matchLabels: {app: db}}
            template:
              metadata: {labels: {app: db}}
              spec:
                terminationGracePeriodSeconds: 0
                containers: [{name: db, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
  - eventually: {within: 60s, rollout: {kind: StatefulSet, name: db}}
  - partition: {pods: {name: db-0}, from: apiserver}
  - degradeNetwork: {node: control-plane, delay: 1ms}
  - throttleDisk: {component: etcd, iops: 1000}
  - pause: {pods: {name: db-0}}
  - breakStatefulSet: {name: db, by: missingImage}
  - cordon: {node: control-plane}
  - stop: {component: kube-scheduler, mode: fast}
  - partition: {apiserverFromEtcd: control-plane}
  - pause: {component: kubelet}
  - starve: {node: control-plane, cpu: 1}
  - pause: {node: control-plane}
  - run: {command: touch injected; exec sleep 600}"#;

const EXPECTED_OUTPUT: &str = "resumed node control-plane
removed the CPU limit of node control-plane
resumed kubelet on control-plane
healed the partition of kube-apiserver from etcd on control-plane
started kube-scheduler on control-plane
uncordoned node control-plane
repaired StatefulSet default/db
resumed container db of pod default/db-0
removed the disk limits of container etcd of pod kube-system/etcd-unkind-control-plane
restored the network of node control-plane
healed the partition of pod default/db-0 from the apiserver
";

#[test]
fn revert_faults_repairs_the_cluster_of_a_killed_run() {
    let workspace = TestWorkspace::new();
    let mut run = Running::start(&mut workspace.scenario("faults", STEPS).command("run faults.yaml --keep"));
    run.wait_until("the first step", || workspace.path("cluster").exists());
    let cluster_file = fs::read_to_string(workspace.path("cluster")).unwrap();
    let name = cluster_file.trim();
    let _guard = ClusterGuard(&workspace, name);
    let revert_faults = || workspace.unkind(&format!("cluster revert-faults {name}")).assert();

    run.wait_until("the last fault", || workspace.path("injected").exists());
    revert_faults().code(3).stderr(contains("is in use by another unkind process"));
    run.signal("KILL");
    run.end();
    revert_faults().success().stdout(EXPECTED_OUTPUT);
    revert_faults().success().stdout(contains("has no active fault"));

    // The rollout needs etcd, the scheduler, the kubelet, a schedulable node and the original template.
    let container = format!("{name}-control-plane");
    let run_on_node = |command: &str| output_of("docker", &["exec", &container, "sh", "-c", command]);
    let rollout =
        run_on_node("kubectl --kubeconfig /etc/kubernetes/admin.conf rollout status statefulset/db --timeout 120s");
    assert!(rollout.contains("complete"), "{rollout}");
    assert!(!run_on_node("nft list tables").contains("unkind_partition"));
    assert!(!run_on_node("iptables-save").contains("30059"));
    let write_limits = run_on_node("find /sys/fs/cgroup -name 'blkio.throttle.write_*' -o -name io.max | xargs cat");
    assert_eq!(write_limits.trim(), "");
    assert_eq!(output_of("docker", &["inspect", "--format", "{{.HostConfig.CpuQuota}}", &container]).trim(), "-1");
}
