//! Checks that components run, match their manifests, and are not in a crash loop.

use std::collections::HashMap;

use futures::future::join_all;

use super::restarts::{Attribution, Restart, RestartTracker, Timeline, UnverifiedRestart};
use crate::{
    cluster::{Component, Exit, Node, Process},
    model::{Error, Result},
    scenario::Context,
};

/// The processes of a fixed set of components.
pub(super) struct Processes<'a> {
    context: &'a Context,
    targets: Vec<(&'a Node, Component)>,
    /// The last seen process ID, by index in `targets`.
    process_ids: HashMap<usize, String>,
    pub tracker: RestartTracker,
    pub unverified_restart: Option<UnverifiedRestart>,
}

impl<'a> Processes<'a> {
    pub(super) fn new(context: &'a Context, targets: Vec<(&'a Node, Component)>) -> Self {
        Self {
            context,
            targets,
            process_ids: HashMap::new(),
            tracker: RestartTracker::default(),
            unverified_restart: None,
        }
    }

    /// Fails if a component is not running. Otherwise describes one that was replaced since the previous call.
    pub(super) async fn check(&mut self) -> Result<Option<Error>> {
        let queries = self
            .targets
            .iter()
            .map(|&(node, component)| self.context.faults.pending_restarts.require_new_process(node, component));
        let processes = join_all(queries).await.into_iter().collect::<Result<Vec<_>>>()?;
        let (mut replacement, mut unverified_restart) = (None, None);
        for (index, process) in processes.into_iter().enumerate() {
            let (node, component) = self.targets[index];
            let restart = self.evaluate_restart(node, component, &process).await?;
            if self.process_ids.insert(index, process.id.clone()).is_some_and(|previous| previous != process.id) {
                let detail = restart.as_ref().map(|restart| format!("; {}", restart.description)).unwrap_or_default();
                replacement = Some(Error::failed(format!("{component} on {node} restarted during the hold{detail}")));
            }
            unverified_restart = unverified_restart.or(restart);
        }
        self.unverified_restart = unverified_restart;
        Ok(replacement)
    }

    async fn evaluate_restart(
        &mut self,
        node: &Node,
        component: Component,
        process: &Process,
    ) -> Result<Option<UnverifiedRestart>> {
        let key = format!("{node}/{component}/{}", process.pod_uid);
        let exit_count = self.tracker.count_new_exits(self.context, &key, process.restarts);
        if exit_count == 0 {
            return Ok(None);
        }
        let Some((exit, start_time)) = node.read_previous_exit(component, process).await? else { return Ok(None) };
        let timeline = Timeline::read(self.context, node).await?;
        let mut attribution = timeline.attribute_component_exit(&exit);
        let mut is_repeated = exit_count > timeline.count_faults().max(1);
        if (attribution == Attribution::Unexplained || is_repeated)
            && has_dependency_restarted(node, component, &exit).await?
        {
            (attribution, is_repeated) = (Attribution::Probable, false);
        }
        let restart = Restart {
            key: &key,
            exit: &exit,
            attribution,
            is_repeated,
            uptime_seconds: timeline.current_time - start_time,
        };
        let Some(required_uptime) = self.tracker.get_pending_uptime(&restart) else { return Ok(None) };
        let mut description = format!("{component} on {node} {exit}");
        if let Some(line) = node.read_exit_message(component, Some(exit.end_time)).await {
            description += &format!("; it last said: {line}");
        }
        Ok(Some(UnverifiedRestart { description, attribution, required_uptime }))
    }
}

/// Whether the component that `component` cannot run without has started after the instance that exited.
async fn has_dependency_restarted(node: &Node, component: Component, exit: &Exit) -> Result<bool> {
    let dependency = match component {
        Component::KubeApiserver => Component::Etcd,
        Component::KubeControllerManager | Component::KubeScheduler => Component::KubeApiserver,
        Component::Etcd | Component::Kubelet | Component::Containerd => return Ok(false),
    };
    let Some(process) = node.find_process(dependency).await? else { return Ok(false) };
    Ok(node.read_container_start_time(&process).await? > exit.start_time)
}
