//! Assertions that the cluster's schema rejects.

use serde_json::{Value, json};
use unkind::{ErrorKind, prelude::*};

async fn assert_invalid(lab: &Lab, condition: impl Into<AnyCondition>, expected_text: &str) {
    let error = lab.run(Eventually::new(secs(60), condition)).await.expect_err(expected_text);
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(expected_text), "{error}");
}

fn create_crd(status_properties: Value) -> Value {
    let status = json!({"type": "object", "properties": status_properties});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"status": status}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "shops.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "shops", "kind": "Shop"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

#[tokio::test]
async fn schema_violations_are_invalid() -> Result<()> {
    let lab = Lab::start("single").await?;
    let select_pods = || Object::new("Pod").namespace("kube-system");
    for (pattern, expected_text) in [
        (json!({"status": {"phse": "Running"}}), "did you mean `phase`"),
        (json!({"status": {"phase": "Ready"}}), "unknown value `Ready`"),
        (json!({"status": {"conditions": [{"status": false}]}}), "`status.conditions[].status` is a string"),
        (json!({"spec": {"overhead": {}}}), "`spec.overhead: {}` asserts nothing"),
    ] {
        assert_invalid(&lab, select_pods().matches(pattern), expected_text).await;
    }
    assert_invalid(&lab, select_pods().cel("object.spec.containers.all(c, !has(c.imag))"), "`imag`").await;
    let request = Request::get("/api/v1/namespaces/default").matches(json!({"status": {"phse": null}}));
    assert_invalid(&lab, request, "`phse`").await;

    let shop = json!({"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "a"}, "status": {}});
    lab.run(Apply::new().objects(vec![create_crd(json!({"open": {"type": "boolean"}})), shop])).await?;
    let has_no_orders = || Object::new("Shop").matches(json!({"metadata": {"name": "a"}, "status": {"orders": 0}}));
    assert_invalid(&lab, has_no_orders(), "unknown field `orders`").await;
    assert_invalid(&lab, Object::new("Shop").cel("object.metadata.nam == 'a'"), "did you mean `name`").await;
    lab.run(Apply::new().objects(vec![create_crd(json!({"orders": {"type": "integer"}}))])).await?;
    lab.run(Eventually::new(secs(60), has_no_orders())).await?;
    let request = Request::get("/apis/example.com/v1/shops").matches(json!({"items": [{"status": {"orders": 0}}]}));
    lab.run(Eventually::new(secs(60), request)).await?;

    let add_plugin = "cp /etc/kubernetes/admin.conf /root/exec.conf
        kubectl --kubeconfig /root/exec.conf config set-credentials kubernetes-admin --exec-command=true \
            --exec-api-version=client.authentication.k8s.io/v1beta1";
    lab.run(Exec::new("control-plane", add_plugin)).await?;
    assert_invalid(&lab, Request::new().kubeconfig("/root/exec.conf"), "has `exec`").await;
    lab.finish().await
}
