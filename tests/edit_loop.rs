//! `--watch`, `--attach` and `--pause-on-failure` on real clusters.

mod support;

use std::{
    fs::{self, File},
    io::Write,
    process::Command,
};

use predicates::str::contains;
use support::{ClusterGuard, TestWorkspace, engine::output_of, running::Running};

fn read_text(workspace: &TestWorkspace, name: &str) -> String {
    fs::read_to_string(workspace.path(name)).unwrap_or_default()
}

/// Starts `command` with its standard error in the file `log`.
fn start_with_log(workspace: &TestWorkspace, command: &mut Command) -> Running {
    Running::start(command.stderr(File::create(workspace.path("log")).unwrap()))
}

fn has_containers(cluster_name: &str) -> bool {
    !output_of("docker", &["ps", "--all", "--quiet", "--filter", &format!("name={cluster_name}")]).trim().is_empty()
}

#[test]
fn full_watch_runs_each_saved_version_on_a_new_cluster() {
    let workspace = TestWorkspace::new();
    let save_steps = |command: &str| {
        let step = format!(r#"{{run: {{command: 'echo "$CLUSTER" >>clusters; {command}'}}}}"#);
        workspace.write("steps.yaml", &format!("{{apiVersion: unkind/v1, kind: Steps, steps: [{step}]}}"));
    };
    let count_runs = || read_text(&workspace, "clusters").lines().count();
    save_steps("kubectl create namespace once");
    workspace.scenario("edited", "steps: [{include: {file: steps.yaml}}]");
    let mut watch = start_with_log(&workspace, &mut workspace.command("run edited.yaml --watch"));
    watch.wait_until("the first verdict", || read_text(&workspace, "log").contains("watching 2 files"));

    workspace.write("steps.yaml", "{apiVersion: unkind/v1, kind: Steps, steps: [{rnu: {}}]}");
    watch.wait_until("the validation error", || read_text(&workspace, "log").contains("unknown key `rnu`"));
    save_steps("exec sleep 600");
    watch.wait_until("the second run", || count_runs() == 2);
    save_steps("kubectl create namespace once");
    watch.wait_until("the third verdict", || read_text(&workspace, "log").matches("s  passed").count() == 2);

    watch.signal("INT");
    assert_eq!(watch.end().code(), Some(130));
    let names = read_text(&workspace, "clusters");
    assert_eq!(std::collections::HashSet::<&str>::from_iter(names.lines()).len(), 3, "{names}");
    assert!(!names.lines().any(has_containers), "{names}");
}

#[test]
fn full_failed_run_keeps_its_cluster_until_a_line_is_entered() {
    let workspace = TestWorkspace::new();
    workspace.scenario("broken", r#"steps: [{run: {command: 'echo "$CLUSTER" >cluster; exit 7'}}]"#);
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut run = start_with_log(&workspace, workspace.command("run broken.yaml --pause-on-failure").stdin(reader));
    run.wait_until("the pause", || read_text(&workspace, "log").contains("press Enter"));

    let (log, name) = (read_text(&workspace, "log"), read_text(&workspace, "cluster"));
    let kubeconfig = log.lines().find_map(|line| line.trim().strip_prefix("KUBECONFIG=")).unwrap();
    assert!(log.contains("exited with 7") && fs::exists(kubeconfig).unwrap() && has_containers(name.trim()), "{log}");
    writeln!(writer).unwrap();
    assert_eq!(run.end().code(), Some(1));
    assert!(!has_containers(name.trim()));
}

#[test]
fn full_attached_runs_share_the_state_and_the_faults_of_a_kept_cluster() {
    let workspace = TestWorkspace::new();
    workspace.scenario("keep", r#"steps: [{startIssuer: {}}, {run: {command: 'echo "$CLUSTER" >cluster'}}]"#);
    workspace.unkind("run keep.yaml --keep").assert().success();
    let name = read_text(&workspace, "cluster");
    let _guard = ClusterGuard(&workspace, name.trim());
    let attach = |body: &str| {
        workspace.scenario("attached", body).unkind(&format!("run attached.yaml --attach {}", name.trim())).assert()
    };

    attach("steps: [{startIssuer: {}}, {pause: {component: kubelet}}, {ready: {within: 3s}}]").code(1);
    attach("steps: [{revertFaults: {}}, {ready: {within: 120s}}]").success().stderr(contains("resumed kubelet"));
    attach("steps: [{kill: {pods: {selector: k8s-app=kube-dns, namespace: kube-system}}}, {ready: {within: 90s}}]")
        .success();
    attach("steps: [{ready: {within: 30s}}]").success();
    attach("cluster: three\nsteps: [{ready: {within: 9s}}]")
        .failure()
        .stderr(contains("it has the nodes control-plane,"));
    assert!(has_containers(name.trim()));
}
