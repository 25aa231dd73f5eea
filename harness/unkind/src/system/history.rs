//! Follows Jobs and pods with watches, because both can finish and be deleted between two polls.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use parking_lot::Mutex;

use super::{inventory::Entry, kstatus::find_job_failure};
use crate::{
    cluster::{
        kinds::{self, PodPhase, parse_object_data},
        object_events::{ObjectEvent, watch_all},
    },
    model::{Error, ObjectKey, Result},
};

/// The outcomes of the Jobs and pods that were seen. Maps are by UID.
#[derive(Default)]
pub(super) struct CompletionHistory {
    /// The Jobs and pods that ran to a successful end.
    pub completed: HashSet<ObjectKey>,
    /// With the reason.
    pub failed_jobs: BTreeMap<String, (Entry, String)>,
    /// Jobs that were running before a gap in the watch, and were gone after it.
    pub lost_jobs: Vec<Entry>,
    /// The error of an event that could not be parsed, which leaves the history incomplete.
    pub parse_error: Option<Error>,
    /// Whether the user's probe is running.
    pub is_probing: bool,
    running_jobs: HashMap<String, Entry>,
    /// Those of `running_jobs` that the current relist has not returned yet.
    unconfirmed_jobs: HashMap<String, Entry>,
}

impl CompletionHistory {
    fn record_job_event(&mut self, event: ObjectEvent) -> Result<()> {
        let (job, is_deleted) = match event {
            ObjectEvent::Init => {
                self.unconfirmed_jobs.extend(self.running_jobs.drain());
                return Ok(());
            }
            ObjectEvent::InitDone => {
                self.lost_jobs.extend(self.unconfirmed_jobs.drain().map(|(_, job)| job));
                return Ok(());
            }
            ObjectEvent::InitApply(job) | ObjectEvent::Apply(job) => (job, false),
            ObjectEvent::Delete(job) => (job, true),
        };
        let entry = Entry::from_metadata("batch/v1", "Job", &job.metadata);
        let job: kinds::Job = parse_object_data("Job", &job)?;
        self.unconfirmed_jobs.remove(&entry.uid);
        self.running_jobs.remove(&entry.uid);
        let is_collectable = !entry.owners.is_empty() || job.spec.ttl_seconds_after_finished.is_some();
        if is_deleted && self.is_probing && !is_collectable {
            // The probe has deleted a Job of its own.
            self.failed_jobs.remove(&entry.uid);
        } else if let Some(reason) = find_job_failure(&job) {
            self.failed_jobs.insert(entry.uid.clone(), (entry, reason));
        } else if job.status.conditions.is_true("Complete") {
            self.completed.insert(entry.key);
        } else if !is_deleted {
            self.running_jobs.insert(entry.uid.clone(), entry);
        }
        Ok(())
    }

    fn record_pod_event(&mut self, event: ObjectEvent) -> Result<()> {
        // An evicted pod also reaches Succeeded if its containers exit with 0, but it has a deletionTimestamp by then.
        if let ObjectEvent::InitApply(pod) | ObjectEvent::Apply(pod) = event
            && parse_object_data::<kinds::Pod>("Pod", &pod)?.has_phase(PodPhase::Succeeded)
            && pod.metadata.deletion_timestamp.is_none()
        {
            self.completed.insert(Entry::from_metadata("v1", "Pod", &pod.metadata).key);
        }
        Ok(())
    }
}

/// Updates `history` until it is cancelled.
pub(super) async fn follow_completions(client: kube::Client, history: Arc<Mutex<CompletionHistory>>) {
    let (mut job_events, mut pod_events) = (watch_all::<Job>(client.clone()), watch_all::<Pod>(client));
    loop {
        let result = tokio::select! {
            Some(event) = job_events.next() => history.lock().record_job_event(event),
            Some(event) = pod_events.next() => history.lock().record_pod_event(event),
        };
        if let Err(error) = result {
            history.lock().parse_error.get_or_insert(error);
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use serde_json::json;

    use super::*;

    fn build_job(name: &str, condition_type: &str) -> DynamicObject {
        let status = json!({"conditions": [{"type": condition_type, "status": "True"}]});
        let metadata = json!({"name": name, "uid": name});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"ttlSecondsAfterFinished": 0}, "status": status}))
            .unwrap()
    }

    #[test]
    fn failure_outlives_the_job() {
        let mut history = CompletionHistory { is_probing: true, ..Default::default() };
        history.record_job_event(ObjectEvent::Delete(build_job("migrate", "Failed"))).unwrap();
        assert_eq!(history.failed_jobs["migrate"].1, "Failed=True");
    }

    #[test]
    fn running_job_that_disappears_in_a_watch_gap_is_lost() {
        let mut history = CompletionHistory::default();
        for (name, condition_type) in [("lost", "Running"), ("listed", "Running"), ("done", "Complete")] {
            history.record_job_event(ObjectEvent::Apply(build_job(name, condition_type))).unwrap();
        }
        for event in [ObjectEvent::Init, ObjectEvent::InitApply(build_job("listed", "Running")), ObjectEvent::InitDone]
        {
            history.record_job_event(event).unwrap();
        }
        assert_eq!(history.lost_jobs.iter().map(|job| job.key.name.as_str()).collect::<Vec<_>>(), ["lost"]);
    }
}
