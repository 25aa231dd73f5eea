use serde_json::json;

use super::*;
use crate::scenario::conditions::schema::create_widget_schema;

fn evaluate_assertion(matches: Option<Value>, cel: Option<&str>, object: &Value) -> Evaluation {
    ObjectAssertion::new(create_widget_schema(), matches.as_ref(), cel, &BTreeMap::new())
        .unwrap()
        .evaluate(object)
        .unwrap()
}

#[test]
fn patterns_use_the_schema() {
    let object = json!({"spec": {"memory": "1536Mi", "name": "1000m", "config": {"on": "True"}}, "status": {}});
    let evaluate_pattern = |pattern| evaluate_assertion(Some(pattern), None, &object);
    for pattern in [
        json!({"status": {"readyReplicas": 0, "ready": false, "conditions": []}}),
        json!({"status": {"readyReplicas": null}}),
        json!({"spec": {"memory": "1.5Gi", "labels": {"lock": null}}}),
    ] {
        assert!(matches!(evaluate_pattern(pattern.clone()), Evaluation::Match), "{pattern}");
    }
    for pattern in [
        json!({"spec": {"replicas": 0}}),
        json!({"status": {"exitCode": 0}}),
        json!({"spec": {"name": "1"}}),
        json!({"spec": {"selfSigned": {}}}),
    ] {
        assert!(matches!(evaluate_pattern(pattern.clone()), Evaluation::Mismatch(_)), "{pattern}");
    }
    assert!(matches!(evaluate_pattern(json!({"spec": {"config": {"on": false}}})), Evaluation::Unknown(_)));
    assert!(matches!(evaluate_pattern(json!({"spec": {"config": {"count": 0}}})), Evaluation::Unknown(_)));
}

#[test]
fn status_of_an_older_generation_is_stale() {
    let conditions = json!([
        {"type": "Current", "observedGeneration": 3}, {"type": "Old", "observedGeneration": 2}, {"type": "Untracked"}]);
    let mut object = json!({"metadata": {"generation": 3}, "spec": {"replicas": 1},
        "status": {"observedGeneration": 2, "conditions": conditions}});
    let is_stale =
        |matches, cel, object: &Value| matches!(evaluate_assertion(matches, cel, object), Evaluation::StaleStatus(_));
    let create_pattern = |name: &str| Some(json!({"status": {"conditions": [{"type": name}]}}));
    assert!(is_stale(create_pattern("Old"), None, &object) && is_stale(create_pattern("Untracked"), None, &object));
    assert!(is_stale(None, Some("object.status.ready"), &object));
    assert!(!is_stale(create_pattern("Current"), None, &object));
    assert!(!is_stale(None, Some("object.spec.replicas == 1"), &object));
    assert!(!is_stale(None, Some("object.status.observedGeneration == 2"), &object));
    assert!(!is_stale(Some(json!({"spec": {"replicas": 2}})), Some("object.status.ready"), &object));

    object["status"]["observedGeneration"] = "2".into();
    assert!(is_stale(None, Some("object.status.ready"), &object));

    object["status"]["observedGeneration"] = 3.into();
    assert!(is_stale(None, Some("object.status.conditions.exists(c, c.type == 'Old')"), &object));
    assert!(!is_stale(create_pattern("Untracked"), None, &object));
    object["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    assert!(!is_stale(create_pattern("Old"), None, &object));
}

#[test]
fn workload_without_an_observed_generation_is_stale() {
    let is_stale = |api_version: &str| {
        let object = json!({"apiVersion": api_version, "metadata": {"generation": 1}, "status": {}});
        matches!(
            evaluate_assertion(None, Some("object.status.readyReplicas == 0"), &object),
            Evaluation::StaleStatus(_)
        )
    };
    assert_eq!(["apps/v1", "example.com/v1"].map(is_stale), [true, false]);
}

#[test]
fn expected_values_and_cel_source_are_not_observed() {
    let object = json!({"kind": "Widget", "spec": {"name": "actual"}});
    for (matches, cel) in
        [(Some(json!({"spec": {"name": "marker"}})), None), (None, Some("object.spec.name == 'marker'"))]
    {
        let Evaluation::Mismatch(error) = evaluate_assertion(matches, cel, &object) else {
            panic!("expected a mismatch")
        };
        assert!(error.to_string().contains("marker") && !error.get_observed_message().contains("marker"), "{error}");
    }
}
