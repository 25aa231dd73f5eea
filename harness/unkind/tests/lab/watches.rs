//! Object conditions and monitors whose verdict is `error`.

use serde_json::json;
use unkind::{ErrorKind, IntoStep, prelude::*};

async fn assert_error(lab: &Lab, step: impl IntoStep, expected_kind: ErrorKind, expected_text: &str) {
    let error = lab.run(step).await.expect_err(expected_text);
    assert!(error.kind() == expected_kind && error.to_string().contains(expected_text), "{:?}: {error}", error.kind());
}

fn check_once(condition: Object) -> Consistently {
    Consistently::new(millis(1), condition)
}

fn set_state(state: Option<&str>) -> Patch {
    Patch::new("ConfigMap").name("flag").merge(json!({"data": {"state": state}}))
}

fn never_bad() -> Monitor {
    Monitor::new(Never(Object::new("ConfigMap").name("flag").cel("object.data['state'] == 'bad'")))
}

async fn start_lab_with_flag() -> Result<Lab> {
    let lab = Lab::start("single").await?;
    lab.run(Run::new("kubectl create configmap flag --from-literal=state=good --from-literal=other=x")).await?;
    Ok(lab)
}

#[tokio::test]
async fn empty_and_unknown_selections_do_not_pass() -> Result<()> {
    let lab = start_lab_with_flag().await?;
    let misspelt = || Object::new("Pod").namespace("kube-sytem");
    for condition in [misspelt().absent(true), misspelt().count(0), misspelt().of(Quantifier::AllOrNone)] {
        assert_error(&lab, check_once(condition), ErrorKind::Invalid, "did you mean `kube-system`?").await;
    }
    lab.run(Monitor::new(Never(misspelt()))).await?;
    assert_error(&lab, Verify::new(), ErrorKind::Invalid, "there is no namespace kube-sytem").await;
    lab.run(Run::new("kubectl create namespace brief && kubectl delete namespace brief")).await?;
    lab.run(check_once(Object::new("Pod").namespace("brief").absent(true))).await?;

    lab.set("NAME", "pod/web");
    let expanded = Object::new("Pod").name("${NAME}").absent(true);
    assert_error(&lab, check_once(expanded), ErrorKind::Invalid, "no Pod can be named `pod/web`").await;
    let cluster_scoped = Object::new("PriorityClass").namespace("default");
    assert_error(&lab, check_once(cluster_scoped), ErrorKind::Invalid, "cluster-scoped").await;

    lab.run(Monitor::new(Never(Object::new("ConfigMap").selector("a=b").cel("object.data.a == 'b'")))).await?;
    assert_error(&lab, Verify::new(), ErrorKind::Inconclusive, "it met no ConfigMap").await;
    for (states, expected_kind, expected_text) in [
        (&[None, Some("good")][..], ErrorKind::Inconclusive, "has no value"),
        (&[None, Some("bad"), Some("good")], ErrorKind::Failed, "ConfigMap default/flag matches"),
    ] {
        lab.run(never_bad()).await?;
        for state in states {
            lab.run(set_state(*state)).await?;
        }
        assert_error(&lab, Verify::new(), expected_kind, expected_text).await;
    }
    lab.finish().await
}

#[tokio::test]
async fn full_invariants_survive_restarts_and_report_a_restore() -> Result<()> {
    let lab = start_lab_with_flag().await?;
    lab.run(never_bad()).await?;
    lab.run(Kill::component(Etcd)).await?;
    lab.run(Ready::within(secs(180))).await?;
    lab.run(RotateCa::new(secs(300)).restart(Mode::Fast)).await?;
    lab.run(Verify::new()).await?;

    lab.run(never_bad()).await?;
    lab.run(EtcdSnapshot::new()).await?;
    lab.run(Stop::component(KubeApiserver).mode(Mode::Fast)).await?;
    lab.run(Stop::component(Etcd).mode(Mode::Fast)).await?;
    lab.run(EtcdRestore::new()).await?;
    lab.run(Start::component(Etcd)).await?;
    lab.run(Start::component(KubeApiserver)).await?;
    lab.run(Eventually::new(secs(180), Request::new().path("/readyz"))).await?;
    assert_error(&lab, Verify::new(), ErrorKind::Inconclusive, "has a gap after resourceVersion").await;
    Ok(())
}
