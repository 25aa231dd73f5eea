//! How a component's previous process ended. It is read from the node, so it is current with the API down.

use std::fmt;

use serde::Deserialize;

use super::{Component, Node, Process};
use crate::{
    model::{ErrorContext, Result, ScenarioDuration},
    redaction::truncate_redacted,
};

/// An instance of a container or a systemd unit that has ended. Times are seconds since the epoch.
#[derive(Clone, Debug)]
pub(crate) struct Exit {
    /// Zero if the instance failed to start.
    pub start_time: f64,
    pub end_time: f64,
    pub exit_code: Option<i32>,
    /// The runtime's reason, such as `Error` or `OOMKilled`.
    pub reason: String,
}

impl Exit {
    pub(crate) fn get_lifetime_seconds(&self) -> f64 {
        if self.start_time > 0.0 { (self.end_time - self.start_time).max(0.0) } else { 0.0 }
    }

    /// Whether the runtime found the container gone without having seen it exit, as after a restart of the node.
    pub(crate) fn is_lost(&self) -> bool {
        self.reason.ends_with("Unknown")
    }

    /// Whether another process ended it with SIGKILL or SIGTERM.
    pub(crate) fn is_signaled(&self) -> bool {
        matches!(self.exit_code, Some(137 | 143)) && self.reason != "OOMKilled"
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("exited")?;
        self.exit_code.iter().try_for_each(|code| write!(formatter, " with code {code}"))?;
        if !self.reason.is_empty() {
            write!(formatter, " ({})", self.reason)?;
        }
        write!(
            formatter,
            " after {}",
            ScenarioDuration(std::time::Duration::from_secs(self.get_lifetime_seconds() as u64))
        )
    }
}

/// The status file that containerd keeps for each CRI container. Times are nanoseconds since the epoch.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ContainerStatus {
    started_at: f64,
    finished_at: f64,
    exit_code: i32,
    reason: String,
}

impl Node {
    /// The exit of the predecessor of `process`, and the start time of `process`. `None` if the node has no record
    /// of a predecessor, as after a reboot that cleared the journal.
    pub(crate) async fn read_previous_exit(
        &self,
        component: Component,
        process: &Process,
    ) -> Result<Option<(Exit, f64)>> {
        let output =
            self.script(include_str!("scripts/list-instances.bash"), &[component.name(), &process.pod_uid]).await?;
        if !component.is_static_pod() {
            let start_times: Vec<f64> =
                output.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect();
            let [start_time, end_time] = start_times[..] else { return Ok(None) };
            return Ok(Some((Exit { start_time, end_time, exit_code: None, reason: String::new() }, end_time)));
        }
        let statuses =
            serde_json::Deserializer::from_str(&output).into_iter().collect::<Result<Vec<ContainerStatus>, _>>();
        let statuses =
            statuses.or_inconclusive(format_args!("parsing the container status of {component} on {self}"))?;
        let start_time = statuses.iter().map(|status| status.started_at).fold(0.0, f64::max) / 1e9;
        let exits = statuses.into_iter().filter(|status| status.finished_at > 0.0).map(|status| Exit {
            start_time: status.started_at / 1e9,
            end_time: status.finished_at / 1e9,
            exit_code: Some(status.exit_code),
            reason: status.reason,
        });
        Ok(exits.max_by(|left, right| left.end_time.total_cmp(&right.end_time)).map(|exit| (exit, start_time)))
    }

    /// The log line that best explains the exit at `end_time`, or else the component's latest exit.
    pub(crate) async fn read_exit_message(&self, component: Component, end_time: Option<f64>) -> Option<String> {
        let kind = if component.is_static_pod() { "pod" } else { "unit" };
        let end_time = end_time.map(|time| format!("{time:.6}")).unwrap_or_default();
        let log =
            self.script(include_str!("scripts/read-exit-log.bash"), &[component.name(), kind, &end_time]).await.ok()?;
        Some(truncate_redacted(select_exit_message(&log)?, 400))
    }

    /// The time at which the node's systemd started, in seconds since the epoch.
    pub(crate) async fn read_boot_time(&self) -> Result<f64> {
        self.read_modification_time("/run/systemd/private").await
    }

    /// The start time of a static pod's `process`, in seconds since the epoch.
    pub(crate) async fn read_container_start_time(&self, process: &Process) -> Result<f64> {
        let task_directory = "/run/containerd/io.containerd.runtime.v2.task/k8s.io";
        self.read_modification_time(&format!("{task_directory}/{}/init.pid", process.id)).await
    }

    async fn read_modification_time(&self, path: &str) -> Result<f64> {
        let output = self.run_program(&["stat", "--format", "%.3Y", "--", path]).await?;
        output.trim().parse().or_inconclusive(format_args!("parsing the modification time of {path} on node {self}"))
    }
}

/// An invalid flag is followed by pages of usage, and other goroutines may log after a fatal error.
fn select_exit_message(log: &str) -> Option<&str> {
    let is_fatal = |line: &&str| [r#""command failed""#, r#""Failed to start "#].iter().any(|text| line.contains(text));
    log.lines()
        .find(|line| line.starts_with("Error: ") || line.starts_with("panic: "))
        .or_else(|| log.lines().rev().take(10).find(is_fatal))
        .or_else(|| log.lines().rfind(|line| !line.trim().is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fatal_line_is_preferred_to_later_output() {
        let fatal_line = r#"E0108 kubelet.go:1] "Failed to start ContainerManager" err="invalid checkpoint""#;
        assert_eq!(select_exit_message(&format!("starting\n{fatal_line}\nsyncing\n")), Some(fatal_line));
        assert_eq!(select_exit_message("Error: unknown flag\nUsage:\n"), Some("Error: unknown flag"));
        assert_eq!(select_exit_message("first\nlast\n\n"), Some("last"));
    }
}
