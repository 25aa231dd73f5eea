//! Checks whether this host can run clusters, and gives a hint for each problem.

use std::path::Path;

use super::kind::{locate_kind, read_kind_version};
use crate::{
    engine::{Engine, EngineInfo},
    host::{directories, load},
    model::{Error, Result},
};

const GIB: u64 = 1 << 30;

/// The result of one check.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was checked.
    pub subject: &'static str,
    /// The actual value, or an error with a hint.
    pub outcome: Result<String>,
    /// Whether an error prevents even one small cluster from running.
    pub is_vital: bool,
}

/// Checks the engine, kind, cgroups, inotify limits, disk and memory.
pub async fn run_checks() -> Vec<Finding> {
    let info = async { Engine::connect().await?.get_info().await }.await;
    let build_vital_finding = |subject, outcome| Finding { subject, outcome, is_vital: true };
    let mut findings = vec![
        build_vital_finding("engine", info.clone().and_then(|info| check_engine(&info))),
        build_vital_finding("kind", check_workload_kind().await),
    ];
    findings.extend(info.as_ref().map(|info| build_vital_finding("cgroups", check_cgroups(info))));
    let limits = ["max_user_instances", "max_user_watches"].map(load::read_inotify_limit);
    if let [Some(instance_limit), Some(watch_limit)] = limits {
        let outcome = check_inotify_limits(instance_limit, watch_limit);
        findings.push(Finding { subject: "inotify", outcome, is_vital: instance_limit < 64 });
    }
    let EngineInfo { root_directory, total_memory_bytes, .. } = info.unwrap_or_default();
    for (subject, directory) in
        [("disk (engine)", root_directory), ("disk (cache)", directories::get_cache_root().ok())]
    {
        if let Some(directory) = directory
            && let Some(free_bytes) = read_free_disk_bytes(&directory)
        {
            let hint = format!(
                "free some space in {}: `unkind clean --images` and `docker system prune` help",
                directory.display()
            );
            let outcome = check_free_bytes(free_bytes, 8 * GIB, &hint);
            findings.push(Finding { subject, outcome, is_vital: free_bytes < 2 * GIB });
        }
    }
    if let Some(free_bytes) = load::read_available_memory().or(total_memory_bytes) {
        let hint = "close other programs, or add memory; a control plane takes about 600 MiB, and `ha` has three";
        let outcome = check_free_bytes(free_bytes, 3 * GIB, hint);
        findings.push(Finding { subject: "memory", outcome, is_vital: free_bytes < GIB });
    }
    findings
}

fn require_min_version(product: &str, version: &str, [major, minor]: [u32; 2]) -> Result<()> {
    let actual: Vec<u32> = version.split('.').take(2).map(|part| part.parse().unwrap_or(0)).collect();
    if actual >= vec![major, minor] {
        return Ok(());
    }
    Err(Error::inconclusive(format!("version {version} is too old"))
        .with_hint(format!("install {product} {major}.{minor} or later")))
}

fn check_engine(info: &EngineInfo) -> Result<String> {
    require_min_version("Docker Engine", &info.version, [20, 10])?;
    Engine::locate_cli()?;
    Ok(format!("Docker {}, {} storage", info.version, info.storage_driver.as_deref().unwrap_or("unknown")))
}

async fn check_workload_kind() -> Result<String> {
    let version = read_kind_version().await?;
    require_min_version("kind", &version, [0, 27])?;
    Ok(format!("{version} at {}", locate_kind()?.display()))
}

fn check_cgroups(info: &EngineInfo) -> Result<String> {
    if let Some(controller) = info.missing_controller {
        return Err(Error::inconclusive(format!("the engine cannot use the {controller} controller")).with_hint(
            "boot with `cgroup_enable=memory`, or for a rootless engine set `Delegate=yes` on user@.service",
        ));
    }
    Ok(format!("v{}, with the memory, cpu and pids controllers", info.cgroup_version))
}

fn check_inotify_limits(instance_limit: u64, watch_limit: u64) -> Result<String> {
    let actual = format!("{instance_limit} instances, {watch_limit} watches");
    if instance_limit < 512 || watch_limit < 65_536 {
        return Err(Error::inconclusive(format!("{actual}, which limits how many nodes can run at once"))
            .with_hint("sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288"));
    }
    Ok(actual)
}

fn read_free_disk_bytes(directory: &Path) -> Option<u64> {
    let statistics = directory.ancestors().find_map(|ancestor| rustix::fs::statvfs(ancestor).ok())?;
    Some(statistics.f_bavail * statistics.f_frsize)
}

fn check_free_bytes(free_bytes: u64, advised_bytes: u64, hint: &str) -> Result<String> {
    let actual = format!("{:.1} GiB free", free_bytes as f64 / GIB as f64);
    if free_bytes >= advised_bytes {
        Ok(actual)
    } else {
        Err(Error::inconclusive(format!("{actual}, and {} GiB are advised", advised_bytes / GIB)).with_hint(hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failed_check_has_a_hint() {
        let info = EngineInfo { version: "19.03.1".into(), missing_controller: Some("memory"), ..Default::default() };
        for (outcome, expected) in [
            (check_engine(&info), "20.10 or later"),
            (check_cgroups(&info), "cgroup_enable=memory"),
            (check_inotify_limits(128, 524_288), "sysctl fs.inotify.max_user_instances=512"),
            (check_free_bytes(GIB, 3 * GIB, "add some"), "1.0 GiB free, and 3 GiB are advised\nhint: add some"),
        ] {
            assert!(outcome.unwrap_err().to_string().contains(expected), "{expected}");
        }
    }

    #[test]
    fn versions_are_compared_numerically() {
        let is_accepted = |version| require_min_version("kind", version, [0, 27]).is_ok();
        assert_eq!(["1.0.0", "0.31.0", "0.27.0", "0.9.0"].map(is_accepted), [true, true, true, false]);
    }
}
