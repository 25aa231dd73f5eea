//! Clusters that outlive the command that made them.

use std::{path::PathBuf, sync::Arc};

use crate::{
    cluster::{Cluster, KUBECONFIG_FILE_NAME},
    engine::Engine,
    fault::FaultContext,
    history::Recorder,
    host::{directories::get_groups_directory, owner},
    model::{Error, Result, build_unknown_name_error},
    wait::{LONG_TIMEOUT, Waiter, retry_with_timeout},
};

/// A cluster from `unkind cluster up` or `--keep`.
#[derive(Clone, Debug)]
pub struct KeptCluster {
    /// Its name.
    pub name: String,
    /// Its kubeconfig.
    pub kubeconfig: PathBuf,
}

impl KeptCluster {
    /// Lists the kept clusters.
    pub async fn list(engine: &Engine) -> Result<Vec<Self>> {
        let directory = get_groups_directory()?;
        let kept = engine.list_groups().await?.into_iter().filter(|(_, owner)| owner == owner::KEPT);
        Ok(kept.map(|(name, _)| Self { kubeconfig: directory.join(&name).join(KUBECONFIG_FILE_NAME), name }).collect())
    }

    /// Finds the kept cluster `name`.
    pub async fn named(engine: &Engine, name: &str) -> Result<Self> {
        let all = Self::list(engine).await?;
        let cluster = all.iter().find(|kept| kept.name == name).cloned();
        cluster.ok_or_else(|| {
            build_unknown_name_error("cluster", name, all.iter().map(|kept| &kept.name))
                .with_hint("`unkind cluster list` shows the kept clusters")
        })
    }

    /// Reverts its active faults, the newest first, and returns their count. If there were any, it then waits for the
    /// components that it started and for every apiserver.
    pub async fn revert_faults(&self, engine: &Engine, recorder: &Recorder) -> Result<usize> {
        let (cluster, _lock) = Cluster::attach(engine, get_groups_directory()?.join(&self.name)).await?;
        let faults = FaultContext::load(cluster.clone(), recorder.clone())?;
        let waiter = Waiter::new(recorder.clone(), Arc::new(cluster.clone()));
        let reverted_count = faults.revert_all_faults().await?;
        if reverted_count == 0 {
            return Ok(0);
        }
        let verify_recovery = async {
            faults.pending_restarts.verify_restarts(&cluster, &waiter).await?;
            for node in cluster.control_planes() {
                retry_with_timeout(LONG_TIMEOUT, || cluster.api().require_readyz(node)).await?;
            }
            Ok(reverted_count)
        };
        verify_recovery
            .await
            .map_err(|error: Error| error.add_context("the faults are reverted, but the cluster has not recovered"))
    }

    /// Removes its containers, network and files.
    pub async fn remove(&self, engine: &Engine) -> Result<()> {
        engine.remove_group(&self.name).await
    }
}
