//! Provisions the cluster of the next run ahead of time, for `unkind run --watch`.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{Lab, lab::fetch_inputs};
use crate::{
    engine::Engine,
    history::{Event, EventKind, Recorder},
    model::Result,
    provision::Order,
    system::System,
};

/// Holds at most one cluster, which is configured as that of the last run. Clones share it.
#[derive(Clone, Default)]
pub struct PreparedCluster(Arc<Mutex<Option<Preparation>>>);

struct Preparation {
    /// Equal for requests that get equivalent clusters.
    key: String,
    /// Receives the events of the cluster's background tasks, once a run has taken it.
    run_recorder: Arc<OnceLock<Recorder>>,
    task: AbortOnDropHandle<Result<Lab>>,
}

impl Preparation {
    fn start(key: String, engine: &Engine, order: &Order, system: Option<&Arc<System>>) -> Self {
        let run_recorder = Arc::<OnceLock<Recorder>>::default();
        let listener = run_recorder.clone();
        let recorder = Recorder::new(move |event: &Event| {
            listener.get().inspect(|recorder| recorder.record(event.kind.clone()));
        });
        let (engine, order, system) = (engine.clone(), order.clone(), system.cloned());
        let task =
            tokio::spawn(async move { Box::pin(Lab::provision(&engine, &order, system.as_deref(), &recorder)).await });
        Self { key, run_recorder, task: AbortOnDropHandle::new(task) }
    }

    /// Returns `None` if provisioning failed. The caller then provisions a cluster itself, and so reports the cause.
    async fn take_lab(self, recorder: &Recorder) -> Option<Lab> {
        if !self.task.is_finished() {
            recorder.progress("waiting for the prepared cluster");
        }
        let mut lab = self.task.await.ok()?.ok()?;
        let events = lab.recorder().events().into_iter().map(|event| event.kind);
        events.filter(|kind| !matches!(kind, EventKind::Progress { .. })).for_each(|kind| recorder.record(kind));
        self.run_recorder.get_or_init(|| recorder.clone());
        lab.replace_recorder(recorder).ok().map(|()| lab)
    }
}

impl PreparedCluster {
    /// Returns the prepared cluster if it suits the request, or else a new one, and starts to prepare the next.
    pub(super) async fn provision_lab(
        &self,
        engine: &Engine,
        order: &Order,
        system: Option<&Arc<System>>,
        recorder: &Recorder,
    ) -> Result<Lab> {
        let (_, preinstall) = fetch_inputs(engine, order, system.map(Arc::as_ref), recorder).await?;
        let digests =
            Vec::from_iter(preinstall.iter().flat_map(|preinstall| &preinstall.layers).map(|layer| &layer.digest));
        let key = json!([format!("{order:?}"), system, digests]).to_string();
        let preparation = self.0.lock().take().filter(|preparation| preparation.key == key);
        let prepared_lab = match preparation {
            Some(preparation) => preparation.take_lab(recorder).await,
            None => None,
        };
        let lab = match prepared_lab {
            Some(lab) => lab,
            None => Box::pin(Lab::provision(engine, order, system.map(Arc::as_ref), recorder)).await?,
        };
        // Only one cluster at a time can have a fixed port of the host.
        if order.topology.list_fixed_ports().is_empty() {
            self.0.lock().get_or_insert_with(|| Preparation::start(key, engine, order, system));
        }
        Ok(lab)
    }

    /// Removes the cluster, also if it is still being provisioned.
    pub async fn remove_cluster(&self) {
        let Some(Preparation { task, .. }) = self.0.lock().take() else { return };
        task.abort();
        drop(task.await);
    }
}
