//! Gives workloads new pods, also where `kubectl rollout restart` would leave old ones.

use std::time::Duration;

use async_trait::async_trait;

use super::objects::{build_restart_patch, for_each};
use crate::{
    cluster::{
        Api,
        kinds::{Pod, Workload},
    },
    model::{Result, ScenarioDuration, fields},
    require,
    scenario::{
        Action, Checker, Context,
        conditions::{
            new_pods::{PodSnapshot, list_pods_by_workload, take_pod_snapshot},
            rollout::{Strictness, check_workload_kind, find_incomplete_reason, list_workloads},
        },
    },
    wait::{Budget, ConditionPoller, SHORT_TIMEOUT, retry_with_timeout},
};

fields! {
    /// Restarts every Deployment, DaemonSet and StatefulSet, and waits until each has only new pods, all available.
    /// Pods that no controller would replace (`OnDelete`, below a partition, paused) are deleted one at a time.
    RestartWorkloads {
        /// The budget.
        within: ScenarioDuration,
    } optional {
        /// By default, all.
        namespace: String,
        /// By default, all three.
        kinds: Vec<String>,
    }
}

impl RestartWorkloads {
    async fn list_selected_workloads(&self, api: &Api) -> Result<Vec<Workload>> {
        let mut workloads = list_workloads(api, self.namespace.as_deref().unwrap_or("*")).await?;
        workloads.retain(|workload| {
            self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| kind == workload.kind.get_name()))
        });
        Ok(workloads)
    }
}

struct RestartPoller<'a> {
    step: &'a RestartWorkloads,
    api: &'a Api,
    old_pods: PodSnapshot,
}

/// Returns the ordinal of a StatefulSet's pod.
fn get_ordinal(pod: &Pod) -> Option<i64> {
    pod.metadata.labels.get("apps.kubernetes.io/pod-index")?.parse().ok()
}

/// Whether the controller keeps `pod` after a change of the template.
fn requires_manual_deletion(Workload { spec, .. }: &Workload, pod: &Pod) -> bool {
    let is_below = |partition| get_ordinal(pod).is_some_and(|ordinal| ordinal - spec.ordinals.start < partition);
    spec.paused || spec.update_strategy.is_on_delete() || spec.update_strategy.get_partition().is_some_and(is_below)
}

impl RestartPoller<'_> {
    /// Deletes one old pod if all pods are ready and the controller has none left to replace. Returns why the restart
    /// is incomplete.
    async fn advance_restart(&self, workload: &Workload, pods: &[Pod]) -> Result<Option<String>> {
        let desired_count = workload.get_desired_pod_count();
        let old_pods: Vec<&Pod> = pods.iter().filter(|pod| self.old_pods.contains_key(&pod.metadata.uid)).collect();
        let unready_pod =
            pods.iter().find_map(|pod| Some(format!(", pod {}: {}", pod.metadata.name, pod.find_unready_reason()?)));
        let are_all_ready = unready_pod.is_none() && pods.len() as i64 >= desired_count;
        if are_all_ready
            && workload.is_generation_observed()
            && old_pods.iter().all(|pod| requires_manual_deletion(workload, pod))
        {
            match old_pods.iter().max_by_key(|pod| get_ordinal(pod)) {
                Some(pod) => self.api.delete(pod.get_selection(), None).await?,
                None => return Ok(find_incomplete_reason(workload, Strictness::Available { excused_count: 0 })),
            }
        }
        let new_count = pods.len() - old_pods.len();
        Ok(Some(format!("{new_count} of {desired_count} pods are new{}", unready_pod.unwrap_or_default())))
    }
}

#[async_trait]
impl ConditionPoller for RestartPoller<'_> {
    async fn poll(&mut self) -> Result<()> {
        let (workloads, pods) =
            tokio::try_join!(self.step.list_selected_workloads(self.api), list_pods_by_workload(self.api))?;
        let mut reasons = Vec::new();
        // StatefulSets come first, as they are the slowest.
        for workload in workloads.iter().rev() {
            let key = workload.get_key();
            let reason = self.advance_restart(workload, pods.get(&key).map_or(&[], Vec::as_slice)).await?;
            reasons.extend(reason.map(|reason| format!("{key}: {reason}")));
        }
        require!(reasons.is_empty(), "{}", reasons[..reasons.len().min(5)].join("; "));
        Ok(())
    }

    async fn wait_for_next_poll(&mut self) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

#[async_trait]
impl Action for RestartWorkloads {
    async fn run(&self, context: &Context) -> Result<()> {
        let (api, patch) = (context.cluster().api(), build_restart_patch());
        let (mut workloads, old_pods) = retry_with_timeout(SHORT_TIMEOUT, async || {
            tokio::try_join!(self.list_selected_workloads(api), take_pod_snapshot(api))
        })
        .await?;
        require!(!workloads.is_empty(), "there is no such workload");
        workloads.retain(|workload| !workload.spec.paused);
        for_each(&workloads, |workload| api.merge(workload.get_selection(), &patch)).await?;
        let budget = Budget { within: self.within, ..Budget::default() };
        context.wait("restarted", budget, &mut RestartPoller { step: self, api, old_pods }).await
    }

    fn check(&self, checker: &mut Checker) {
        checker.budget("within", self.within, None);
        self.kinds.iter().flatten().for_each(|kind| checker.at("kinds", |checker| check_workload_kind(checker, kind)));
    }

    fn budget(&self) -> Option<ScenarioDuration> {
        Some(self.within)
    }
}
