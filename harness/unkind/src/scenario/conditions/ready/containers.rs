//! Checks that no container of a pod is in a crash loop or frozen.

use std::collections::HashMap;

use futures::future::try_join_all;

use super::restarts::{Attribution, FAULT_DELAY_SECONDS, Restart, RestartTracker, Timeline, UnverifiedRestart};
use crate::{
    cluster::{
        Exit, Node,
        kinds::{ContainerStatus, Pod},
    },
    model::{Error, Result},
    scenario::Context,
};

pub(super) struct Containers<'a> {
    context: &'a Context,
    /// The restart count of each container at the previous check.
    restart_counts: HashMap<String, usize>,
    pub tracker: RestartTracker,
    pub unverified_restart: Option<UnverifiedRestart>,
}

fn describe_container(pod: &Pod, container: &ContainerStatus) -> String {
    format!("container {} of pod {}/{}", container.name, pod.metadata.namespace, pod.metadata.name)
}

fn describe_exit(pod: &Pod, container: &ContainerStatus, exit: &Exit) -> String {
    format!("{} {exit}, restart count {}", describe_container(pod, container), container.restart_count)
}

/// Describes a container of `pod` that has exited and waits for its restart.
pub(super) fn describe_stopped_container(pod: &Pod) -> Option<String> {
    let mut stopped = pod.list_unfinished_containers().filter(|container| container.get_start_time().is_none());
    stopped.find_map(|container| Some(describe_exit(pod, container, &container.get_last_exit()?)))
}

impl<'a> Containers<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self { context, restart_counts: HashMap::new(), tracker: RestartTracker::default(), unverified_restart: None }
    }

    /// Fails if a container of `pods` has exited and is not running, or has restarted since the previous check.
    pub(super) async fn check_exits(&mut self, pods: &[&Pod], control_plane_restart_times: &[f64]) -> Result<()> {
        let (mut failure, mut unverified_restart, mut cached_timeline) = (None, None, None);
        for &pod in pods {
            for container in pod.list_unfinished_containers() {
                let (key, restart_count) =
                    (format!("{}/{}", pod.metadata.uid, container.name), container.restart_count);
                let previous_count = self.restart_counts.insert(key.clone(), restart_count);
                let exit_count = self.tracker.count_new_exits(self.context, &key, restart_count);
                let runtime_id = container.id.rsplit('/').next().unwrap_or_default();
                if container.get_start_time().is_some()
                    && self.context.faults.killed_container_ids.lock().contains(runtime_id)
                {
                    let name = describe_container(pod, container);
                    failure
                        .get_or_insert(Error::failed(format!("{name} was killed, and its status is not updated yet")));
                }
                let Some(exit) = container.get_last_exit() else { continue };
                let description = describe_exit(pod, container, &exit);
                let start_time = container.get_start_time();
                if start_time.is_none() || previous_count.is_some_and(|count| count < restart_count) {
                    failure.get_or_insert_with(|| Error::failed(&description));
                }
                // A Node object without a container has no runtime that could restart anything.
                let node = self.context.cluster().find_node_by_object_name(&pod.spec.node_name);
                let (Some(start_time), Ok(node), 1..) = (start_time, node, exit_count) else { continue };
                let timeline = match &cached_timeline {
                    Some(timeline) => timeline,
                    None => cached_timeline.insert(Timeline::read(self.context, node).await?),
                };
                let attribution = match was_node_restarted(node, &exit, timeline).await? {
                    true => Attribution::Certain,
                    false if timeline.has_pod_fault_during(pod, &exit) || timeline.precedes_history(&exit) => {
                        Attribution::Probable
                    }
                    false => attribute_exit(&exit, timeline, control_plane_restart_times),
                };
                let uptime_seconds = timeline.current_time - start_time;
                let restart =
                    Restart { key: &key, exit: &exit, attribution, is_repeated: exit_count > 1, uptime_seconds };
                if let Some(required_uptime) = self.tracker.get_pending_uptime(&restart) {
                    unverified_restart.get_or_insert(UnverifiedRestart { description, attribution, required_uptime });
                }
            }
        }
        self.unverified_restart = unverified_restart;
        failure.map_or(Ok(()), Err)
    }
}

/// Whether the instance ended because its node was stopped or killed.
async fn was_node_restarted(node: &Node, exit: &Exit, timeline: &Timeline) -> Result<bool> {
    Ok(exit.is_lost() || timeline.has_fault_before(exit, 1.0) && node.read_boot_time().await? > exit.start_time)
}

/// A fault explains a workload's exit only with further evidence, as most faults do not affect a given workload.
fn attribute_exit(exit: &Exit, timeline: &Timeline, control_plane_restart_times: &[f64]) -> Attribution {
    let is_concurrent = |time: &f64| *time > exit.start_time && (time - exit.end_time).abs() <= FAULT_DELAY_SECONDS;
    let is_during_outage = timeline.has_fault_after(exit) || control_plane_restart_times.iter().any(is_concurrent);
    if is_during_outage && timeline.has_fault_before(exit, FAULT_DELAY_SECONDS)
        || exit.is_signaled() && timeline.has_command_during(exit)
    {
        Attribution::Probable
    } else {
        Attribution::Unexplained
    }
}

/// The times at which a control plane container started or exited.
pub(super) fn list_control_plane_restart_times(pods: &[Pod]) -> Vec<f64> {
    let containers = pods.iter().filter(|pod| pod.get_component().is_some()).flat_map(Pod::list_unfinished_containers);
    let list_times =
        |container: &ContainerStatus| [container.get_start_time(), container.get_last_exit().map(|exit| exit.end_time)];
    containers.flat_map(list_times).flatten().collect()
}

/// Fails if a container is paused or has a stopped process. Its pod stays Ready until a probe fails.
pub(super) async fn check_not_frozen(nodes: &[&Node], pods: &[&Pod]) -> Result<()> {
    let outputs = try_join_all(nodes.iter().map(|node| node.script(include_str!("list-frozen.bash"), &[]))).await?;
    for id in outputs.iter().flat_map(|output| output.lines()) {
        for pod in pods {
            if let Some(container) = pod.list_unfinished_containers().find(|container| container.id.ends_with(id)) {
                let name = describe_container(pod, container);
                return Err(Error::failed(format!(
                    "{name} is frozen: it is paused, or one of its processes is stopped by a signal"
                )));
            }
        }
    }
    Ok(())
}
