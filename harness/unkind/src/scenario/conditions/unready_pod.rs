//! Finds the pod that blocks a rollout.

use std::time::{Duration, Instant};

use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{Api, Selection, kinds::Workload},
    model::{ObjectKey, Result},
};

const LOOKUP_INTERVAL: Duration = Duration::from_millis(500);
/// How long a lookup may delay the observation that starts it. A slower one completes in the background.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

/// Caches the unready reason of one workload, and refreshes it at most every [`LOOKUP_INTERVAL`].
pub(crate) struct UnreadyPodFinder<'a> {
    api: &'a Api,
    workload_key: Option<ObjectKey>,
    reason: String,
    refresh_time: Option<Instant>,
    lookup: Option<AbortOnDropHandle<Result<String>>>,
}

impl<'a> UnreadyPodFinder<'a> {
    pub(crate) fn new(api: &'a Api) -> Self {
        Self { api, workload_key: None, reason: String::new(), refresh_time: None, lookup: None }
    }

    /// Returns `; pod NAME: REASON`, or why no pod can be created, or an empty string.
    pub(crate) async fn describe_cause(&mut self, workload_key: &ObjectKey) -> String {
        if self.workload_key.as_ref() != Some(workload_key) {
            *self = Self { workload_key: Some(workload_key.clone()), ..Self::new(self.api) };
        }
        let is_due = self.lookup.is_none() && self.refresh_time.is_none_or(|time| time.elapsed() > LOOKUP_INTERVAL);
        if is_due {
            let task = tokio::spawn(read_cause(self.api.clone(), workload_key.clone()));
            self.lookup = Some(AbortOnDropHandle::new(task));
        }
        if let Some(lookup) = self.lookup.as_mut().filter(|lookup| is_due || lookup.is_finished())
            && let Ok(result) = tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await
        {
            (self.lookup, self.refresh_time) = (None, Some(Instant::now()));
            // A failed lookup leaves the previous reason in effect.
            if let Ok(Ok(reason)) = result {
                self.reason = reason;
            }
        }
        self.reason.clone()
    }
}

async fn read_cause(api: Api, key: ObjectKey) -> Result<String> {
    let workload: Workload =
        api.get_view(Selection::all("apps/v1", &key.kind, &key.namespace).named(&key.name)).await?;
    let pods = workload.list_pods(&api).await?;
    let pod_reason =
        pods.iter().find_map(|pod| Some(format!("; pod {}: {}", pod.metadata.name, pod.find_unready_reason()?)));
    let get_creation_failure = || Some(format!("; {}", workload.find_creation_failure()?));
    Ok(pod_reason.or_else(get_creation_failure).unwrap_or_default())
}
