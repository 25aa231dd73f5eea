//! Checks that every workload is rolled out and available, that its containers keep running, and that every
//! APIService is available. While one workload is unavailable, the others are read only at each full sweep.

use std::time::Instant;

use kube::core::SelectorExt;

use super::{
    FULL_SWEEP_INTERVAL, ReadyRules,
    containers::{Containers, check_not_frozen, describe_stopped_container, list_control_plane_restart_times},
    nodes::find_outage,
    pods::{PodIndex, list_active_pods},
};
use crate::{
    cluster::{
        Node, Selection,
        kinds::{ApiService, Pod, Workload, WorkloadKind},
    },
    model::{Error, ObjectKey, Result, secs},
    require,
    scenario::{
        Context,
        conditions::rollout::{Strictness, UnreadyPodFinder, find_incomplete_reason, list_workloads},
    },
};

pub(super) struct Workloads<'a> {
    context: &'a Context,
    rules: &'a ReadyRules,
    list_excepted_nodes: Vec<&'a Node>,
    /// The exceptions that must name an existing workload.
    required_exceptions: Vec<String>,
    unready_pod_finder: UnreadyPodFinder<'a>,
    unavailable_workload: Option<Workload>,
    /// When all workloads and pods were last listed, and a container's exit that this showed.
    list_time: Instant,
    latest_exit: Option<String>,
    cached_exit: Option<CachedExit>,
    pub containers: Containers<'a>,
}

struct Listing {
    workloads: Vec<Workload>,
    excepted: Vec<Workload>,
    pods: Vec<Pod>,
}

struct CachedExit {
    workload_key: ObjectKey,
    time: Instant,
    description: Option<String>,
}

/// The pods that `workload` selects and that a controller of the matching kind owns.
fn select_pods<'p>(workload: &Workload, pods: impl IntoIterator<Item = &'p Pod>) -> impl Iterator<Item = &'p Pod> {
    let selector = workload.parse_selector().ok();
    let owner_kind = if workload.kind == WorkloadKind::Deployment { WorkloadKind::ReplicaSet } else { workload.kind };
    pods.into_iter().filter(move |Pod { metadata, .. }| {
        workload.metadata.namespace == metadata.namespace
            && metadata.owner_references.iter().any(|owner| owner.kind == owner_kind.get_name())
            && selector.as_ref().is_some_and(|selector| selector.matches(&metadata.labels))
    })
}

/// `Kind/namespace/name`, as `except` takes it.
fn format_exception(workload: &Workload) -> String {
    format!("{}/{}/{}", workload.kind.get_name(), workload.metadata.namespace, workload.metadata.name)
}

impl<'a> Workloads<'a> {
    pub(super) fn new(
        context: &'a Context,
        rules: &'a ReadyRules,
        list_excepted_nodes: Vec<&'a Node>,
        required_exceptions: Vec<String>,
    ) -> Self {
        Self {
            context,
            rules,
            list_excepted_nodes,
            required_exceptions,
            unready_pod_finder: UnreadyPodFinder::new(context.cluster().api()),
            unavailable_workload: None,
            list_time: Instant::now(),
            latest_exit: None,
            cached_exit: None,
            containers: Containers::new(context),
        }
    }

    pub(super) async fn check(&mut self) -> Result<()> {
        let api = self.context.cluster().api();
        let unavailable_workload = self.unavailable_workload.take();
        if let Some(workload) = unavailable_workload.filter(|_| self.list_time.elapsed() < FULL_SWEEP_INTERVAL) {
            self.check_rollouts(&api.list_views::<Workload>(workload.get_selection()).await?).await?;
        }
        let (listing, api_services) = tokio::join!(self.list_objects(), self.check_api_services());
        let Listing { workloads, excepted, pods } = listing?;
        self.list_time = Instant::now();
        let covered_pods = self.list_covered_pods(&pods, &excepted);
        let exits = self.containers.check_exits(&covered_pods, &list_control_plane_restart_times(&pods)).await;
        let crash_loop = self.containers.unverified_restart.as_ref().map(|restart| restart.description.clone());
        self.latest_exit = exits.as_ref().err().map(ToString::to_string).or(crash_loop);
        self.check_rollouts(&workloads).await?;
        exits?;
        let pod_index = PodIndex::new(&pods);
        workloads.iter().try_for_each(|workload| self.check_pod_count(workload, &pod_index))?;

        let (mut unchecked_nodes, mut checked_nodes) = (Vec::new(), Vec::new());
        for node in &self.context.cluster().nodes {
            let is_checked = !self.rules.excepts("nodes") && !self.is_node_excepted(&node.object_name());
            if pods.iter().any(|pod| pod.spec.node_name == node.object_name()) {
                if is_checked { &mut checked_nodes } else { &mut unchecked_nodes }.push(node);
            }
        }
        for node in unchecked_nodes {
            self.check_pods_on(node, &workloads, &pods).await?;
        }
        check_not_frozen(&checked_nodes, &covered_pods).await?;
        api_services?;
        for name in &self.required_exceptions {
            let exists = excepted.iter().any(|workload| format_exception(workload) == *name);
            require!(exists, "`except` names {name}, but there is no such workload");
        }
        Ok(())
    }

    /// The part of [`Workloads::check`] that sees restarts.
    pub(super) async fn check_exits(&mut self) -> Result<()> {
        let Listing { excepted, pods, .. } = self.list_objects().await?;
        let covered_pods = self.list_covered_pods(&pods, &excepted);
        self.containers.check_exits(&covered_pods, &list_control_plane_restart_times(&pods)).await
    }

    async fn list_objects(&self) -> Result<Listing> {
        let api = self.context.cluster().api();
        let (workloads, pods) = tokio::try_join!(list_workloads(api, "*"), list_active_pods(api))?;
        let (excepted, workloads) =
            workloads.into_iter().partition(|workload| self.rules.excepts(&format_exception(workload)));
        Ok(Listing { workloads, excepted, pods })
    }

    fn is_node_excepted(&self, object_name: &str) -> bool {
        self.list_excepted_nodes.iter().any(|node| node.object_name() == object_name)
    }

    /// Leaves out the excepted pods, and the control plane's, whose processes are checked on their nodes.
    fn list_covered_pods<'p>(&self, pods: &'p [Pod], excepted_workloads: &[Workload]) -> Vec<&'p Pod> {
        let excepted_pods: Vec<_> =
            excepted_workloads.iter().flat_map(|workload| select_pods(workload, pods)).collect();
        let is_covered = |pod: &&Pod| {
            let is_excepted = |kind, name| self.rules.excepts(&format!("{kind}/{}/{name}", pod.metadata.namespace));
            pod.get_component().is_none()
                && !self.is_node_excepted(&pod.spec.node_name)
                && !is_excepted("Pod", &pod.metadata.name)
                && !pod.metadata.owner_references.iter().any(|owner| is_excepted(&owner.kind, &owner.name))
                && !excepted_pods.iter().any(|excepted| excepted.metadata.uid == pod.metadata.uid)
        };
        pods.iter().filter(is_covered).collect()
    }

    async fn check_rollouts(&mut self, workloads: &[Workload]) -> Result<()> {
        for workload in workloads {
            let excused_count = self.count_excused_pods(workload).await?;
            if let Some(reason) = find_incomplete_reason(workload, Strictness::Available { excused_count }) {
                let key = workload.get_key();
                self.unavailable_workload = Some(workload.clone());
                let mut message = format!("{key}: {reason}{}", self.unready_pod_finder.describe_cause(&key).await);
                if let Some(exit) = self.describe_exit(workload).await {
                    message += &format!("; {exit}");
                } else if let Some(exit) = &self.latest_exit {
                    message += &format!(". Possible cause: {exit}");
                }
                return Err(Error::failed(message));
            }
        }
        Ok(())
    }

    /// A workload's status does not show a deleted or unready pod until its controller has run.
    fn check_pod_count(&self, workload: &Workload, pod_index: &PodIndex) -> Result<()> {
        if workload.kind == WorkloadKind::DaemonSet && !self.list_excepted_nodes.is_empty() {
            return Ok(());
        }
        let pod_count = select_pods(workload, pod_index.list_candidates(workload).iter().copied())
            .filter(|pod| pod.is_ready())
            .count();
        let expected_count = workload.get_desired_pod_count();
        require!(
            pod_count as i64 >= expected_count,
            "{}: {pod_count} of {expected_count} pods are Ready",
            workload.get_key()
        );
        Ok(())
    }

    /// Names a container of `workload` that has exited and is not running. The result is cached for a second.
    async fn describe_exit(&mut self, workload: &Workload) -> Option<String> {
        let key = workload.get_key();
        let is_current = |cached: &CachedExit| cached.workload_key == key && cached.time.elapsed() < secs(1).0;
        if !self.cached_exit.as_ref().is_some_and(is_current) {
            let pods = workload.list_pods(self.context.cluster().api()).await.ok()?;
            let description = pods.iter().find_map(describe_stopped_container);
            self.cached_exit = Some(CachedExit { workload_key: key, time: Instant::now(), description });
        }
        self.cached_exit.as_ref()?.description.clone()
    }

    /// The number of a DaemonSet's unavailable pods that are on excepted nodes.
    async fn count_excused_pods(&self, workload: &Workload) -> Result<i64> {
        if self.list_excepted_nodes.is_empty() || workload.kind != WorkloadKind::DaemonSet {
            return Ok(0);
        }
        let is_excused = |pod: &&Pod| self.is_node_excepted(&pod.spec.node_name) && pod.find_unready_reason().is_some();
        Ok(workload.list_pods(self.context.cluster().api()).await?.iter().filter(is_excused).count() as i64)
    }

    /// Fails if `node` is down and has a workload's pod. The pod's status stays Ready for most of a minute.
    async fn check_pods_on(&self, node: &Node, workloads: &[Workload], pods: &[Pod]) -> Result<()> {
        let node_name = node.object_name();
        let resident = workloads
            .iter()
            .filter(|workload| workload.kind != WorkloadKind::DaemonSet || !self.is_node_excepted(&node_name))
            .find_map(|workload| {
                Some((workload, select_pods(workload, pods).find(|pod| pod.spec.node_name == node_name)?))
            });
        if let Some((workload, pod)) = resident
            && let Some(outage) = find_outage(self.context.cluster(), node).await?
        {
            let (workload, pod) = (workload.get_key(), &pod.metadata.name);
            return Err(Error::failed(format!("{workload}: pod {pod} is not available: its node {node} is {outage}")));
        }
        Ok(())
    }

    async fn check_api_services(&self) -> Result<()> {
        // The apiserver serves the automanaged ones itself.
        let selection = Selection::all("apiregistration.k8s.io/v1", "APIService", "*")
            .labelled("!kube-aggregator.kubernetes.io/automanaged");
        for ApiService { metadata, status } in self.context.cluster().api().list_views::<ApiService>(selection).await? {
            require!(
                status.conditions.is_true("Available") || self.rules.excepts(&format!("APIService/{}", metadata.name)),
                "APIService {} is not available: {}",
                metadata.name,
                status.conditions.find_message("Available").unwrap_or("it has no Available condition")
            );
        }
        Ok(())
    }
}
