//! Whether the pods of workloads have been replaced since a mark, compared by UID.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;

use super::Condition;
use crate::{
    cluster::{Api, HARNESS_NAMESPACE, Selection, kinds::Pod},
    model::{Error, ObjectKey, Result, fields},
    require,
    scenario::{Action, Checker, Context},
};

const MARK: &str = "mark";

/// Lists the pods that are neither terminating nor finished, by workload.
pub(crate) async fn list_pods_by_workload(api: &Api) -> Result<BTreeMap<ObjectKey, Vec<Pod>>> {
    let mut pods_by_workload = BTreeMap::<_, Vec<_>>::new();
    for pod in api.list_views::<Pod>(Selection::all("v1", "Pod", "*")).await? {
        if pod.is_active()
            && pod.metadata.namespace != HARNESS_NAMESPACE
            && let Some(key) = find_workload_key(&pod)
        {
            pods_by_workload.entry(key).or_default().push(pod);
        }
    }
    Ok(pods_by_workload)
}

fn find_workload_key(Pod { metadata, .. }: &Pod) -> Option<ObjectKey> {
    let owner = metadata.owner_references.iter().find(|owner| owner.controller)?;
    let (kind, name) = match owner.kind.as_str() {
        kind @ ("StatefulSet" | "DaemonSet") => (kind, owner.name.as_str()),
        "ReplicaSet" => {
            let template_hash = metadata.labels.get("pod-template-hash")?;
            ("Deployment", owner.name.strip_suffix(template_hash.as_str())?.strip_suffix('-')?)
        }
        _ => return None,
    };
    Some(ObjectKey::new("apps/v1", kind, &metadata.namespace, name))
}

/// The description of each workload's pod, by UID.
pub(crate) type PodSnapshot = BTreeMap<String, String>;

pub(crate) async fn take_pod_snapshot(api: &Api) -> Result<PodSnapshot> {
    let mut snapshot = PodSnapshot::new();
    for (workload_key, pods) in list_pods_by_workload(api).await? {
        for Pod { metadata, .. } in pods {
            snapshot.insert(metadata.uid, format!("{workload_key}: pod {}", metadata.name));
        }
    }
    Ok(snapshot)
}

#[derive(Default)]
struct Marks(HashMap<String, PodSnapshot>);

fields! {
    /// Records the pods that every Deployment, DaemonSet and StatefulSet has now, for `newPods`.
    MarkPods {
        /// The name of the mark.
        name: String,
    } optional {}
}

impl MarkPods {
    pub(crate) fn has_mark(context: &Context, name: &str) -> bool {
        context.state::<Marks>().lock().0.contains_key(name)
    }
}

#[async_trait]
impl Action for MarkPods {
    async fn run(&self, context: &Context) -> Result<()> {
        let pods =
            crate::wait::retry_with_timeout(crate::wait::SHORT_TIMEOUT, || take_pod_snapshot(context.cluster().api()))
                .await?;
        require!(!pods.is_empty(), "no workload has a pod");
        context.state::<Marks>().lock().0.insert(self.name.clone(), pods);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.define(MARK, &self.name);
    }
}

fields! {
    /// No pod that a `markPods` recorded is left. One that is terminating counts as gone.
    NewPods {
        /// The name of that mark.
        since: String,
    } optional {
        /// A later mark, whose pods are evaluated instead of the current ones.
        by: String,
    }
}

#[async_trait]
impl Condition for NewPods {
    async fn holds(&self, context: &Context) -> Result<()> {
        let get_marked_pods = |name: &String| {
            let pods = context.state::<Marks>().lock().0.get(name).cloned();
            pods.ok_or_else(|| Error::invalid(format!("there is no mark `{name}`")))
        };
        let later = match &self.by {
            Some(name) => get_marked_pods(name)?,
            None => take_pod_snapshot(context.cluster().api()).await?,
        };
        let mut old: Vec<String> = get_marked_pods(&self.since)?
            .into_iter()
            .filter(|(uid, _)| later.contains_key(uid))
            .map(|(_, pod)| pod)
            .collect();
        old.sort();
        require!(old.is_empty(), "{} old pods were not replaced: {}", old.len(), old[..old.len().min(5)].join("; "));
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.refer("since", MARK, &self.since);
        self.by.iter().for_each(|name| checker.refer("by", MARK, name));
    }
}
