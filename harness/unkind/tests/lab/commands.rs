//! Commands and log conditions whose verdict is `error`.

use serde_json::json;
use unkind::{ErrorKind, prelude::*};

async fn assert_error(lab: &Lab, step: impl IntoStep, expected_kind: ErrorKind, expected_message: &str) {
    let error = lab.run(step).await.expect_err(expected_message);
    assert!(error.kind() == expected_kind && error.to_string().contains(expected_message), "{error:?}");
}

fn assert_absence(logs: Logs) -> Consistently {
    Consistently::new(millis(100), logs.absent(true))
}

#[tokio::test]
async fn missing_commands_and_lost_logs_are_errors() -> Result<()> {
    let lab = Lab::start("single").await?;
    let typo = "! kubctl get secret lost 2>/dev/null";
    assert_error(&lab, Run::new(typo).fails("not found"), ErrorKind::Invalid, "`kubctl`").await;
    assert_error(&lab, Exec::new("all", typo), ErrorKind::Invalid, "`kubctl`").await;
    assert_error(&lab, Exec::new("all", "if /etc/passwd; then :; fi"), ErrorKind::Invalid, "not executable").await;
    assert_error(&lab, Exec::new("all", "if true"), ErrorKind::Invalid, "not valid bash").await;

    assert_error(&lab, Consistently::new(millis(100), Request::new().token("")), ErrorKind::Invalid, "is empty").await;
    let list_pods = Request::get("/api/v1/namespaces/kube-sytem/pods");
    assert_error(&lab, Consistently::new(millis(100), list_pods), ErrorKind::Invalid, "never existed").await;
    let get_missing = |path| Consistently::new(millis(100), Request::get(path).status(404));
    lab.run(get_missing("/api/v1/namespaces/default/configmaps/none")).await?;
    lab.run(get_missing("/api/v1/namespaces/default/configmap/none").fails("does not serve")).await?;
    let patch_status = Patch::new("Namespace").name("default").merge(json!({"status": {"phase": "Terminating"}}));
    assert_error(&lab, patch_status, ErrorKind::Invalid, "discarded the `status`").await;
    let operations = json!([{"op": "replace", "path": "/status/phase", "value": "Terminating"}]);
    assert_error(&lab, Patch::new("Namespace").name("default").json(operations), ErrorKind::Invalid, "discarded").await;
    let capture: Capture = serde_json::from_value(json!({"into": "ETCD", "component": {"name": "etcd"}})).unwrap();
    lab.run(capture).await?;
    let is_replaced = Consistently::new(millis(100), ComponentState::new(KubeScheduler).differs_from("${ETCD}"));
    assert_error(&lab, is_replaced, ErrorKind::Invalid, "captured ID is of etcd").await;

    let logs_of = |component| Logs::new("no such line").component(component);
    lab.run(assert_absence(logs_of(Kubelet))).await?;
    lab.run(Exec::new("all", "journalctl --rotate; journalctl --vacuum-size 1; systemctl restart kubelet")).await?;
    assert_error(&lab, assert_absence(logs_of(Kubelet)), ErrorKind::Inconclusive, "was rotated").await;

    lab.run(assert_absence(logs_of(Etcd))).await?;
    lab.run(Exec::new("all", "truncate --size 0 /var/log/pods/*/etcd/*.log")).await?;
    let wait_for_gap = Consistently::new(secs(30), logs_of(Etcd).absent(true));
    assert_error(&lab, wait_for_gap, ErrorKind::Inconclusive, "it was truncated").await;

    lab.run(assert_absence(logs_of(KubeScheduler))).await?;
    let stop_collector = "systemctl stop unkind-logs; touch --date '-1 minute' /var/log/unkind-logs/lock";
    lab.run(Exec::new("all", stop_collector)).await?;
    assert_error(&lab, assert_absence(logs_of(KubeScheduler)), ErrorKind::Inconclusive, "collector was stopped").await;
    lab.finish().await
}
