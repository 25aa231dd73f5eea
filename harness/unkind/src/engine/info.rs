//! The engine's version and configuration.

use std::path::PathBuf;

use super::Engine;
use crate::model::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct EngineInfo {
    /// Changes with the engine's ID, its version and its cgroup version.
    pub fingerprint: String,
    pub version: String,
    pub storage_driver: Option<String>,
    pub root_directory: Option<PathBuf>,
    pub total_memory_bytes: Option<u64>,
    pub cgroup_version: String,
    /// The first of the cgroup controllers `memory`, `cpu` and `pids` that the engine cannot use.
    pub missing_controller: Option<&'static str>,
}

impl Engine {
    pub(crate) async fn get_info(&self) -> Result<EngineInfo> {
        let info = self.call("info", self.docker.info()).await?;
        let controllers = [("memory", info.memory_limit), ("cpu", info.cpu_shares), ("pids", info.pids_limit)];
        Ok(EngineInfo {
            fingerprint: format!("{:?}", (&info.id, &info.server_version, &info.cgroup_version)),
            version: info.server_version.unwrap_or_default(),
            storage_driver: info.driver,
            root_directory: info.docker_root_dir.map(PathBuf::from),
            total_memory_bytes: info.mem_total.map(|byte_count| byte_count as u64),
            cgroup_version: info.cgroup_version.map_or_default(|version| version.to_string()),
            missing_controller: controllers
                .into_iter()
                .find_map(|(name, is_available)| (is_available == Some(false)).then_some(name)),
        })
    }
}
