//! Identifies every process that a command started.

use std::time::Duration;

/// A random value of the soft `RLIMIT_LOCKS`, which Linux does not enforce. Unlike a process group, a session or an
/// environment variable, it survives `setsid`, a double fork and `env -i`. A systemd service does not inherit it.
#[derive(Clone, Copy)]
pub(crate) struct ProcessTag(u64);

impl ProcessTag {
    pub fn generate() -> Self {
        Self(fastrand::u64(1 << 32..1 << 62))
    }

    /// Returns the bash command that tags the current shell and its future descendants.
    pub fn build_apply_command(self) -> String {
        format!("ulimit -S -x {}", self.0)
    }
}

/// The processes to terminate. `terminate.bash` describes the fields.
#[derive(Default)]
pub(crate) struct Termination {
    pub tag: Option<ProcessTag>,
    pub group: Option<u32>,
    /// A bash expression.
    pub first_pid: String,
    pub grace: Duration,
}

impl Termination {
    /// Returns a bash script that exits when the processes no longer exist.
    pub fn build_script(&self) -> String {
        format!(
            "tag={} group={} first_pid={} grace_seconds={}\n{}",
            self.tag.map(|tag| tag.0.to_string()).unwrap_or_default(),
            self.group.map(|group| group.to_string()).unwrap_or_default(),
            self.first_pid,
            self.grace.as_secs(),
            include_str!("terminate.bash"),
        )
    }
}
