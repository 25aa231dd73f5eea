//! Every resource that unkind creates has two labels: its group, and the process that owns the group.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    path::PathBuf,
    time::{Duration, Instant},
};

use bollard::{
    models::{ContainerSummary, Network},
    query_parameters::{ListContainersOptions, ListNetworksOptions},
};
use futures::future::{join_all, try_join_all};

use super::{
    Engine,
    timeout::{convert_error, has_status},
};
use crate::{
    host::{directories, owner},
    model::{ErrorContext, Result},
};

pub(crate) const RESOURCE_LABEL: &str = "local.unkind.group";
pub(crate) const OWNER_LABEL: &str = "local.unkind.owner";
const SWEEP_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a removal is retried while the engine rejects it.
const REMOVAL_RETRY_TIMEOUT: Duration = Duration::from_secs(60);

/// Containers, a network and a private directory, which are removed when this is dropped.
#[derive(Debug)]
pub(crate) struct ResourceGroup {
    pub name: String,
    pub directory: PathBuf,
    owner: String,
    engine: Engine,
    remove_on_drop: bool,
    /// The lock on `directory`, which prevents another process from attaching to a cluster.
    _lock: File,
}

impl ResourceGroup {
    /// With `keep`, no other process treats the group as an orphan. It is still removed on drop, until [`Self::detach`].
    pub(crate) fn new(engine: &Engine, keep: bool) -> Result<Self> {
        let name = format!("unkind-{:08x}", fastrand::u32(..));
        let owner = if keep { owner::KEPT.into() } else { owner::get_process_owner() };
        let directory = directories::create_private_directory(directories::get_groups_directory()?.join(&name))?;
        let lock = File::open(&directory).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.or_inconclusive(format_args!("locking {}", directory.display()))?;
        let group = Self { name, directory, owner, engine: engine.clone(), remove_on_drop: true, _lock };
        directories::write_atomically(&group.directory.join("owner"), &group.owner, 0o600)?;
        Ok(group)
    }

    pub(crate) fn get_labels(&self) -> HashMap<String, String> {
        HashMap::from([(RESOURCE_LABEL.into(), self.name.clone()), (OWNER_LABEL.into(), self.owner.clone())])
    }

    /// Leaves the resources in place when this is dropped.
    pub(crate) fn detach(&mut self) {
        self.remove_on_drop = false;
    }

    pub(crate) async fn remove(mut self) -> Result<()> {
        let result = self.engine.remove_group(&self.name).await;
        self.detach();
        result
    }
}

impl Drop for ResourceGroup {
    fn drop(&mut self) {
        if self.remove_on_drop {
            let name = self.name.clone();
            self.engine.run_cleanup_blocking(async move |engine| engine.remove_group(&name).await);
        }
    }
}

pub(super) fn build_label_filter(label: String) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".into(), vec![label])]))
}

impl Engine {
    async fn list_resources(&self, label: String) -> Result<(Vec<ContainerSummary>, Vec<Network>)> {
        let filters = build_label_filter(label);
        let options = ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        tokio::try_join!(
            self.call("ps", self.docker.list_containers(Some(options))),
            self.call("network ls", self.docker.list_networks(Some(ListNetworksOptions { filters }))),
        )
    }

    /// The owner of each group that has any resource left, by the group's name.
    pub(crate) async fn list_groups(&self) -> Result<BTreeMap<String, String>> {
        let (containers, networks) = self.list_resources(RESOURCE_LABEL.into()).await?;
        let labels = containers.into_iter().map(|container| container.labels);
        let labels = labels.chain(networks.into_iter().map(|network| network.labels)).flatten();
        let in_engine = labels.filter_map(|mut labels| labels.remove(RESOURCE_LABEL).zip(labels.remove(OWNER_LABEL)));
        let directories = std::fs::read_dir(directories::get_groups_directory()?).into_iter().flatten().flatten();
        let on_disk = directories.filter_map(|directory| {
            directory.file_name().into_string().ok().zip(std::fs::read_to_string(directory.path().join("owner")).ok())
        });
        Ok(on_disk.chain(in_engine).collect())
    }

    /// Removes the groups of processes that no longer exist, and returns their names.
    pub async fn remove_orphans(&self) -> Result<Vec<String>> {
        let orphans = self.list_groups().await?.into_iter().filter(|(_, owner)| owner::is_gone(owner));
        // A group that cannot be removed must not block the others.
        let removals = orphans.map(async |(name, _)| self.remove_group(&name).await.map(|()| name));
        join_all(removals).await.into_iter().collect()
    }

    /// Removes orphans before a run, which must not hang or fail because of them. `unkind clean` reports the errors.
    pub async fn remove_orphans_with_timeout(&self) {
        let _ = tokio::time::timeout(SWEEP_TIMEOUT, self.remove_orphans()).await;
    }

    pub(crate) async fn remove_group(&self, name: &str) -> Result<()> {
        let result = self.remove_labelled_resources(format!("{RESOURCE_LABEL}={name}")).await;
        result.map_err(|error| error.add_context(format!("removing {name}")).with_hint("run `unkind clean`"))?;
        let _ = std::fs::remove_dir_all(directories::get_groups_directory()?.join(name));
        Ok(())
    }

    /// Another process may be removing the same resources, so this ends only when a list is empty.
    async fn remove_labelled_resources(&self, label: String) -> Result<()> {
        self.wait_for_pending_creations().await;
        let start_time = Instant::now();
        loop {
            let (containers, networks) = self.list_resources(label.clone()).await?;
            if containers.is_empty() && networks.is_empty() {
                return Ok(());
            }
            let remove_container = async |id: &str| {
                let call = format!("rm {id:.12}");
                let response = self.try_call(&call, self.request_timeout, self.request_removal(id)).await?;
                Ok::<_, crate::model::Error>(self.thaw_if_stuck(id, response).await)
            };
            let remove_network = async |id: &str| {
                self.try_call(&format!("network rm {id:.12}"), self.request_timeout, self.docker.remove_network(id))
                    .await
            };
            let container_ids = containers.iter().filter_map(|container| container.id.as_deref());
            let mut responses = try_join_all(container_ids.map(remove_container)).await?;
            let network_ids = networks.iter().filter_map(|network| network.id.as_deref());
            responses.extend(try_join_all(network_ids.map(remove_network)).await?);
            if let Some(error) = responses.into_iter().filter_map(Result::err).find(|error| !has_status(error, 404)) {
                if start_time.elapsed() > REMOVAL_RETRY_TIMEOUT {
                    return Err(convert_error("rm", error));
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}
