//! A component's live process.

use std::collections::HashMap;

use async_trait::async_trait;

use super::Condition;
use crate::{
    cluster::{Component, Node},
    model::{Error, Names, Result, fields},
    pki, require,
    scenario::{
        Checker, Context,
        steps::{Flags, require_serving},
    },
};

fields! {
    /// A component's process, as the node's runtime sees it. This works with the API down.
    ComponentState {
        /// Which component.
        name: Component,
    } optional {
        /// The nodes on each of which this must hold. By default, every control plane.
        node: Names,
        /// `false` if it must not be running.
        running: bool,
        /// Its live flags. `null` requires that it lacks one.
        flags: Flags,
        /// Its restart count. A static pod's starts again when its manifest changes.
        restarts: i64,
        /// Its minimum restart count.
        min_restarts: i64,
        /// It is still the process with this captured ID.
        same_as: String,
        /// It is another process than the one with this captured ID.
        differs_from: String,
        /// It is the process that its manifest describes, none that should have been replaced, and is healthy.
        serving: bool,
        /// It started after this file on the node was last written, and so has read it.
        started_after: String,
        /// etcd or the apiserver presents the certificate in this file on the node.
        presents: String,
    }
}

/// The restart counts at the run's start, by node, component and pod.
#[derive(Default)]
struct BaselineRestartCounts(HashMap<(String, &'static str, String), usize>);

/// The component of each captured process ID.
#[derive(Default)]
pub(crate) struct CapturedProcesses(pub HashMap<String, Component>);

/// Counts restarts from now on. kubeadm restarts some components while it creates a cluster.
pub(crate) async fn reset_restart_counts(context: &Context) -> Result<()> {
    let updates = context.cluster().nodes.iter().map(async |node| {
        for component in Component::CONTROL_PLANE.into_iter().chain([Component::Kubelet, Component::Containerd]) {
            if let Some(process) = node.find_process(component).await? {
                context
                    .state::<BaselineRestartCounts>()
                    .lock()
                    .0
                    .insert((node.name().into(), component.name(), process.pod_uid), process.restarts);
            }
        }
        Ok(())
    });
    futures::future::try_join_all(updates).await.map(drop)
}

/// Fails unless the process `process_id` started after `path` was last written.
async fn require_started_after(node: &Node, component: Component, process_id: &str, path: &str) -> Result<()> {
    node.script(include_str!("require-started-after.bash"), &[component.name(), process_id, path]).await.map(drop)
}

/// Returns text that contains the PEM certificate that is served on `port`, if there is one.
async fn read_served_certificate(node: &Node, port: u16) -> Result<String> {
    node.script(include_str!("read-served-certificate.bash"), &[&node.authority(port)]).await
}

impl ComponentState {
    fn get_node_names(&self) -> Names {
        self.node.clone().unwrap_or("control-planes".into())
    }

    async fn evaluate_on_node(&self, context: &Context, node: &Node) -> Result<()> {
        let component = self.name;
        if self.running == Some(false) {
            return node.require_stopped(component).await;
        }
        let process = node.process(component).await?;
        let baseline_count = context
            .state::<BaselineRestartCounts>()
            .lock()
            .0
            .get(&(node.name().into(), component.name(), process.pod_uid.clone()))
            .copied();
        let (id, restarts) = (&process.id, process.restarts.saturating_sub(baseline_count.unwrap_or(0)) as i64);
        require!(!process.paused, "{component} on {node} is paused");
        if let Some(difference) = self.flags.as_ref().and_then(|flags| flags.find_difference(&process.arguments)) {
            return Err(Error::failed(format!("{component} on {node} {difference}")));
        }
        require!(
            self.restarts.is_none_or(|expected| restarts == expected),
            "{component} on {node} has restarted {restarts} times"
        );
        require!(
            self.min_restarts.is_none_or(|minimum| restarts >= minimum),
            "{component} on {node} has restarted only {restarts} times"
        );
        let contains_process = |ids: &String| ids.split(' ').any(|id| id == process.id);
        require!(self.same_as.as_ref().is_none_or(contains_process), "{component} on {node} is a new process, {id}");
        require!(
            !self.differs_from.as_ref().is_some_and(contains_process),
            "{component} on {node} is still the same process, {id}"
        );
        if let Some(path) = &self.started_after {
            require_started_after(node, component, id, path).await?;
        }
        if let Some(path) = &self.presents {
            let actual = read_served_certificate(node, if component == Component::Etcd { 2379 } else { 6443 }).await?;
            let [actual, expected] =
                [actual, node.read(path).await?].map(|text| pki::certificates(&text).into_iter().next());
            require!(actual.is_some() && actual == expected, "{component} on {node} does not present {path}");
        }
        if self.serving == Some(true) {
            require_serving(context, node, component).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Condition for ComponentState {
    async fn holds(&self, context: &Context) -> Result<()> {
        for id in self.same_as.iter().chain(&self.differs_from).flat_map(|ids| ids.split(' ')) {
            let captured_component = context.state::<CapturedProcesses>().lock().0.get(id).copied();
            if let Some(other) = captured_component.filter(|component| *component != self.name) {
                return Err(Error::invalid(format!("the captured ID is of {other}, not of {}", self.name)));
            }
        }
        if self.differs_from.as_ref().is_some_and(|ids| ids.trim().is_empty()) {
            return Err(Error::invalid("`differsFrom` is empty, so it asserts nothing"));
        }
        let nodes = context.cluster().nodes(&self.get_node_names()).await?;
        futures::future::try_join_all(nodes.into_iter().map(|node| self.evaluate_on_node(context, node)))
            .await
            .map(drop)
    }

    fn check(&self, checker: &mut Checker) {
        checker.component("node", &self.get_node_names(), self.name);
        let describes_a_process = self.flags.is_some()
            || self.restarts.or(self.min_restarts).is_some()
            || [&self.same_as, &self.differs_from, &self.started_after, &self.presents]
                .iter()
                .any(|field| field.is_some())
            || self.serving.is_some();
        checker.node_path("startedAfter", &self.started_after);
        checker.node_path("presents", &self.presents);
        let listens = [Component::Etcd, Component::KubeApiserver].contains(&self.name);
        checker.require("presents", self.presents.is_none() || listens, "this is for etcd and kube-apiserver");
        checker.require("serving", self.serving != Some(false), "use `not` for a component that must not serve");
        checker.require(
            "running",
            self.running != Some(false) || !describes_a_process,
            "a component that is not running has nothing else to check",
        );
        checker.require(
            "differsFrom",
            self.differs_from.as_ref().is_none_or(|id| id.contains("${") || id.len() >= 32),
            "this takes a captured ID, such as `${BEFORE}`",
        );
    }
}
