//! Runs the readiness check and the installation steps on behalf of provisioning.

use std::{collections::BTreeSet, mem::DropGuard, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::lab::set_run_variables;
use crate::{
    cluster::Cluster,
    history::Recorder,
    model::{Error, Result},
    provision::ClusterInitializer,
    scenario::{
        Context,
        conditions::{ReadyRules, ready, start_log_collectors},
        steps::LoadedImages,
    },
    system::{Preinstall, load_saved_images},
};

pub(super) struct StepInitializer<'a> {
    preinstall: Option<&'a Preinstall>,
    recorder: &'a Recorder,
    /// The context of the last cluster. The run takes it over, with the restart counts that the readiness check saw.
    context: Mutex<Option<Context>>,
}

impl<'a> StepInitializer<'a> {
    pub(super) fn new(preinstall: Option<&'a Preinstall>, recorder: &'a Recorder) -> Self {
        Self { preinstall, recorder, context: Mutex::default() }
    }

    pub(super) fn get_context(&self, cluster: &Arc<Cluster>) -> Result<Context> {
        let mut cached = self.context.lock();
        match cached.take().filter(|context| context.cluster().name() == cluster.name()) {
            Some(context) => Ok(cached.insert(context).clone()),
            None => Ok(cached.insert(Context::new(cluster.clone(), self.recorder.clone())?).clone()),
        }
    }
}

#[async_trait]
impl ClusterInitializer for StepInitializer<'_> {
    fn list_layer_digests(&self) -> Vec<&str> {
        self.preinstall.iter().flat_map(|preinstall| &preinstall.layers).map(|layer| layer.digest.as_str()).collect()
    }

    async fn verify_ready(&self, cluster: &Arc<Cluster>) -> Result<()> {
        // A workload that the system excepts is not ready in a clone either.
        let except = self.preinstall.and_then(|preinstall| preinstall.ready_rules.except.clone());
        let context = self.get_context(cluster)?;
        context.run_state.ready_rules.lock().except.clone_from(&except);
        ready::verify_new_cluster(&context, ReadyRules { except, ..ReadyRules::new() }).await
    }

    async fn install_layer(&self, cluster: &Arc<Cluster>, layer_index: usize) -> Result<BTreeSet<String>> {
        let Some(preinstall) = self.preinstall else { return Ok(BTreeSet::new()) };
        // The context's background tasks refer to it, so its state is cleared even if this is cancelled.
        let context = DropGuard::new(self.get_context(cluster)?.fork_unrecorded(), |context| context.clear_state());
        *context.run_state.ready_rules.lock() = preinstall.ready_rules.clone();
        set_run_variables(&context).await?;
        start_log_collectors(cluster).await?;
        // These steps are not recorded, so their IDs are not those of the run's steps.
        context.run_all(&preinstall.layers[layer_index].steps).await.map_err(Error::clear_step_id)?;
        Ok(context.state::<LoadedImages>().lock().names.clone())
    }

    async fn load_system_images(&self, cluster: &Arc<Cluster>) -> Result<()> {
        if self.preinstall.is_some() { load_saved_images(&self.get_context(cluster)?).await } else { Ok(()) }
    }
}
