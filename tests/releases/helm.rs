//! Charts, with Helm 3 and Helm 4.

use std::{fs, process::Command};

use assert_cmd::assert::OutputAssertExt;
use predicates::str::contains;
use serde_json::json;

use crate::{
    build_helm_path, create_workspace,
    support::{TestWorkspace, file_server::serve_directory},
};

/// Publishes the chart `shop` in versions 1 and 2 as a repository, and in version 2 as an OCI artifact.
fn publish_charts(workspace: &TestWorkspace, helm_path: &str) -> String {
    let address = serve_directory(workspace.path("public"));
    let mut script = Command::new("bash");
    script.args(["publish-charts.bash", &address]).current_dir(workspace.path("")).env("PATH", helm_path);
    script.assert().success();
    address
}

fn test_chart_lifecycle(major: u8) {
    let (workspace, helm_path) = (create_workspace(), build_helm_path(major));
    let address = publish_charts(&workspace, &helm_path);
    let scenario = fs::read_to_string(workspace.path("helm.yaml")).unwrap();
    let mut command =
        workspace.write("helm.yaml", &scenario.replace("SERVER", &address)).unkind("run helm.yaml --out out");
    // It takes precedence over KUBECONFIG, and that server has no Kubernetes API.
    command.env("PATH", helm_path).env("HELM_KUBEAPISERVER", format!("http://{address}")).assert().success();
    let release = &workspace.runs()[0]["releases"][0];
    assert_eq!((&release["chart"], &release["chartVersion"]), (&json!("shop"), &json!("1.0.0")));
    assert!(release["helmVersion"].as_str().unwrap().starts_with(&format!("{major}.")), "{release}");
}

#[test]
fn helm_4_installs_upgrades_tests_rolls_back_and_uninstalls() {
    test_chart_lifecycle(4);
}

#[test]
fn full_helm_3_installs_upgrades_tests_rolls_back_and_uninstalls() {
    test_chart_lifecycle(3);
}

#[test]
fn full_chart_is_qualified_with_a_sign_off_record() {
    let (workspace, helm_path) = (create_workspace(), build_helm_path(4));
    workspace.unkind("init shop-2").assert().success();
    workspace
        .unkind("qualify system.yaml --from shop-1 --set size=big --only release-upgrade,release-rollback,uninstall --out out")
        .env("PATH", &helm_path)
        .assert()
        .success()
        .stdout(contains("3 passed"));
    for report in ["summary.md", "index.html", "junit.xml"] {
        let text = fs::read_to_string(workspace.path("out").join(report)).unwrap();
        for expected in ["shop-2", "chart shop 1.0.0", "chart shop 2.0.0", env!("CARGO_PKG_VERSION")] {
            assert!(text.contains(expected), "{report} lacks `{expected}`");
        }
    }
    let system = fs::read_to_string(workspace.path("system.yaml")).unwrap() + "runbooks: {release-rollback: echo done}";
    workspace
        .write("idle.yaml", &system)
        .unkind("qualify idle.yaml --from shop-1 --only release-rollback")
        .env("PATH", helm_path)
        .assert()
        .code(1)
        .stdout(contains("release system is still at revision 2"));
}
