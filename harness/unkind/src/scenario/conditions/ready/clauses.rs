//! Evaluates one clause of readiness at a time.

use futures::future::try_join_all;
use serde_json::json;

use super::{
    Extra, ReadyRules, ensure_harness_namespace, nodes,
    probe::Probe,
    processes::Processes,
    restarts::{UnverifiedRestart, expire_faults},
    rules::Clause,
    workloads::Workloads,
};
use crate::{
    cluster::{Component, HARNESS_NAMESPACE, Node, Role},
    model::{Error, Result},
    require,
    scenario::Context,
    wait::ConditionPoller,
};

pub(super) struct Clauses<'a> {
    context: &'a Context,
    rules: &'a ReadyRules,
    /// The nodes that are not excepted.
    nodes: Vec<&'a Node>,
    processes: Processes<'a>,
    controllers: Processes<'a>,
    pub probe: Probe<'a>,
    workloads: Workloads<'a>,
    extras: Vec<(&'a Extra, Box<dyn ConditionPoller + 'a>)>,
}

impl<'a> Clauses<'a> {
    pub(super) async fn new(context: &'a Context, rules: &'a ReadyRules) -> Result<Self> {
        let names = rules.list_excepted_nodes();
        let excepted_nodes =
            if names.is_empty() { Vec::new() } else { context.faults.resolve_revert_nodes(&names).await? };
        let is_covered = |node: &&Node| !excepted_nodes.iter().any(|excepted| excepted.name() == node.name());
        let nodes: Vec<&Node> = context.cluster().nodes.iter().filter(is_covered).collect();
        let create_processes = |components: &[Component]| {
            let targets = nodes.iter().flat_map(|&node| components.iter().map(move |&component| (node, component)));
            let is_expected = |(node, component): &(&Node, Component)| {
                !rules.excepts(component.name())
                    && if component.is_static_pod() {
                        node.role() == Role::ControlPlane
                    } else {
                        node.role() != Role::Spare
                    }
            };
            Processes::new(context, targets.filter(is_expected).collect())
        };
        // A node without its kubelet or runtime cannot start a pod.
        let can_start_pods = !rules.excepts(Component::Kubelet.name()) && !rules.excepts(Component::Containerd.name());
        // The scenario's own exceptions also apply to the waits before a workload is created.
        let default_rules = context.run_state.ready_rules.lock().clone();
        let default_rules = context.expand(&default_rules)?.unwrap_or(default_rules);
        let required_exceptions = rules.list_excepted_workloads().filter(|name| !default_rules.excepts(name));
        let extras = rules.conditions.iter().flatten();
        Ok(Self {
            context,
            rules,
            processes: create_processes(&[
                Component::Containerd,
                Component::Kubelet,
                Component::Etcd,
                Component::KubeApiserver,
            ]),
            controllers: create_processes(&[Component::KubeControllerManager, Component::KubeScheduler]),
            probe: Probe::new(context, if can_start_pods { nodes.clone() } else { Vec::new() }, &excepted_nodes),
            workloads: Workloads::new(context, rules, excepted_nodes, required_exceptions.cloned().collect()),
            extras: extras.map(|extra| (extra, extra.condition.inner().create_poller(context))).collect(),
            nodes,
        })
    }

    fn list_control_planes(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.nodes.clone().into_iter().filter(|node| node.role() == Role::ControlPlane)
    }

    pub(super) async fn check(&mut self, clause: Clause, is_holding: bool) -> Result<()> {
        let api = self.context.cluster().api();
        match clause {
            _ if self.rules.excepts_clause(clause) => Ok(()),
            Clause::Processes | Clause::Controllers => {
                let processes = if clause == Clause::Processes { &mut self.processes } else { &mut self.controllers };
                let Some(replacement) = processes.check().await? else { return Ok(()) };
                // A pod that the old process started is no evidence about the new one.
                self.probe.reset();
                if is_holding { Err(replacement) } else { Ok(()) }
            }
            Clause::Etcd => try_join_all(self.list_control_planes().map(Node::require_healthy_etcd)).await.map(drop),
            Clause::Apiservers => {
                try_join_all(self.list_control_planes().map(|node| api.require_readyz(node))).await?;
                try_join_all(self.list_control_planes().map(|node| api.require_probe_is_admitted(node))).await.map(drop)
            }
            Clause::Write => self.check_write().await,
            Clause::Nodes => nodes::check_nodes(self.context.cluster(), &self.nodes).await,
            Clause::Pod => self.probe.check().await,
            Clause::Workloads => self.workloads.check().await,
            Clause::Conditions => {
                for (extra, poller) in &mut self.extras {
                    poller.confirm().await.map_err(|error| extra.add_context(error))?;
                }
                Ok(())
            }
        }
    }

    /// Fails if a container has exited since the previous check.
    pub(super) async fn check_container_exits(&mut self) -> Result<()> {
        if self.rules.excepts_clause(Clause::Workloads) { Ok(()) } else { self.workloads.check_exits().await }
    }

    /// Reads back through every apiserver, so that members which have split into several clusters are found out.
    async fn check_write(&mut self) -> Result<()> {
        let api = self.context.cluster().api();
        let (name, mark) = (self.probe.get_name(), fastrand::u64(..).to_string());
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": HARNESS_NAMESPACE, "labels": {"wait": name}}, "data": {"mark": mark}});
        if api.apply(&object).await.is_err() {
            ensure_harness_namespace(api)
                .await
                .and(api.apply(&object).await)
                .map_err(|error| error.add_context("a write fails"))?;
        }
        let (name, mark) = (&name, &mark);
        let reads = self.list_control_planes().map(|node| async move {
            let handle = kube::Api::<k8s_openapi::api::core::v1::ConfigMap>::namespaced(
                api.get_node_client(node),
                HARNESS_NAMESPACE,
            );
            let read = handle.get(name).await.map_err(|error| {
                Error::from(error).add_context(format_args!("a write cannot be read back on {node}"))
            })?;
            require!(
                read.data.unwrap_or_default().get("mark") == Some(mark),
                "kube-apiserver on {node} answers with data from before a write"
            );
            Ok(())
        });
        try_join_all(reads).await.map(drop)
    }

    pub(super) fn list_unverified_component_restarts(&self) -> impl Iterator<Item = (Clause, &UnverifiedRestart)> {
        let groups = [(Clause::Processes, &self.processes), (Clause::Controllers, &self.controllers)];
        groups.into_iter().filter_map(|(clause, processes)| Some((clause, processes.unverified_restart.as_ref()?)))
    }

    pub(super) fn list_unverified_restarts(&self) -> impl Iterator<Item = &UnverifiedRestart> {
        let of_components = self.list_unverified_component_restarts().map(|(_, restart)| restart);
        of_components.chain(&self.workloads.containers.unverified_restart)
    }

    /// Records what a passed wait has verified, so that later waits do not verify it again.
    pub(super) fn record_verified(&mut self) {
        self.context.faults.pending_restarts.remove_restarts(|restart| {
            self.nodes.iter().any(|node| node.name() == restart.node) && !self.rules.excepts(restart.component.name())
        });
        for tracker in
            [&mut self.processes.tracker, &mut self.controllers.tracker, &mut self.workloads.containers.tracker]
        {
            tracker.save_baseline(self.context);
        }
        if self.rules.exceptions().is_empty() {
            expire_faults(self.context);
        }
    }
}
