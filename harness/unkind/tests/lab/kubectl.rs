//! The evaluation of a whole system, pinned images, and policies that the cluster ignores.

use serde_json::Value;
use unkind::{
    ErrorKind, TOOLBOX,
    prelude::*,
    qualify::{Disruption, System},
};

fn build_pod_spec(restart_policy: &str, command: &str) -> Value {
    let container = json!({"name": "app", "image": TOOLBOX, "command": ["bash", "-c", command]});
    json!({"restartPolicy": restart_policy, "terminationGracePeriodSeconds": 1, "containers": [container]})
}

fn build_pod(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": build_pod_spec("Always", "sleep 1h")})
}

fn build_job(name: &str, command: &str) -> Value {
    let template = json!({"spec": build_pod_spec("Never", command)});
    let spec = json!({"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "template": template});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// Runs the steps that qualify `objects` against the disruption `command`. Each call upgrades the previous release.
async fn qualify_objects(lab: &Lab, system: System, objects: &[Value], command: &str) -> Result<()> {
    let path = format!("{}/release.json", lab.variables()["SCRATCH"]);
    std::fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    let disruption = Disruption::new("command", [Run::new(command).into_step()]);
    let budgets = [("install".into(), secs(120)), ("default".into(), secs(40))];
    let system = system.install(Install::new(path)).disruptions([disruption]).budgets(budgets);
    let mut steps = system.plan(&["command".into()])?.runs[0].scenario.steps.clone().unwrap();
    // A run that fails would leave its monitor to the next one.
    steps.retain(|step| !matches!(step.action, AnyAction::Monitor(_) | AnyAction::Verify(_)));
    lab.run_all(&steps).await
}

#[track_caller]
fn assert_error(outcome: Result<()>, expected_kind: ErrorKind, expected_text: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == expected_kind && error.to_string().contains(expected_text), "{:?}: {error}", error.kind());
}

#[tokio::test]
async fn collected_job_wrong_digest_and_ignored_policy_do_not_pass() -> Result<()> {
    let lab = Lab::start("single").await?;
    let mut pinned = build_pod("pinned");
    pinned["spec"]["containers"][0]["image"] = format!("{TOOLBOX}@sha256:{}", "0".repeat(64)).into();
    assert_error(qualify_objects(&lab, System::new(), &[pinned], "true").await, ErrorKind::Invalid, "pinned to digest");

    let outcome = qualify_objects(&lab, System::new(), &[build_job("migrate", "false")], "true").await;
    assert_error(outcome, ErrorKind::Failed, "Job default/migrate has failed");

    let spec = json!({"podSelector": {}, "policyTypes": ["Ingress"]});
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": spec});
    lab.run(Apply::new().objects([policy])).await?;
    lab.conclude().await?;
    lab.run(Apply::new().objects([build_pod("selected")])).await?;
    lab.run(Run::new("kubectl wait --for=condition=Ready --timeout=90s pod/selected && kubectl delete netpol deny"))
        .await?;
    // The official node image enforces policies.
    if lab.cluster().image().origin.contains("unkind.local/node") {
        assert_error(lab.conclude().await, ErrorKind::Inconclusive, "NetworkPolicy default/deny selected pod default/");
    }
    lab.accept_unenforced_network_policies();
    lab.finish().await
}

#[tokio::test]
async fn full_qualify_evaluates_destroyed_and_later_objects() -> Result<()> {
    let lab = Lab::start("single").await?;
    let build_object =
        |kind, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "valid"}, "spec": spec});
    let valid = [
        build_job("completed", "true"),
        build_pod("deleted-by-probe"),
        build_object("Service", json!({"type": "LoadBalancer", "ports": [{"port": 80}]})),
        build_object(
            "PersistentVolumeClaim",
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}),
        ),
    ];
    let probe = [Run::new("kubectl delete pod deleted-by-probe --ignore-not-found").into_step()];
    qualify_objects(&lab, System::new().probe(probe), &valid, "true").await?;

    let (bare_pod, deletion) = ([build_pod("bare")], "kubectl delete pod bare");
    let outcome = qualify_objects(&lab, System::new(), &bare_pod, deletion).await;
    assert_error(outcome, ErrorKind::Failed, "Pod default/bare existed before the fault, and is gone");
    qualify_objects(&lab, System::new().ready(ReadyRules::new().except("Pod/default/bare")), &bare_pod, deletion)
        .await?;

    let creation = "kubectl create secret generic later && kubectl patch secret later \
        -p '{\"metadata\": {\"finalizers\": [\"example.com/stuck\"]}}' && kubectl delete secret later --wait=false";
    let outcome = qualify_objects(&lab, System::new(), &bare_pod, creation).await;
    assert_error(outcome, ErrorKind::Failed, "Secret default/later: Terminating");
    lab.finish().await
}

#[test]
fn matrix_plans_each_cell_once_and_only_selects_disruptions() -> Result<()> {
    let versions = ["1.33", "1.34", "1.34.3"].map(|version| version.parse().unwrap());
    let matrix = unkind::qualify::Matrix::new().kubernetes(versions).clusters(["single", "single"].map(String::from));
    let system = System::new().install(Install::new("tests/scenarios/quick/data/web.yaml")).matrix(matrix);
    assert!(system.plan(&[]).is_err_and(|error| error.to_string().contains("`only` field")));
    assert_eq!(system.only(["etcd-restart".into()]).plan(&[])?.runs.len(), 2);
    Ok(())
}
