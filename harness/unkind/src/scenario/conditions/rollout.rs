//! Whether a workload is rolled out, and which pod blocks the rollout.

use async_trait::async_trait;
use serde_json::Value;

pub(crate) use super::unready_pod::UnreadyPodFinder;
use super::{
    Condition, Object, ObjectWatch,
    object::{Rule, get_truth_value},
};
use crate::{
    cluster::{
        Api, HARNESS_NAMESPACE, Selection,
        kinds::{Workload, WorkloadKind, parse_object},
    },
    model::{Error, Result, build_unknown_name_error},
    scenario::{Checker, Context, fields::selection_fields},
    wait::ConditionPoller,
};

pub(crate) const WORKLOAD_KINDS: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];

selection_fields! {
    /// Workloads are rolled out, by the rules of `kubectl rollout status`. With `OnDelete`, every pod must be updated.
    Rollout {} optional {}
}

/// Lists the workloads of `namespace`, which may be `*`, except unkind's own.
pub(crate) async fn list_workloads(api: &Api, namespace: &str) -> Result<Vec<Workload>> {
    let lists = WORKLOAD_KINDS.map(|kind| api.list_views::<Workload>(Selection::all("apps/v1", kind, namespace)));
    let workloads = futures::future::try_join_all(lists).await?.into_iter().flatten();
    Ok(workloads.filter(|workload| workload.metadata.namespace != HARNESS_NAMESPACE).collect())
}

pub(crate) fn check_workload_kind(checker: &mut Checker, kind: &str) {
    checker.require(
        "kind",
        WORKLOAD_KINDS.contains(&kind),
        build_unknown_name_error("workload kind", kind, WORKLOAD_KINDS),
    );
}

#[async_trait]
impl Condition for Rollout {
    async fn holds(&self, context: &Context) -> Result<()> {
        self.create_poller(context).poll().await
    }

    fn create_poller<'a>(&'a self, context: &'a Context) -> Box<dyn ConditionPoller + 'a> {
        let Self { kind, api_version, namespace, name, selector } = self.clone();
        let api_version = api_version.or(Some("apps/v1".into()));
        let rule = Some(find_rollout_error as Rule);
        let condition = Object { api_version, namespace, name, selector, rule, ..Object::new(kind) };
        Box::new(RolloutWatch {
            watch: ObjectWatch::new(condition, context),
            unready_pod_finder: UnreadyPodFinder::new(context.cluster().api()),
            previous_failure: None,
        })
    }

    fn check(&self, checker: &mut Checker) {
        checker.check_selection(self.selection());
        check_workload_kind(checker, &self.kind);
    }
}

/// As in `kubectl rollout status`, an exceeded progress deadline of the current generation ends the wait.
fn find_rollout_error(object: &Value) -> Result<Option<Error>> {
    let workload: Workload = parse_object(object)?;
    let error = find_incomplete_reason(&workload, Strictness::Kubectl).map(Error::failed);
    let is_final = workload.is_generation_observed() && has_exceeded_deadline(&workload);
    Ok(if is_final { error.map(Error::into_final) } else { error })
}

fn has_exceeded_deadline(workload: &Workload) -> bool {
    let progressing = workload.status.conditions.find_by_type("Progressing");
    progressing.is_some_and(|condition| condition.reason.as_deref() == Some("ProgressDeadlineExceeded"))
}

struct RolloutWatch<'a> {
    watch: ObjectWatch<'a>,
    unready_pod_finder: UnreadyPodFinder<'a>,
    /// The last result that was not unknown, if it was a failure.
    previous_failure: Option<Error>,
}

impl RolloutWatch<'_> {
    async fn add_unready_pod(&mut self, mut result: Result<()>) -> Result<()> {
        if let (Err(reason), Some(workload)) = (&result, self.watch.get_first_mismatch()) {
            result = Err(reason.clone().append_observed(self.unready_pod_finder.describe_cause(workload).await));
        }
        if get_truth_value(&result).is_some() {
            self.previous_failure = result.clone().err();
        }
        result
    }
}

#[async_trait]
impl ConditionPoller for RolloutWatch<'_> {
    async fn poll(&mut self) -> Result<()> {
        let result = self.watch.poll().await;
        self.add_unready_pod(result).await
    }

    fn mark_negated(&mut self) {
        self.watch.mark_negated();
    }

    async fn wait_for_next_poll(&mut self) {
        self.watch.wait_for_next_poll().await;
    }

    async fn confirm(&mut self) -> Result<()> {
        let result = self.watch.confirm().await;
        self.add_unready_pod(result).await
    }

    fn explain_timeout(&mut self, last_reason: Error) -> Error {
        match self.previous_failure.as_ref().filter(|_| last_reason.is_unknown()) {
            Some(failure) => last_reason.append_observed("; before that: ").append_error(failure),
            None => last_reason,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Strictness {
    Kubectl,
    /// Also requires that the pods are available, except `excused_count` of a DaemonSet's.
    Available {
        excused_count: i64,
    },
}

/// Returns `ACTUAL of EXPECTED STATE` if `actual` is less than `expected`.
pub(crate) fn find_shortfall(actual: i64, expected: i64, state: &str) -> Option<String> {
    (actual < expected).then(|| format!("{actual} of {expected} {state}"))
}

/// Returns `None` if the rollout is complete.
pub(crate) fn find_incomplete_reason(workload: &Workload, strictness: Strictness) -> Option<String> {
    let (status, desired_count) = (&workload.status, workload.get_desired_pod_count());
    // The DaemonSet controller does not update the status of a terminating object.
    if workload.metadata.is_terminating() {
        return Some("it is being deleted".into());
    }
    if !workload.is_generation_observed() {
        return Some("its controller has not seen the latest change".into());
    }
    match workload.kind {
        WorkloadKind::Deployment => has_exceeded_deadline(workload)
            .then(|| "it has exceeded its progress deadline".into())
            .or_else(|| find_shortfall(status.updated_replicas, desired_count, "updated"))
            .or_else(|| find_shortfall(status.updated_replicas, status.replicas, "pods are of the new template"))
            .or_else(|| find_shortfall(status.available_replicas, status.updated_replicas, "available")),
        WorkloadKind::DaemonSet => {
            let excused_count =
                if let Strictness::Available { excused_count } = strictness { excused_count } else { 0 };
            let required_count = desired_count - excused_count;
            find_shortfall(status.updated_number_scheduled, required_count, "updated")
                .or_else(|| find_shortfall(status.number_available, required_count, "available"))
        }
        _ => {
            let is_strict = matches!(strictness, Strictness::Available { .. });
            find_shortfall(status.ready_replicas, desired_count, "ready")
                .or_else(|| find_shortfall(status.available_replicas, desired_count, "available").filter(|_| is_strict))
                .or_else(|| find_pending_update(workload))
        }
    }
}

fn find_pending_update(stateful_set: &Workload) -> Option<String> {
    let (status, strategy) = (&stateful_set.status, &stateful_set.spec.update_strategy);
    let (updated_count, desired_count) = (status.updated_replicas, stateful_set.get_desired_pod_count());
    if strategy.rolling_update.is_some() {
        find_shortfall(updated_count, desired_count - strategy.get_partition().unwrap_or(0), "updated")
    } else if strategy.is_on_delete() {
        find_shortfall(updated_count, desired_count, "updated; the others wait to be deleted")
    } else {
        (status.update_revision != status.current_revision)
            .then(|| format!("{updated_count} of {desired_count} updated"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn find_reason(kind: &str, spec: Value, mut status: Value) -> Option<String> {
        status["observedGeneration"] = status.get("observedGeneration").cloned().unwrap_or(json!(2));
        let object = json!({"kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
        find_incomplete_reason(&parse_object(&object).unwrap(), Strictness::Kubectl)
    }

    #[test]
    fn deployment_is_complete_when_all_pods_are_updated_and_available() {
        let status = |all, updated, available| json!({"replicas": all, "updatedReplicas": updated, "availableReplicas": available});
        let evaluate = |status| find_reason("Deployment", json!({"replicas": 2}), status);
        assert_eq!(evaluate(status(2, 2, 2)), None);
        assert_eq!(evaluate(status(2, 1, 2)).unwrap(), "1 of 2 updated");
        assert_eq!(evaluate(status(3, 2, 2)).unwrap(), "2 of 3 pods are of the new template");
        assert_eq!(evaluate(status(2, 2, 1)).unwrap(), "1 of 2 available");
        assert!(evaluate(json!({"observedGeneration": 1})).unwrap().contains("has not seen"));
    }

    #[test]
    fn stateful_set_completion_depends_on_the_update_strategy() {
        let evaluate = |strategy| {
            let status =
                json!({"readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"});
            find_reason("StatefulSet", json!({"replicas": 3, "updateStrategy": strategy}), status)
        };
        assert_eq!(evaluate(json!({"rollingUpdate": {"partition": 2}})), None);
        assert_eq!(evaluate(json!({"rollingUpdate": {"partition": 1}})).unwrap(), "1 of 2 updated");
        assert_eq!(evaluate(json!({"type": "RollingUpdate"})).unwrap(), "1 of 3 updated");
        assert!(evaluate(json!({"type": "OnDelete"})).unwrap().contains("wait to be deleted"));
    }

    #[test]
    fn an_exceeded_deadline_is_final_only_for_the_current_generation() {
        let find_error = |generation: i64| {
            let conditions = json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]);
            let status = json!({"observedGeneration": 1, "conditions": conditions});
            find_rollout_error(&json!({"kind": "Deployment", "metadata": {"generation": generation}, "status": status}))
                .unwrap()
        };
        assert!(!find_error(1).unwrap().is_retryable() && find_error(2).unwrap().is_retryable());
    }
}
