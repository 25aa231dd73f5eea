//! Systems of several parts, their snapshots, and the monitors of their clients.

use std::{fs, process::Command};

use assert_cmd::assert::OutputAssertExt;
use predicates::{prelude::*, str::contains};

use crate::create_workspace;

/// Another name for the toolbox image, which only the host's engine has.
struct HostImage(String);

impl HostImage {
    fn create() -> Self {
        let name = format!("unkind.local/on-demand:{}", std::process::id());
        Command::new("docker").args(["tag", unkind::TOOLBOX, &name]).assert().success();
        Self(name)
    }
}

impl Drop for HostImage {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.0]).output();
    }
}

#[test]
fn full_clients_are_monitored_and_files_are_saved() {
    let workspace = create_workspace();
    workspace.unkind("run clients.yaml --out out").assert().success();
    let saved =
        fs::read_dir(workspace.path("out/runs")).unwrap().next().unwrap().unwrap().path().join("evidence/saved");
    assert_eq!(fs::read_to_string(saved.join("notes/a.txt")).unwrap(), "key (concealed)\n");
    assert_eq!(fs::read_to_string(saved.join("hostname")).unwrap(), "unkind-control-plane\n");
}

#[test]
fn full_earlier_parts_are_installed_once() {
    let (workspace, image) = (create_workspace(), HostImage::create());
    let run_unkind = |arguments: &str| workspace.unkind(arguments).env("OPERAND_IMAGE", &image.0).assert().success();
    run_unkind("run with-system.yaml --out out");
    let result = &workspace.runs()[0];
    assert!(
        result["system"] == "parts" && result["images"][&image.0].as_str().unwrap().starts_with("sha256:"),
        "{result}"
    );

    workspace
        .write("settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: big}}");
    let assertion =
        run_unkind("cluster up --system parts.yaml").stderr(contains("layer 2 of 2").and(contains("layer 1").not()));
    let stdout = String::from_utf8_lossy(&assertion.get_output().stdout);
    let name = stdout.rsplit('/').nth(1).unwrap();
    let query = "kubectl --kubeconfig /etc/kubernetes/admin.conf get configmap settings -o jsonpath={.data.size}";
    let output =
        Command::new("docker").args(["exec", &format!("{name}-control-plane")]).args(query.split(' ')).output();
    run_unkind(&format!("cluster down {name}"));
    output.unwrap().assert().stdout("big");
    assert_eq!(fs::read_to_string(workspace.path("installs.log")).unwrap(), "installed\n");
}

#[test]
fn full_operand_image_is_loaded_into_every_node() {
    let image = HostImage::create();
    create_workspace().unkind("run on-demand.yaml").env("OPERAND_IMAGE", &image.0).assert().success();
}

#[test]
fn full_missing_operand_image_is_named_before_the_timeout() {
    create_workspace()
        .unkind("qualify parts.yaml --only etcd-restart")
        .env("OPERAND_IMAGE", "unkind.local/missing:v1")
        .assert()
        .code(3)
        .stdout(contains("the engine has no image unkind.local/missing:v1").and(contains("hint: build it")));
}

#[test]
fn full_uninstall_fails_on_a_stuck_finalizer_and_a_dangling_webhook() {
    create_workspace().unkind("run leftovers.yaml").assert().success();
}

#[test]
fn full_target_selects_the_node_and_a_failed_probe_shows_the_systems_errors() {
    let workspace = create_workspace();
    workspace.unkind("qualify targeted.yaml --only node-drain --out out").assert().code(1).stdout(
        contains("does not match `^before$`")
            .and(contains("error: primary is stopping"))
            .and(contains("error: at startup").not()),
    );
    let target = &workspace.runs()[0]["target"];
    assert!(
        target["node"] == "worker2" && target["pods"][0].as_str().unwrap().starts_with("default/primary-"),
        "{target}"
    );
}

#[test]
fn full_manifests_and_commands_are_rolled_back() {
    let workspace = create_workspace();
    workspace
        .write("second-3.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {version: '3'}}");
    workspace
        .unkind("qualify upgraded-parts/system.yaml --part second --install second-3.yaml --only release-rollback")
        .assert()
        .success();
    let read_log = |name: &str| fs::read_to_string(workspace.path(&format!("upgraded-parts/{name}.log"))).unwrap();
    assert_eq!(["before", "after", "versions"].map(read_log), ["2 3", "1 1", "1\n2\n1\n"]);
}

#[test]
fn full_objects_of_each_upgraded_part_must_survive_a_runbook() {
    let workspace = create_workspace();
    let system = fs::read_to_string(workspace.path("upgraded-parts/system.yaml")).unwrap();
    workspace
        .write(
            "upgraded-parts/system.yaml",
            &(system + "runbooks: {release-upgrade: kubectl delete configmap first second}"),
        )
        .unkind("qualify upgraded-parts/system.yaml --only release-upgrade")
        .assert()
        .code(1)
        .stdout(
            contains("default/first existed before the fault").and(contains("default/second existed before the fault")),
        );
}

#[test]
fn full_outage_budget_of_a_disruption_replaces_that_of_the_monitor() {
    let workspace = create_workspace();
    workspace.unkind("qualify outage.yaml --only allowed").assert().success();
    workspace.unkind("qualify outage.yaml --only exceeded").assert().code(1).stdout(contains("unavailable for"));
}

#[tokio::test]
async fn full_lab_starts_with_a_system() -> unkind::Result<()> {
    let workspace = create_workspace();
    let lab = unkind::Lab::start_with_system("single", workspace.path("outage.yaml")).await?;
    lab.run(unkind::steps::Run::new("kubectl get configmap settings -o jsonpath={.data.size}").output("^small$"))
        .await?;
    lab.finish().await
}

#[test]
fn invalid_systems_are_rejected_with_their_location() {
    let workspace = create_workspace();
    for (body, options, expected) in [
        (
            "install: [{path: settings.yaml}, {path: settings.yaml}]",
            "",
            "system.yaml:3:34: two parts are called `settings`",
        ),
        ("install: [{path: settings.yaml}, {comand: make}]", "", "system.yaml:3:35: unknown key `comand`"),
        ("install: {path: shop-1, command: make}", "", "give exactly one of `path`, `chart`, `command`"),
        ("install: {path: settings.yaml}", " --set a=1", "only a Helm chart takes set"),
        ("install: [{path: shop-1}, {command: make}]", " --set a=1", "choose one with --part"),
        ("install: [{path: shop-2}, {command: make}]\nfrom: {path: shop-1}", "", "unknown part `system`"),
        ("install: {command: make}", " --only uninstall", "part system has no `uninstallCommand`"),
        ("install: {path: shop-1}\noutageBudgets: {default: 1s}", "", "system.yaml:4:1: no monitor measures an outage"),
        ("install: {path: shop-1}\nmonitors: [{never: {command: a, outptu: b}}]", "", "unknown key `outptu`"),
        ("install: {path: shop-1}\nprobe: [{helmTest: {name: shop}}]", "", "unknown release `shop`"),
    ] {
        workspace.write("system.yaml", &format!("apiVersion: unkind/v1\nkind: System\n{body}"));
        workspace.unkind(&format!("qualify system.yaml{options}")).assert().code(2).stderr(contains(expected));
    }
}

#[test]
fn init_writes_a_valid_file_and_overwrites_none() {
    let workspace = create_workspace();
    for (release, file) in [("shop-1", "ci/chart.yaml"), ("settings.yaml", "manifest.yaml")] {
        workspace.write("ci/.keep", "").unkind(&format!("init {release} --out {file}")).assert().success();
        workspace.unkind(&format!("check {file}")).assert().success().stdout(contains("uninstall"));
    }
    let text = fs::read_to_string(workspace.path("ci/chart.yaml")).unwrap();
    assert!(text.contains(r#"path: "../shop-1""#) && text.contains("\n  - helmTest: {}"), "{text}");
    workspace
        .unkind("init shop-2 --out ci/chart.yaml")
        .assert()
        .code(2)
        .stderr(contains("cannot create ci/chart.yaml"));
    assert_eq!(fs::read_to_string(workspace.path("ci/chart.yaml")).unwrap(), text);
}
