//! Whether an object is Current, by the rules of kstatus (`pkg/kstatus` of kubernetes-sigs/cli-utils).

use serde_json::Value;

use crate::{
    cluster::kinds::{
        Job, PersistentVolumeClaim, Pod, PodPhase, StatusCondition, Workload, WorkloadKind, parse_object,
    },
    model::{ObjectKey, Result},
    redaction::truncate_redacted,
    scenario::conditions::rollout::find_shortfall,
};

const MAX_MESSAGE_BYTES: usize = 500;

/// Returns the condition `condition_type` of an object of any kind, or null.
fn find_raw_condition<'a>(object: &'a Value, condition_type: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == condition_type).unwrap_or(&Value::Null)
}

/// A custom resource may give a field any type, so one that is not a string counts as unset.
fn read_condition(object: &Value, condition_type: &str) -> Option<StatusCondition> {
    let condition = find_raw_condition(object, condition_type);
    let [status, reason, message] =
        ["status", "reason", "message"].map(|field| condition[field].as_str().map(String::from));
    Some(StatusCondition { r#type: condition_type.into(), status: status?, reason, message })
}

/// Formats `condition` if its status is one of `statuses`.
fn format_condition(condition: Option<&StatusCondition>, statuses: &[&str]) -> Option<String> {
    let condition = condition.filter(|condition| statuses.contains(&condition.status.as_str()))?;
    let details = [&condition.reason, &condition.message].into_iter().filter_map(Option::as_deref);
    let details: String = details.filter(|text| !text.is_empty()).flat_map(|text| [", ", text]).collect();
    Some(format!("{}={}{}", condition.r#type, condition.status, truncate_redacted(&details, MAX_MESSAGE_BYTES)))
}

/// Returns why a Job has failed, if it has.
pub(super) fn find_job_failure(job: &Job) -> Option<String> {
    ["Failed", "FailureTarget"]
        .iter()
        .find_map(|condition_type| format_condition(job.status.conditions.find_by_type(condition_type), &["True"]))
}

/// Whether a built-in controller replaces or retries a child of `owner`, and counts it in the status of `owner`.
pub(super) fn is_built_in_controller(owner: &ObjectKey) -> bool {
    matches!(owner.get_group_kind(), ("apps" | "batch", _) | ("", "ReplicationController"))
}

/// Returns why `object` is not Current, or `None` if it is.
///
/// Two rules are stricter than kstatus: a Job without an owner or with a failed pod must complete, and a pod in phase
/// Failed is Current only under a built-in controller.
pub(super) fn find_problem(object: &Value, owners: &[&ObjectKey]) -> Result<Option<String>> {
    let key = ObjectKey::from_object(object);
    if key.has_kind("", "Pod") {
        return Ok(find_pod_problem(&parse_object(object)?, owners));
    }
    let find_condition = |condition_type: &str, statuses: &[&str]| {
        format_condition(read_condition(object, condition_type).as_ref(), statuses)
    };
    let generic_problem = find_stale_generation(object, &object["status"])
        .or_else(|| find_condition("Stalled", &["True"]))
        .or_else(|| find_condition("Reconciling", &["True"]));
    if generic_problem.is_some() {
        return Ok(generic_problem);
    }
    Ok(match key.get_group_kind() {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("", "ReplicationController") => {
            find_workload_problem(&parse_object(object)?)
        }
        ("batch", "Job") => find_job_problem(&parse_object(object)?, !owners.is_empty()),
        ("", "PersistentVolumeClaim") => {
            let claim: PersistentVolumeClaim = parse_object(object)?;
            let phase = claim.status.phase.as_deref().unwrap_or("unset");
            (phase != "Bound").then(|| format!("phase {phase}, expected Bound"))
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => find_condition("NamesAccepted", &["False"])
            .or_else(|| find_condition("Established", &["True"]).is_none().then(|| "not Established".into())),
        // This covers a LoadBalancer Service: kstatus needs no external address, which kind would never assign.
        _ => find_condition("Ready", &["False", "Unknown"])
            .or_else(|| find_stale_generation(object, find_raw_condition(object, "Ready"))),
    })
}

/// Compares the generation of `object` with the `observedGeneration` of `source`: its status, or a condition.
fn find_stale_generation(object: &Value, source: &Value) -> Option<String> {
    let (generation, observed) = (object["metadata"]["generation"].as_i64()?, source["observedGeneration"].as_i64()?);
    (observed != generation).then(|| format!("generation is {generation}, but observedGeneration is {observed}"))
}

fn find_pod_problem(pod: &Pod, owners: &[&ObjectKey]) -> Option<String> {
    let unready_reason = pod.find_unready_reason().map(|reason| reason.to_string());
    match pod.status.phase {
        Some(PodPhase::Succeeded) => None,
        Some(PodPhase::Failed) if owners.iter().any(|owner| is_built_in_controller(owner)) => None,
        Some(PodPhase::Failed) => Some(format!("phase Failed, {}", unready_reason.unwrap_or_default())),
        _ => unready_reason,
    }
}

fn find_job_problem(job: &Job, has_owner: bool) -> Option<String> {
    let status = &job.status;
    find_job_failure(job).or_else(|| match status.failed_pod_count {
        _ if status.conditions.is_true("Complete") || status.conditions.is_true("Suspended") => None,
        0 if has_owner && status.start_time.is_some() => None,
        0 => Some("it has not completed".into()),
        // Its back-off can postpone the Failed condition past the end of the run.
        failed_count => Some(format!("it has not completed, and {failed_count} of its pods have failed")),
    })
}

fn find_workload_problem(workload: &Workload) -> Option<String> {
    let (status, desired_count) = (&workload.status, workload.get_desired_pod_count());
    if workload.kind == WorkloadKind::DaemonSet {
        return find_shortfall(status.number_available, desired_count, "available");
    }
    let is_deployment = workload.kind == WorkloadKind::Deployment;
    format_condition(status.conditions.find_by_type("ReplicaFailure"), &["True"])
        .or_else(|| format_condition(status.conditions.find_by_type("Progressing"), &["False"]))
        .or_else(|| find_shortfall(status.ready_replicas, desired_count, "ready"))
        .or_else(|| find_shortfall(status.available_replicas, desired_count, "available"))
        .or_else(|| find_shortfall(status.updated_replicas, desired_count, "updated").filter(|_| is_deployment))
        .or_else(|| {
            (status.replicas > desired_count).then(|| format!("{} replicas, expected {desired_count}", status.replicas))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate_status(api_version: &str, kind: &str, status: Value, owners: &[&ObjectKey]) -> Option<String> {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": status});
        find_problem(&object, owners).unwrap()
    }

    #[test]
    fn custom_resource_follows_its_conditions_and_generation() {
        let evaluate = |status| evaluate_status("example.com/v1", "Job", status, &[]);
        let with_condition = |name, status| json!({"conditions": [{"type": name, "status": status, "reason": "R"}]});
        assert_eq!(evaluate(Value::Null), None);
        assert_eq!(evaluate(json!("text")), None);
        assert_eq!(evaluate(with_condition("Ready", "True")), None);
        assert_eq!(evaluate(with_condition("Stalled", "False")), None);
        for (name, status) in [("Ready", "False"), ("Ready", "Unknown"), ("Stalled", "True"), ("Reconciling", "True")] {
            assert_eq!(evaluate(with_condition(name, status)), Some(format!("{name}={status}, R")));
        }
        assert!(evaluate(json!({"observedGeneration": 1})).unwrap().contains("observedGeneration is 1"));
        assert!(
            evaluate(json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]})).is_some()
        );
    }

    #[test]
    fn owner_decides_about_running_jobs_and_failed_pods() {
        let (cron_job, shop) =
            (ObjectKey::new("batch/v1", "CronJob", "a", "b"), ObjectKey::new("example.com/v1", "Shop", "a", "b"));
        let running_job = |owners| evaluate_status("batch/v1", "Job", json!({"startTime": "now"}), owners).is_none();
        let failed_pod = |owners| evaluate_status("v1", "Pod", json!({"phase": "Failed"}), owners).is_none();
        let (built_in, custom) = ([&cron_job], [&shop]);
        assert!(running_job(&built_in) && !running_job(&[]));
        assert!(evaluate_status("batch/v1", "Job", json!({"startTime": "now", "failed": 1}), &built_in).is_some());
        assert!(failed_pod(&built_in) && !failed_pod(&custom) && !failed_pod(&[]));
    }

    #[test]
    fn omitted_counters_are_zero() {
        assert_eq!(evaluate_status("apps/v1", "ReplicaSet", json!({"replicas": 1}), &[]).unwrap(), "0 of 1 ready");
    }
}
