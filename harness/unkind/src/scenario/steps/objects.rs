//! Changes to objects of any kind. A selection that finds nothing is a failure.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use kube::api::Patch as Change;
use serde_json::{Value, json};

use crate::{
    cluster::{
        Selection,
        kinds::{CertificateSigningRequest, Workload, parse_object},
    },
    model::{Error, ErrorContext, Result, fields},
    require,
    scenario::{Action, Checker, Context, conditions::rollout::check_workload_kind, fields::selection_fields},
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const MAX_CONCURRENT_REQUESTS: usize = 16;

pub(crate) async fn for_each<'a, Item, Work: Future<Output = Result<T>>, T>(
    objects: &'a [Item],
    work: impl Fn(&'a Item) -> Work,
) -> Result<()> {
    let all: Vec<Work> = objects.iter().map(work).collect();
    futures::stream::iter(all)
        .buffer_unordered(MAX_CONCURRENT_REQUESTS)
        .try_for_each(|_| std::future::ready(Ok(())))
        .await
}

/// Requires a name or a selector, so that an omitted `name` does not select every object of the kind.
fn check_target(checker: &mut Checker, selection: Selection) {
    checker.check_selection(selection);
    let is_narrowed = selection.name.or(selection.selector).is_some();
    checker.require("", is_narrowed, "give a `name` or a `selector`; `selector: \"\"` means all");
}

selection_fields! {
    /// Patches objects.
    Patch {} optional {
        /// A JSON merge patch.
        merge: Value,
        /// A strategic merge patch, for built-in kinds.
        strategic: Value,
        /// A JSON patch: a list of operations.
        json: Value,
        /// Such as `status`.
        subresource: String,
    }
}

impl Patch {
    /// If a kind has the `status` subresource, the API silently discards the `status` of a patch to the object itself.
    fn require_status_applied(&self, original: &Value, patched: &Value) -> Result<()> {
        let is_merged = |status: &Value| crate::scenario::conditions::is_partial_match(status, &patched["status"]);
        let is_operation_applied = |operation: &Value| {
            let path = operation["path"].as_str().unwrap_or_default();
            path.split('/').nth(1) != Some("status") || patched.pointer(path) == operation.get("value")
        };
        let is_applied = match self.merge.as_ref().or(self.strategic.as_ref()) {
            Some(patch) => patch.get("status").is_none_or(is_merged),
            None => self.json.iter().filter_map(Value::as_array).flatten().all(is_operation_applied),
        };
        if is_applied || self.subresource.is_some() || patched["status"] != original["status"] {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the API discarded the `status` of the patch to {}",
            Selection::from_object(original)
        ))
        .with_hint("set `subresource: status`"))
    }
}

#[async_trait]
impl Action for Patch {
    async fn run(&self, context: &Context) -> Result<()> {
        let api = context.cluster().api();
        let change = match (&self.merge, &self.strategic) {
            (Some(merge), _) => Change::Merge(merge),
            (_, Some(strategic)) => Change::Strategic(strategic),
            _ => Change::Json(serde_json::from_value(self.json.clone().unwrap_or_default()).or_invalid("json")?),
        };
        let objects = api.list_nonempty(self.selection()).await?;
        for_each(&objects, async |object| {
            let patched = api.patch(Selection::from_object(object), self.subresource.as_deref(), &change).await?;
            self.require_status_applied(object, &patched)
        })
        .await
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, self.selection());
        checker.one_of(&[
            ("merge", self.merge.is_some()),
            ("strategic", self.strategic.is_some()),
            ("json", self.json.is_some()),
        ]);
        if let Some(operations) = &self.json {
            checker.accept(
                "json",
                serde_json::from_value(operations.clone()).map(Change::<()>::Json).or_invalid("not a JSON patch"),
            );
        }
    }
}

selection_fields! {
    /// Requests the deletion of objects. It does not wait until they are gone.
    Delete {} optional {
        /// In place of the object's own grace period. 0 removes a pod from the API at once.
        grace_period_seconds: i32,
    }
}

#[async_trait]
impl Action for Delete {
    async fn run(&self, context: &Context) -> Result<()> {
        let (api, grace) = (context.cluster().api(), self.grace_period_seconds.map(i32::unsigned_abs));
        for_each(&api.list_nonempty(self.selection()).await?, |object| {
            api.delete(Selection::from_object(object), grace)
        })
        .await
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, self.selection());
        checker.require(
            "gracePeriodSeconds",
            self.grace_period_seconds.is_none_or(|grace| grace >= 0),
            "this cannot be negative",
        );
    }
}

selection_fields! {
    /// Sets the replicas of anything that can be scaled.
    Scale {
        /// The replica count.
        replicas: i32,
    } optional {}
}

#[async_trait]
impl Action for Scale {
    async fn run(&self, context: &Context) -> Result<()> {
        let (api, replicas) = (context.cluster().api(), json!({"spec": {"replicas": self.replicas}}));
        let change = Change::Merge(&replicas);
        for_each(&api.list_nonempty(self.selection()).await?, |object| {
            api.patch(Selection::from_object(object), Some("scale"), &change)
        })
        .await
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, self.selection());
        checker.require("replicas", self.replicas >= 0, "this cannot be negative");
    }
}

selection_fields! {
    /// As `kubectl rollout restart`: annotates the pod template. Pods under `OnDelete` or below a partition stay.
    RolloutRestart {} optional {}
}

pub(crate) fn build_restart_patch() -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now().to_string()}}}}})
}

#[async_trait]
impl Action for RolloutRestart {
    async fn run(&self, context: &Context) -> Result<()> {
        let (api, patch) = (context.cluster().api(), build_restart_patch());
        let objects = api.list_nonempty(self.selection()).await?;
        let workloads: Vec<Workload> = objects.iter().map(parse_object).collect::<Result<_>>()?;
        if let Some(paused) = workloads.iter().find(|workload| workload.spec.paused) {
            return Err(Error::failed(format!("{} is paused", paused.get_key())));
        }
        for_each(&workloads, |workload| api.merge(workload.get_selection(), &patch)).await
    }

    fn check(&self, checker: &mut Checker) {
        check_target(checker, self.selection());
        check_workload_kind(checker, &self.kind);
    }
}

fields! {
    /// Approves the pending CertificateSigningRequests that match. It waits up to 30 s for there to be one.
    ApproveCsr {} optional {
        /// The request's name.
        name: String,
        /// The user that made it, such as `system:node:${NODE_WORKER}`.
        requester: String,
        /// Its signer, such as `kubernetes.io/kubelet-serving`.
        signer: String,
    }
}

impl ApproveCsr {
    fn build_selection(&self) -> Selection<'_> {
        Selection {
            name: self.name.as_deref(),
            ..Selection::all("certificates.k8s.io/v1", "CertificateSigningRequest", "*")
        }
    }
}

#[async_trait]
impl Action for ApproveCsr {
    async fn run(&self, context: &Context) -> Result<()> {
        let api = context.cluster().api();
        let selection = self.build_selection();
        selection.validate()?;
        let is_match = |expected: &Option<String>, actual: &Option<String>| expected.is_none() || actual == expected;
        let pending = retry_with_timeout(SHORT_TIMEOUT, async || {
            let mut requests: Vec<CertificateSigningRequest> = api.list_views(selection).await?;
            requests.retain(|request| {
                request.is_pending()
                    && is_match(&self.requester, &request.spec.username)
                    && is_match(&self.signer, &request.spec.signer_name)
            });
            require!(!requests.is_empty(), "no such CertificateSigningRequest is pending");
            Ok(requests)
        });
        let approval =
            json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "ApprovedByUnkind"}]}});
        let change = Change::Merge(&approval);
        for_each(&pending.await?, |request| api.patch(request.get_selection(), Some("approval"), &change)).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.check_selection(self.build_selection());
        checker.require(
            "",
            self.name.as_ref().or(self.requester.as_ref()).or(self.signer.as_ref()).is_some(),
            "give a `name`, a `requester` or a `signer`",
        );
    }
}
