//! The host's disk and files, Secrets and a hung engine, under default settings.

mod support;

use std::fs;

use predicates::str::{contains, is_match};
use serde_json::Value;
use support::{TestWorkspace, engine::present, proxy::EngineProxy, running::Running};

const HANGING_STEPS: &str = "steps:
  - run: {command: 'echo $CLUSTER >cluster.part; mv cluster.part cluster'}
  - eventually: {within: 5m, run: {command: test -e suspended}}
  - parallel: {steps: [{exec: {node: all, command: 'true'}}, {run: {command: touch calling}}]}";

/// Starts a run, and returns once it has made a call to an engine that no longer responds.
fn start_hanging_run(workspace: &TestWorkspace, engine_timeout: &str) -> Running {
    let proxy = EngineProxy::start(workspace.path("engine"));
    let mut command = workspace.scenario("hung", HANGING_STEPS).command("run hung.yaml --out out");
    command.env("DOCKER_HOST", proxy.get_url()).env("UNKIND_ENGINE_TIMEOUT", engine_timeout);
    let mut child = Running::start(&mut command);
    child.wait_until("the first step", || workspace.path("cluster").exists());
    proxy.suspend_forwarding();
    workspace.write("suspended", "");
    child.wait_until("the engine call", || workspace.path("calling").exists());
    child
}

fn assert_clean_removes_cluster(workspace: &TestWorkspace) {
    workspace.unkind("clean").env("UNKIND_CACHE", workspace.path("cache")).assert().success();
    assert_eq!(present(&fs::read_to_string(workspace.path("cluster")).unwrap()), [""; 0]);
}

#[test]
fn an_engine_that_never_responds_is_an_error() {
    let workspace = TestWorkspace::new();
    let proxy = EngineProxy::start(workspace.path("engine"));
    proxy.suspend_forwarding();
    let mut command = workspace.scenario("any", "steps: [{ready: {within: 9s}}]").unkind("run any.yaml");
    command.env("DOCKER_HOST", proxy.get_url()).assert().code(3).stderr(contains("no response to `version` within"));
}

#[test]
fn full_an_engine_call_that_times_out_is_named() {
    let workspace = TestWorkspace::new();
    assert_eq!(start_hanging_run(&workspace, "15s").end().code(), Some(3));
    let message = workspace.runs()[0]["message"].as_str().unwrap().to_owned();
    assert!(message.contains("the container engine's call `") && message.contains("within 15 s"), "{message}");
    assert_clean_removes_cluster(&workspace);
}

#[test]
fn sigterm_saves_the_results_while_the_engine_hangs() {
    let workspace = TestWorkspace::new();
    // Only the signal's own deadline can end the run.
    let mut child = start_hanging_run(&workspace, "1h");
    child.signal("TERM");

    assert_eq!(child.end().code(), Some(130));
    let run = &workspace.runs()[0];
    assert_eq!((&run["verdict"], &run["steps"][0]["status"]), (&"error".into(), &"passed".into()));
    assert!(run["message"].as_str().unwrap().contains("cleanup did not finish within 30 s"), "{run}");
    assert_clean_removes_cluster(&workspace);
}

#[test]
fn nodes_mount_the_store_volume_and_file_steps_preserve_host_files() {
    let workspace = TestWorkspace::new();
    let mounts = "[{hostPath: data, containerPath: /var/lib/my app/data}, {hostPath: single.txt, containerPath: /etc/app/single.txt}, {hostPath: data, containerPath: /dev/shm}]";
    workspace.write(
        "mounts.yaml",
        &format!("{{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster, nodes: [{{role: control-plane, extraMounts: {mounts}}}]}}"),
    );
    workspace.write("data/nested/file.txt", "original").write("single.txt", "original");
    let steps = r#"cluster: mounts.yaml
steps:
  - name: the store is a labelled, read-only volume
    run:
      command: |
        format='{{range .Mounts}}{{if eq .Destination "/unkind/store"}}{{.Type}} {{.RW}} {{.Name}}{{end}}{{end}}'
        read -r type is_writable volume < <(docker inspect --format "$format" "$CLUSTER-control-plane")
        echo "$type $is_writable $(docker volume inspect --format '{{index .Labels "local.unkind.owner"}}' "$volume")"
      output: ^volume false image$
  - name: no lower directory is on the node's root file system
    exec:
      node: all
      command: |
        grep ' /run/containerd/.*/rootfs ' /proc/self/mountinfo | grep -o 'lowerdir=[^,]*' | cut -d = -f 2 | tr : '\n' >/tmp/lower
        xargs stat --dereference --format %d </tmp/lower | sort --unique >/tmp/devices
        grep -x "$(stat --format %d /unkind/store)" /tmp/devices
        ! grep -x "$(stat --format %d /)" /tmp/devices

  - exec: {node: all, command: 'ln -s "/var/lib/my app/data" /root/link; ln -s /var/lib /root/parent; touch /root/own'}
  - {fails: mounted from outside, removeFile: {node: all, path: /var/lib/my app/data/nested/file.txt}}
  - {fails: mounted from outside, removeFile: {node: all, path: /var/lib/my app}}
  - {fails: mounted from outside, removeFile: {node: all, path: /root/link/nested}}
  - {fails: mounted from outside, removeFile: {node: all, path: /root/link/}}
  - {fails: mounted from outside, removeFile: {node: all, path: /root/parent/my app}}
  - {fails: mounted from outside, removeFile: {node: all, path: /etc/app}}
  - {fails: mounted from outside, moveFile: {node: all, from: /root/link/nested/file.txt, to: /root/moved}}
  - {fails: mounted from outside, moveFile: {node: all, from: /var/lib/my app, to: /root/moved}}
  - {fails: mounted from outside, moveFile: {node: all, from: /root/own, to: /root/link/nested/file.txt}}
  - {fails: mounted from outside, moveFile: {node: all, from: /root/own, to: /root/link/new/../nested/file.txt}}
  - {fails: mounted from outside, removeFile: {node: all, path: /dev/shm/nested}}
  - exec: {node: all, command: mkfifo /root/fifo}
  - {fails: not a regular file, readFile: {node: control-plane, path: /root/fifo, into: TEXT}}
  - name: the symlink itself belongs to the node
    removeFile: {node: all, path: /root/link}

  - name: a bind-mounted file cannot be replaced by a rename
    writeFile: {node: all, path: /etc/hosts, content: "198.19.0.250 registry.test\n", append: true}
  - exec: {node: all, command: cat /etc/hosts, output: '(?s)localhost.*registry\.test'}"#;
    workspace.scenario("guards", steps).unkind("run guards.yaml --cold").assert().success();
    for path in ["data/nested/file.txt", "single.txt"] {
        assert_eq!(fs::read_to_string(workspace.path(path)).unwrap(), "original", "{path}");
    }
}

#[test]
fn secrets_are_in_no_output_and_evidence_stays_parseable() {
    let workspace = TestWorkspace::new();
    let steps = r#"steps:
  - apply: {file: secrets.yaml}
  - {name: rejected, fails: cannot unmarshal array, apply: {file: rejected.yaml}}
  - fails: exited with 1
    eventually: {within: 7s, giveUp: 7s, run: {command: 'kubectl get secret db -o jsonpath={.data.password} | base64 -d; exit 1'}}
  - eventually: {within: 60s, logs: {pod: client, pattern: FATAL}}
  - name: the message's limit of 500 bytes falls inside the password
    consistently: {for: 1s, logs: {pod: client, pattern: FATAL, absent: true}}"#;
    let secrets = r#"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {
  password: sample-c0ffee-0123456789, username: default, template: "metadata:\n  name: sample\nspec:\n  replicas: 1\n"}}
---
{apiVersion: v1, kind: Pod, metadata: {name: client}, spec: {containers: [{name: app, image: "unkind.local/toolbox:v1",
  env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}],
  command: [bash, -c, 'printf "FATAL %0478d %s\n" 0 "$PASSWORD"; sleep 600']}]}}"#;
    workspace.write("secrets.yaml", secrets).write(
        "rejected.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: rejected}, stringData: {password: [other-c0ffee-98765]}}",
    );
    let assertion = workspace.scenario("leaky", steps).unkind("run leaky.yaml --out out").assert().code(1);
    let assertion =
        assertion.stderr(is_match(r"waiting: .*\(concealed\)").unwrap()).stdout(contains("000 (concealed)"));
    let output = assertion.get_output();
    assert!(!String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).contains("c0ffee"), "{output:?}");

    let mut pod_specs = Vec::new();
    for entry in
        walkdir::WalkDir::new(workspace.path("out")).into_iter().flatten().filter(|entry| entry.path().is_file())
    {
        let (path, text) = (entry.path(), fs::read_to_string(entry.path()).unwrap());
        assert!(!text.contains("c0ffee"), "{}", path.display());
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let documents: Vec<Value> =
                serde_saphyr::from_multiple(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"));
            pod_specs.extend(documents.iter().filter_map(|document| document.pointer("/spec/containers").cloned()));
        }
    }
    assert!(pod_specs.len() >= 4, "the static pod manifests lost their structure: {pod_specs:?}");
}
