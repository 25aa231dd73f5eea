//! `partition` and `heal`, which select a partition of nodes or of pods.

use async_trait::async_trait;

use super::{
    FaultContext, FaultStep, Pods, StepValidator,
    network_degradation::NetworkDegradation,
    packet_match::{list_apiserver_endpoints, list_service_endpoints},
    partition::NetworkPartition,
    pod_partition::PodPartition,
};
use crate::{
    cluster::{Component, Selection},
    model::{Names, Result, build_unknown_name_error, fields},
    require,
};

const APISERVER: &str = "apiserver";
const DNS: &str = "dns";

fields! {
    /// Drops the packets between two sets of nodes, between apiservers and their etcd, or between pods and their peers.
    /// unkind still reaches every node.
    Partition {} optional {
        /// The nodes on one side, with their pods.
        node: Names,
        /// With `node`: the nodes on the other side, by default all others. With `pods`: `apiserver`, `dns` or both.
        from: Names,
        /// In place of `node`: the control planes whose apiserver loses its etcd.
        apiserver_from_etcd: Names,
        /// In place of `node`: the pods on one side.
        pods: Pods,
        /// With `pods`: the pods on the other side.
        from_pods: Pods,
        /// With `pods`: the Service on the other side, as `NAME` in the pods' namespace or as `NAMESPACE/NAME`.
        service: String,
        /// With `fromPods`: keeps the connections that those pods open. By default, false.
        one_way: bool,
    }
}

fields! {
    /// Reverts every `partition` and `degradeNetwork`.
    Heal {} optional {}
}

/// Returns the namespace and the name of `service`.
fn split_service_name<'a>(service: &'a str, pods: &'a Pods) -> (&'a str, &'a str) {
    service.split_once('/').unwrap_or((pods.get_selection().get_namespace(), service))
}

impl Partition {
    async fn plan_pod_partition(&self, context: &FaultContext, pods: &Pods) -> Result<PodPartition> {
        if let Some(peers) = &self.from_pods {
            return PodPartition::plan_for_peers(context, pods, peers, self.one_way == Some(true)).await;
        }
        let (mut names, mut remotes) = (Vec::new(), Vec::new());
        if let Some((namespace, name)) = self.service.as_ref().map(|service| split_service_name(service, pods)) {
            names.push(format!("Service {namespace}/{name}"));
            remotes.extend(list_service_endpoints(&context.cluster, namespace, name).await?);
        }
        for name in self.from.as_deref().unwrap_or_default() {
            let (description, endpoints) = match name.as_str() {
                APISERVER => ("the apiserver", list_apiserver_endpoints(&context.cluster)),
                DNS => ("DNS", list_service_endpoints(&context.cluster, "kube-system", "kube-dns").await?),
                _ => return Err(build_unknown_name_error("destination", name, [APISERVER, DNS])),
            };
            names.push(description.into());
            remotes.extend(endpoints);
        }
        PodPartition::plan_for_endpoints(context, pods, &names.join(" and "), &remotes).await
    }

    fn validate_pod_fields(&self, pods: &Pods, validator: &mut dyn StepValidator) {
        pods.validate_network_fields("pods", validator);
        validator.require_one_of(&[
            ("from", self.from.as_ref().is_some_and(|names| !names.is_empty())),
            ("fromPods", self.from_pods.is_some()),
            ("service", self.service.is_some()),
        ]);
        for name in self.from.as_deref().unwrap_or_default().iter().filter(|name| !name.contains("${")) {
            let message = format!("with `pods`, `from` must be `{APISERVER}` or `{DNS}`, got `{name}`");
            validator.require_valid("from", [APISERVER, DNS].contains(&name.as_str()), &message);
        }
        if let Some(peers) = &self.from_pods {
            peers.validate_network_fields("fromPods", validator);
        }
        if let Some((namespace, name)) = self.service.as_ref().map(|service| split_service_name(service, pods)) {
            validator.require_valid("service", namespace != "*", "expected `NAMESPACE/NAME`, with one namespace");
            validator.require_selection("service", Selection::all("v1", "Service", namespace).named(name));
        }
    }

    fn validate_node_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_valid("from", self.from.is_none() || self.node.is_some(), "`from` requires `node` or `pods`");
        validator.require_valid("fromPods", self.from_pods.is_none(), "`fromPods` requires `pods`");
        validator.require_valid("service", self.service.is_none(), "`service` requires `pods`");
        if let Some(node_names) = &self.node {
            let selected_count = validator.require_nodes("node", node_names);
            let node_count = validator.require_nodes("", &["all".into()]);
            let has_peers = selected_count == 0 || selected_count < node_count || self.from.is_some();
            validator.require_valid("node", has_peers, "there is no node on the other side");
        }
        if let Some(node_names) = &self.from {
            validator.require_nodes("from", node_names);
        }
        if let Some(node_names) = &self.apiserver_from_etcd {
            validator.require_component("apiserverFromEtcd", node_names, Component::Etcd);
        }
    }
}

#[async_trait]
impl FaultStep for Partition {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        if let Some(pods) = &self.pods {
            return context.inject_fault(self.plan_pod_partition(context, pods).await?).await;
        }
        let cluster = &*context.cluster;
        let node_names = self.node.as_deref().or(self.apiserver_from_etcd.as_deref()).unwrap_or_default();
        let nodes = context.resolve_target_nodes(node_names).await?;
        let partition = if self.apiserver_from_etcd.is_some() {
            NetworkPartition::plan_for_etcd(cluster, &nodes).await?
        } else {
            let peers = cluster.nodes(self.from.as_ref().unwrap_or(&"all".into())).await?;
            NetworkPartition::plan_for_nodes(cluster, &nodes, peers).await?
        };
        context.inject_fault(partition).await
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_one_of(&[
            ("node", self.node.is_some()),
            ("apiserverFromEtcd", self.apiserver_from_etcd.is_some()),
            ("pods", self.pods.is_some()),
        ]);
        let is_direction_valid = self.one_way.is_none() || self.from_pods.is_some();
        validator.require_valid("oneWay", is_direction_valid, "`oneWay` requires `fromPods`");
        match &self.pods {
            Some(pods) => self.validate_pod_fields(pods, validator),
            None => self.validate_node_fields(validator),
        }
    }
}

#[async_trait]
impl FaultStep for Heal {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        // Packet loss would disturb the verification that a partition has ended.
        let reverted_count = context.revert_selected_faults(|_: &NetworkDegradation| true).await?
            + context.revert_selected_faults(|_: &PodPartition| true).await?
            + context.revert_selected_faults(|_: &NetworkPartition| true).await?;
        require!(reverted_count > 0, "there is no partition to heal, and no degraded network");
        Ok(())
    }
}
