//! Names the process that owns a resource, so that another can tell when it has been orphaned.

use std::fs;

/// The owner of what is meant to outlive its process.
pub(crate) const KEPT: &str = "kept";

/// `HOST/BOOT/PID NAMESPACE/PID/START TIME`. Process IDs are reused, and engines are shared between machines.
pub(crate) fn get_process_owner() -> String {
    let pid = std::process::id().to_string();
    let read = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string();
    let started = start_time(&pid).unwrap_or_default();
    [read("/proc/sys/kernel/hostname"), read("/proc/sys/kernel/random/boot_id"), namespace, pid, started].join("/")
}

/// Whether the owner is known to be gone. One that cannot be seen from here is taken to be alive.
pub(crate) fn is_gone(owner: &str) -> bool {
    let this = get_process_owner();
    let (theirs, ours): (Vec<_>, Vec<_>) = (owner.split('/').collect(), this.split('/').collect());
    match (theirs.as_slice(), ours.as_slice()) {
        ([host, boot, namespace, pid, started], [our_host, our_boot, our_namespace, ..])
            if host == our_host && !boot.is_empty() =>
        {
            boot != our_boot || (namespace == our_namespace && start_time(pid).as_deref() != Some(started))
        }
        _ => false,
    }
}

fn start_time(pid: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    (fields[0] != "Z").then(|| fields.get(19).map(|&time| time.into()))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dead_owner_on_this_machine_is_gone() {
        let this = get_process_owner();
        let with = |index: usize, value: &str| {
            let mut parts: Vec<&str> = this.split('/').collect();
            parts[index] = value;
            parts.join("/")
        };
        assert!(!is_gone(&this) && !is_gone(KEPT));
        assert!(is_gone(&with(4, "1")), "the process ID was reused");
        assert!(is_gone(&with(1, "another boot")));
        assert!(!is_gone(&with(0, "another host").replace(&std::process::id().to_string(), "0")));
    }
}
