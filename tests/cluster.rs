//! The command on real clusters. Names that start with `full_` are the slow tier.

mod support;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::{Child, Stdio},
    sync::mpsc,
};

use predicates::str::contains;
use support::{
    TestWorkspace,
    engine::{output_of, present},
    running::Running,
};

/// A step that notes the cluster's name and volumes in the file `made`.
const NOTE_WHAT_WAS_MADE: &str = r#"
  - run:
      command: |
        kind get clusters | grep -x "$CLUSTER" >made.part
        docker inspect --format '{{range .Mounts}}{{println .Name}}{{end}}' $(docker ps -q --filter "name=$CLUSTER") | grep . | grep -v ^unkind-store- >>made.part
        mv made.part made"#;

/// Those of the noted things that the engine still has.
fn leftovers(workspace: &TestWorkspace) -> Vec<String> {
    let made = fs::read_to_string(workspace.path("made")).unwrap();
    assert!(made.lines().count() > 1, "a cluster has a name and a volume");
    present(&made)
}

fn host_sysctls() -> Vec<String> {
    let names = [
        "vm/overcommit_memory",
        "vm/panic_on_oom",
        "kernel/panic",
        "kernel/panic_on_oops",
        "kernel/keys/root_maxkeys",
        "kernel/keys/root_maxbytes",
        "kernel/core_pattern",
        "kernel/pid_max",
        "fs/file-max",
        "fs/nr_open",
    ];
    names.iter().map(|name| fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default()).collect()
}

#[test]
fn a_cold_run_of_ones_own_config_reports_its_failure_and_leaves_the_host_as_found() {
    let workspace = TestWorkspace::new();
    let nodes = "[{role: control-plane, extraMounts: [{hostPath: ./shared, containerPath: /shared}]}]";
    workspace.write(
        "configs/mine.yaml",
        &format!("apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nname: theirs\nnodes: {nodes}"),
    );
    workspace.write("configs/shared/hello", "from the host").write("kubeconfig", "the user's own");
    let steps = format!(
        "cluster: configs/mine.yaml\nsteps:{NOTE_WHAT_WAS_MADE}
  - exec: {{node: all, command: cat /shared/hello, output: from the host}}
  - exec: {{node: all, command: echo 1 >/proc/sys/vm/swappiness, exitCode: 1, output: Read-only}}
  - {{name: <never>, eventually: {{within: 1s, giveUp: 1s, object: {{apiVersion: v1, kind: Pod, name: none}}}}}}
  - ready: {{within: 9s}}"
    );
    let before = host_sysctls();
    let mut run = workspace.scenario("fails", &steps).unkind("run fails.yaml --cold --out out");
    run.env("KUBECONFIG", workspace.path("kubeconfig"))
        .assert()
        .code(1)
        .stdout(contains("fails.yaml:13:5"))
        .stderr(contains("kind: Starting control-plane"));

    let run = &workspace.runs()[0];
    assert_eq!(
        (&run["verdict"], &run["cloned"], &run["kubernetes"]),
        (&"failed".into(), &false.into(), &"1.34.3".into())
    );
    assert_eq!(run["message"], "<never>: not true within 1 s: there is no Pod none");
    assert_eq!(
        run["steps"].as_array().unwrap().iter().map(|step| &step["status"]).collect::<Vec<_>>(),
        ["passed", "passed", "passed", "failed"]
    );
    assert_eq!(run["steps"][3]["budgetSeconds"], 1.0);
    assert!(fs::read_to_string(workspace.path("out/junit.xml")).unwrap().contains("<failure message=\"&lt;never&gt;"));
    assert_eq!((leftovers(&workspace), host_sysctls()), (Vec::new(), before));
    assert_eq!(fs::read_to_string(workspace.path("kubeconfig")).unwrap(), "the user's own");
}

#[test]
fn an_interrupted_run_leaves_a_report_and_nothing_else() {
    let workspace = TestWorkspace::new();
    workspace.scenario(
        "long",
        &format!(
            "steps:{NOTE_WHAT_WAS_MADE}\n  - run: {{command: 'echo $$ >pid.part; mv pid.part pid; exec sleep 600'}}"
        ),
    );
    let mut child = Running::start(&mut workspace.command("run long.yaml --repeat 3 --jobs 1 --out out"));
    child.wait_until("the long step", || workspace.path("pid").exists());
    child.signal("INT");
    assert_eq!(child.end().code(), Some(130));
    assert_eq!(workspace.runs().iter().map(|run| &run["verdict"]).collect::<Vec<_>>(), ["error"; 3]);
    assert_eq!(leftovers(&workspace), [""; 0]);
    assert!(!fs::exists(format!("/proc/{}", fs::read_to_string(workspace.path("pid")).unwrap().trim())).unwrap());
}

#[test]
fn full_clean_removes_a_killed_runs_cluster_and_spares_a_kept_one() {
    let (kept, killed) = (TestWorkspace::new(), TestWorkspace::new());
    kept.scenario("short", &format!("steps:{NOTE_WHAT_WAS_MADE}"))
        .unkind("run short.yaml --keep")
        .assert()
        .success()
        .stderr(contains("unkind cluster down"));
    let name = leftovers(&kept).remove(0);

    killed.scenario(
        "long",
        &format!("steps:{NOTE_WHAT_WAS_MADE}\n  - eventually: {{within: 9m, object: {{kind: Pod, name: none}}}}"),
    );
    let mut child = Running::start(&mut killed.command("run long.yaml"));
    child.wait_until("the first step", || killed.path("made").exists());
    child.signal("KILL");
    child.end();
    // A cache of its own, so that the other tests keep their snapshots.
    killed.unkind("clean").env("UNKIND_CACHE", killed.path("cache")).assert().success();
    assert_eq!(leftovers(&killed), [""; 0]);

    kept.unkind("cluster list").assert().success().stdout(contains(&name));
    kept.unkind(&format!("cluster down {name}")).assert().success();
    assert_eq!(leftovers(&kept), [""; 0]);
}

#[test]
fn full_run_without_evidence_is_inconclusive() {
    let workspace = TestWorkspace::new();
    workspace.scenario(
        "owing",
        "steps:\n  - run: {command: 'true'}\n  - setFlags: {component: kube-scheduler, flags: {no-such-flag: 3}}",
    );
    workspace.scenario("brief", "steps:\n  - monitor: {writes: {atLeast: 1000}}");
    workspace.scenario("fine", "reproduces: {failsAt: run, symptom: x}\nsteps:\n  - run: {command: 'true'}");
    workspace.unkind("run owing.yaml brief.yaml fine.yaml --jobs 2 --out out").assert().code(1);
    let expected = [
        ("failed", "owed proofs: not in effect"),
        ("error", "1000 are needed"),
        ("failed", "the bug did not reproduce"),
    ];
    for (run, (verdict, message)) in workspace.runs().iter().zip(expected) {
        assert!(run["verdict"] == verdict && run["message"].as_str().unwrap().contains(message), "{run}");
    }
}

#[test]
fn a_gap_in_sampling_is_an_error() {
    let workspace = TestWorkspace::new();
    // The command freezes its parent, which is unkind.
    workspace.scenario(
        "gap",
        "steps:\n  - consistently: {for: 1s, run: {command: 'kill -STOP $PPID; sleep 2; kill -CONT $PPID'}}",
    );
    workspace.unkind("run gap.yaml").assert().code(3).stdout(contains("unkind itself did not run"));
}

#[test]
fn a_node_that_the_machine_takes_away_reproduces_nothing() {
    let workspace = TestWorkspace::new();
    let steps = "steps:\n  - run: {command: docker kill $CLUSTER-control-plane}\n  - ready: {within: 2s}";
    workspace.scenario("lost", &format!("reproduces: {{failsAt: ready, symptom: stopped}}\n{steps}"));
    workspace.unkind("run lost.yaml").assert().code(3).stdout(contains("no step did that"));
}

#[test]
fn a_pod_reaches_the_host_only_when_egress_is_allowed() {
    let (knocks, knocked) = mpsc::channel();
    for (egress, exit_code) in [("deny", 7), ("allow", 0)] {
        let workspace = TestWorkspace::new();
        let steps = format!(
            r#"egress: {egress}
steps:
  - run: {{command: 'echo -n "$GATEWAY" >gateway.part; mv gateway.part gateway'}}
  - eventually: {{within: 60s, run: {{command: cat port, into: PORT}}}}
  - run: {{command: 'curl -fsS --noproxy "*" "http://$GATEWAY:$PORT/host"'}}
  - apply: {{objects: [{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{name: c, image: "unkind.local/toolbox:v1", command: [sleep, "600"]}}]}}}}]}}
  - eventually: {{within: 60s, object: {{kind: Pod, name: p, matches: {{status: {{phase: Running}}}}}}}}
  - run: {{command: 'kubectl exec p -- curl -sS --max-time 5 "http://$GATEWAY:$PORT/pod"', exitCode: {exit_code}}}
  - exec: {{node: all, command: 'curl -sS --noproxy "*" --max-time 5 "http://$GATEWAY:$PORT/node"', exitCode: {exit_code}}}"#
        );
        let mut child = Running::start(&mut workspace.scenario("knock", &steps).command("run knock.yaml"));
        child.wait_until("the first step", || workspace.path("gateway").exists());
        let server = TcpListener::bind((fs::read_to_string(workspace.path("gateway")).unwrap(), 0)).unwrap();
        workspace.write("port.part", &server.local_addr().unwrap().port().to_string());
        fs::rename(workspace.path("port.part"), workspace.path("port")).unwrap();
        let knocks = knocks.clone();
        std::thread::spawn(move || {
            for mut stream in server.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                knocks.send(format!("{egress} {}", head[0].split(' ').nth(1).unwrap())).unwrap();
                stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
            }
        });
        assert!(child.end().success());
    }
    assert_eq!(knocked.try_iter().collect::<Vec<_>>(), ["deny /host", "allow /host", "allow /pod", "allow /node"]);
}

#[test]
fn full_processes_share_one_snapshot_and_a_damaged_one_is_rebuilt() {
    let workspace = TestWorkspace::new();
    workspace
        .write("mine.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnetworking: {podSubnet: 10.77.0.0/16}");
    let steps = "cluster: mine.yaml\nsteps:\n  - run: {command: kubectl create configmap only-once}\n  - run: {command: kubectl get pods -A -o wide, output: 10.77.0}";
    workspace.scenario("fresh", steps);
    let start = || {
        workspace
            .command("run fresh.yaml")
            .env("UNKIND_CACHE", workspace.path("cache"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let snapshots_taken = |children: Vec<Child>| -> usize {
        let outputs = children.into_iter().map(|child| child.wait_with_output().unwrap());
        outputs
            .inspect(|output| assert!(output.status.success(), "{output:?}"))
            .filter(|output| String::from_utf8_lossy(&output.stderr).contains("taking a snapshot"))
            .count()
    };
    assert_eq!(snapshots_taken(vec![start(), start()]), 1);

    let entry = fs::read_dir(workspace.path("cache/snapshots")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&entry.metadata().unwrap().permissions()) & 0o077, 0);
    fs::File::options().write(true).open(&entry).unwrap().set_len(100_000).unwrap();
    assert_eq!(snapshots_taken(vec![start()]), 1);
    workspace
        .unkind("clean")
        .env("UNKIND_CACHE", workspace.path("cache"))
        .assert()
        .success()
        .stdout(contains("removed 1 snapshots"));
}

fn example(name: &str) -> String {
    fs::read_to_string(format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn qualification_catches_the_fragile_operator_by_its_probe_alone() {
    let workspace = TestWorkspace::new();
    workspace
        .write("system.yaml", &example("fragile/system.yaml"))
        .write("operator.yaml", &example("fragile/operator.yaml"));
    workspace
        .unkind("qualify system.yaml --only apiserver-restart --fast --out out")
        .assert()
        .code(1)
        .stdout(contains("the wish is reconciled: not true within 20 s"))
        .stdout(contains("run it again: unkind qualify system.yaml --fast --only apiserver-restart"));
    assert!(workspace.runs()[0]["outages"]["the API"].as_f64() > Some(0.0));
    workspace
        .unkind("qualify --install operator.yaml --only etcd-restart")
        .assert()
        .success()
        .stdout(contains("This covers availability only"));
}

#[test]
fn an_image_that_cannot_be_had_stops_a_qualification_at_once() {
    let manifest = example("fragile/operator.yaml").replace("toolbox", "missing");
    TestWorkspace::new()
        .write("app.yaml", &manifest)
        .unkind("qualify --install app.yaml --only etcd-restart")
        .assert()
        .code(3)
        .stderr(contains("the engine has no image unkind.local/missing:v1, and unkind is offline"));
}

#[test]
fn evidence_is_collected_with_the_api_down_and_holds_no_secret() {
    let workspace = TestWorkspace::new();
    let steps = r#"steps:
  - run: {command: kubectl create secret generic word --from-literal word=open-$((6 * 7))-sesame}
  - run:
      command: |
        kubectl run teller --image unkind.local/toolbox:v1 --command -- \
          sh -c 'echo "it is open-$((6 * 7))-sesame"; cat /var/run/secrets/kubernetes.io/serviceaccount/token; echo; sleep 600'
  - eventually: {within: 60s, logs: {pod: teller, pattern: ^eyJ}}
  - stop: {component: kube-apiserver, mode: fast}
  - name: the logs of the stopped pod are deleted, as the kubelet's garbage collection does
    exec: {node: control-plane, command: "rm -rf /var/log/pods/*kube-apiserver*"}
  - name: <u>leak</u>
    exec: {node: control-plane, command: "cat /var/log/pods/*teller*/*/*; tail -n 3 /etc/kubernetes/pki/ca.key; false"}"#;
    workspace.scenario("leaky", steps).unkind("run leaky.yaml --out out").assert().code(1);
    let out = workspace.path("out").display().to_string();
    let holding = |pattern: &str| output_of("sh", &["-c", r#"grep -rlE -e "$0" "$1" || true"#, pattern, &out]);
    assert_eq!(holding("42-sesame|eyJhbG|PRIVATE KEY"), "");
    for file in ["report.json", "index.html", "junit.xml", "summary.md", "evidence/control-plane/pods/default_teller"] {
        assert!(holding(r"it is \(concealed\)").contains(file), "{file}");
    }
    for (pattern, file) in [("Serving securely", "pods/kube-system_kube-apiserver"), ("kind: Pod", "etcd.yaml")] {
        let matching_files = holding(pattern);
        assert!(matching_files.contains(file), "`{pattern}` is not in {file}, only in:\n{matching_files}");
    }
    assert!(!holding("<u>leak").contains("index.html"));
}

#[test]
fn full_oidc_flags_reproduces_on_ipv6() {
    TestWorkspace::new()
        .unkind("run oidc-flags --cluster ipv6")
        .assert()
        .success()
        .stdout(contains("1 passed, 1 reproduced"));
}

#[test]
fn full_an_upgrade_of_a_release_and_a_runbook_are_held_to_the_same_checks() {
    let workspace = TestWorkspace::new();
    let leftover = "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: leftover}}";
    workspace.write("operator.yaml", &example("fragile/operator.yaml"));
    workspace.write("old.yaml", &(example("fragile/operator.yaml") + leftover));
    // It has no probe: this operator does not survive the start of a clone.
    workspace.write(
        "system.yaml",
        "{apiVersion: unkind/v1, kind: System, install: {path: operator.yaml}, runbooks: {etcd-restart: echo done}}",
    );
    workspace.unkind("qualify system.yaml --from old.yaml --only etcd-restart --snapshot --out out").assert().code(1);
    let runs = workspace.runs();
    assert!(
        runs[0]["message"].as_str().unwrap().contains("etcd on control-plane is still the same process"),
        "{}",
        runs[0]
    );
    assert_eq!((&runs[1]["name"], &runs[1]["verdict"]), (&"release-upgrade".into(), &"passed".into()));
}

#[test]
fn full_a_release_upgrade_must_change_settings_and_drop_objects() {
    let workspace = TestWorkspace::new();
    let config = |name, size| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{size: {size}}}}}\n---\n")
    };
    workspace.write("old.yaml", &(config("settings", "small") + &config("dropped", "small")));
    workspace.write("new.yaml", &config("settings", "big"));
    let system = "apiVersion: unkind/v1\nkind: System\ninstall: {path: new.yaml}\nfrom: {path: old.yaml}\n";
    let probe = r#"probe: [{run: {command: 'test "$ROUND" = before || ! kubectl get configmap dropped'}}]"#;
    workspace.write("system.yaml", &format!("{system}{probe}"));
    workspace.unkind("qualify system.yaml --only release-upgrade").assert().success();
    workspace.write("idle.yaml", &format!("{system}runbooks: {{release-upgrade: echo done}}"));
    workspace
        .unkind("qualify idle.yaml --only release-upgrade")
        .assert()
        .code(1)
        .stdout(contains("ConfigMap default/settings is still as the previous release had it"));
}
