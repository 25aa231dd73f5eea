//! A new Deployment, whose pod must be created, be scheduled, run, and resolve and connect to a new Service. An old
//! Service would still work with a DNS server or a kube-proxy that has lost the API. Every other node gets a pod that
//! does the same and bypasses the scheduler, so that cordons and taints do not matter.

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::probe_pod::{ProbePod, build_harness_pod_spec};
use crate::{
    cluster::{
        Api, HARNESS_NAMESPACE, Node, Selection,
        kinds::{Pod, PodPhase, Service, UnreadyReason, Workload, parse_object},
        probe_objects::{remove_pods, remove_probes},
    },
    model::{Error, Result},
    scenario::Context,
};

/// How often the pods are read again while one of them fails.
const POD_REFRESH_INTERVAL: Duration = Duration::from_millis(400);
const DEPLOYMENT_POD: &str = "a new Deployment's pod";
const NODE_POD: &str = "a new pod";

pub(crate) async fn ensure_harness_namespace(api: &Api) -> Result<()> {
    api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HARNESS_NAMESPACE}}))
        .await
        .map(drop)
}

pub(super) struct Probe<'a> {
    context: &'a Context,
    /// A name that no other wait uses.
    name: String,
    /// The nodes whose pods must reach the Service.
    nodes: Vec<&'a Node>,
    /// The Node objects that the Deployment's pod avoids.
    excepted_node_names: Vec<String>,
    /// The current Deployment's name and its Service.
    deployment: Option<(String, Service)>,
    /// The Deployment's pod, followed by those of the other nodes.
    pods: Vec<ProbePod>,
    refresh_time: Instant,
    is_removed: bool,
}

impl<'a> Probe<'a> {
    pub(super) fn new(context: &'a Context, nodes: Vec<&'a Node>, list_excepted_nodes: &[&Node]) -> Self {
        Self {
            context,
            name: format!("ready-{:08x}", fastrand::u32(..)),
            nodes,
            excepted_node_names: list_excepted_nodes.iter().map(|node| node.object_name()).collect(),
            deployment: None,
            pods: Vec::new(),
            refresh_time: Instant::now(),
            is_removed: false,
        }
    }

    pub(super) fn get_name(&self) -> String {
        self.name.clone()
    }

    /// Makes the next check start again with new pods.
    pub(super) fn reset(&mut self) {
        self.deployment = None;
        self.pods.clear();
    }

    pub(super) async fn check(&mut self) -> Result<()> {
        if !self.pods.is_empty() {
            let result = self.check_pods().await;
            if result.is_ok() || self.refresh_time.elapsed() < POD_REFRESH_INTERVAL {
                return result;
            }
        }
        self.refresh_pods().await?;
        self.check_pods().await
    }

    /// Names every node whose pod fails.
    async fn check_pods(&self) -> Result<()> {
        let results = join_all(self.pods.iter().map(|pod| pod.check(self.context))).await;
        let errors = results.into_iter().enumerate().filter_map(|(index, result)| {
            Some(result.err()?.add_context(if index == 0 { DEPLOYMENT_POD } else { NODE_POD }))
        });
        errors.reduce(|first, next| first.append_observed("; ").append_error(&next)).map_or(Ok(()), Err)
    }

    /// Reads the pods, and creates what is missing.
    async fn refresh_pods(&mut self) -> Result<()> {
        self.pods.clear();
        let (scheduled_pod, node_pods) = self.read_pods().await.map_err(|error| error.add_context(DEPLOYMENT_POD))?;
        let joined_nodes = self.context.cluster().list_joined_nodes().await?;
        let other_nodes = joined_nodes.into_iter().filter(|node| {
            node.object_name() != scheduled_pod.node_name && self.nodes.iter().any(|other| other.name() == node.name())
        });
        let node_pods = try_join_all(other_nodes.map(|node| self.ensure_node_pod(node, &node_pods))).await?;
        self.pods = [vec![scheduled_pod], node_pods].concat();
        self.refresh_time = Instant::now();
        Ok(())
    }

    /// Returns the Deployment's pod once it is scheduled, and the pods of the other nodes.
    async fn read_pods(&mut self) -> Result<(ProbePod, Vec<Pod>)> {
        let api = self.context.cluster().api();
        let name = match &self.deployment {
            Some((name, _)) => name.clone(),
            None => self.create_deployment().await?,
        };
        let selector = format!("probe in ({name},{name}-node)");
        let mut pods: Vec<Pod> =
            api.list_views(Selection::all("v1", "Pod", HARNESS_NAMESPACE).labelled(&selector)).await?;
        pods.retain(|pod| !pod.metadata.is_terminating());
        let (mut deployment_pods, node_pods): (Vec<_>, _) =
            pods.into_iter().partition(|pod| pod.metadata.labels.get("probe") == Some(&name));
        // The ReplicaSet replaces a pod that the kubelet rejected or evicted, and keeps the failed one.
        deployment_pods.sort_by_key(|pod| pod.has_phase(PodPhase::Failed));
        let Some(pod) = deployment_pods.first() else {
            let deployments: Vec<Workload> =
                api.list_views(Selection::all("apps/v1", "Deployment", HARNESS_NAMESPACE).named(&name)).await?;
            self.deployment.take_if(|_| deployments.is_empty());
            let rejection = deployments.first().and_then(Workload::find_creation_failure);
            return Err(Error::failed(rejection.unwrap_or("kube-controller-manager has not created it")));
        };
        let Some(scheduled_pod) = ProbePod::from_pod(pod) else {
            return Err(match pod.find_unready_reason() {
                Some(reason @ UnreadyReason::Unschedulable { .. }) => Error::failed(reason),
                _ => Error::failed("kube-scheduler has not scheduled it"),
            });
        };
        Ok((scheduled_pod, node_pods))
    }

    async fn ensure_node_pod(&self, node: &Node, existing_pods: &[Pod]) -> Result<ProbePod> {
        let (api, node_name) = (self.context.cluster().api(), node.object_name());
        let (deployment_name, service) = self.deployment.as_ref().expect("the Deployment is created first");
        let existing_pod = existing_pods.iter().find(|pod| pod.spec.node_name == node_name);
        let probe_pod = match existing_pod {
            Some(pod) if pod.has_phase(PodPhase::Failed) => {
                api.delete(pod.get_selection(), Some(0)).await?;
                let message = pod.status.message.as_deref().unwrap_or("it failed");
                return Err(Error::failed(format!("{NODE_POD}: {message} (node {node})")));
            }
            Some(pod) => ProbePod::from_pod(pod),
            None => {
                // The longer interval keeps the CPU cost per node low.
                let mut spec = self.create_pod_spec(service, "0.25");
                spec["nodeName"] = node_name.into();
                spec["tolerations"] = json!([{"operator": "Exists"}]);
                // `kubectl drain` refuses to evict a pod that has no controller.
                let owner = json!({"apiVersion": "v1", "kind": "Service", "name": self.name, "uid": service.metadata.uid, "controller": true});
                let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec, "metadata": {
                    "name": format!("{deployment_name}-{node}-{:04x}", fastrand::u16(..)), "namespace": HARNESS_NAMESPACE,
                    "labels": {"probe": format!("{deployment_name}-node"), "wait": self.name}, "ownerReferences": [owner]}});
                let pod = api
                    .apply(&pod)
                    .await
                    .map_err(|error| error.add_context(format_args!("{NODE_POD} (node {node})")))?;
                ProbePod::from_pod(&parse_object(&pod)?)
            }
        };
        probe_pod.ok_or_else(|| Error::failed(format!("{NODE_POD}: it is not bound to node {node}")))
    }

    fn create_pod_spec(&self, service: &Service, interval_seconds: &str) -> Value {
        let cluster_ip = service.spec.cluster_ip.as_deref().unwrap_or_default();
        build_harness_pod_spec(include_str!("probe.bash"), &[&self.name, cluster_ip, interval_seconds])
    }

    /// The Service's endpoints are the apiservers, so that kube-proxy can program it while the pods start.
    async fn create_service(&self) -> Result<Service> {
        let cluster = self.context.cluster();
        let addresses: Vec<&str> = cluster.control_planes().map(Node::address).collect();
        let mut metadata = json!({"name": self.name, "namespace": HARNESS_NAMESPACE, "labels": {"wait": self.name}});
        let service =
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}});
        metadata["labels"]["kubernetes.io/service-name"] = self.name.as_str().into();
        let endpoints = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata,
            "addressType": if addresses.iter().any(|address| address.contains(':')) { "IPv6" } else { "IPv4" },
            "ports": [{"name": "", "port": 6443}],
            "endpoints": addresses.iter().map(|address| json!({"addresses": [address]})).collect::<Vec<_>>(),
        });
        let (_, service) = tokio::try_join!(cluster.api().apply(&endpoints), cluster.api().apply(&service))?;
        parse_object(&service)
    }

    async fn create_deployment(&mut self) -> Result<String> {
        let api = self.context.cluster().api();
        let (name, selector) = (format!("{}-{:04x}", self.name, fastrand::u16(..)), format!("wait={}", self.name));
        let (service, ()) = tokio::try_join!(self.create_service(), remove_pods(api, &selector))?;
        let mut spec = self.create_pod_spec(&service, "0.1");
        if let Value::Array(preferences) =
            &mut spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
            && !self.excepted_node_names.is_empty()
        {
            let avoid = |name| json!({"key": "metadata.name", "operator": "NotIn", "values": [name]});
            let requirements: Value = self.excepted_node_names.iter().map(avoid).collect();
            preferences.push(json!({"weight": 100, "preference": {}}));
            preferences.iter_mut().for_each(|term| term["preference"]["matchFields"] = requirements.clone());
        }
        api.apply(&json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": name, "namespace": HARNESS_NAMESPACE, "labels": {"wait": self.name}},
            "spec": {"selector": {"matchLabels": {"probe": name}},
                "template": {"metadata": {"labels": {"probe": name, "wait": self.name}}, "spec": spec}},
        }))
        .await?;
        self.deployment = Some((name.clone(), service));
        Ok(name)
    }

    /// Deletes the objects of this wait and of previous ones, if the API is up, so that no selector of the scenario
    /// matches them.
    pub(super) async fn remove(&mut self) {
        let previous_names = self.context.state::<UndeletedProbes>().lock().0.clone();
        let selector = format!("wait in ({})", [previous_names.clone(), vec![self.get_name()]].concat().join(","));
        let removal = remove_probes(self.context.cluster().api(), &selector);
        if let Ok(Ok(())) = tokio::time::timeout(Duration::from_secs(2), removal).await {
            self.context.state::<UndeletedProbes>().lock().0.retain(|name| !previous_names.contains(name));
            self.is_removed = true;
        }
    }
}

/// The names of the probes whose wait was cancelled, or ended with the API down.
#[derive(Default)]
struct UndeletedProbes(Vec<String>);

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        if !self.is_removed {
            self.context.state::<UndeletedProbes>().lock().0.push(self.get_name());
        }
    }
}
