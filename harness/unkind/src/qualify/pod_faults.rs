//! The disruptions that inject a fault into all pods of the system.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use crate::{
    cluster::kinds::{Pod, PodPhase},
    history::EventKind,
    model::{Error, Names, Result, ScenarioDuration, secs},
    scenario::{
        Action, Context, IntoStep, Step,
        steps::{AnyAction, Heal, Kill, Partition, Pods},
    },
    system::{Disruption, list_system_pods},
};

pub(super) const NAMES: [&str; 3] = ["pod-kill", "api-partition", "dns-outage"];
/// Longer than the 45 s after which client-go closes a silent connection.
const API_PARTITION_DURATION: ScenarioDuration = secs(60);
/// Longer than the 30 s for which the cluster's DNS records are valid.
const DNS_OUTAGE_DURATION: ScenarioDuration = secs(45);

pub(super) fn build_disruptions() -> Vec<Disruption> {
    let build_partition = |from, duration| {
        vec![
            AnyAction::custom("partition the system's pods", PodFault::Partition { from }).into_step(),
            build_hold_step(duration),
            Heal::new().into_step(),
        ]
    };
    let procedures = [
        vec![AnyAction::custom("kill the system's containers", PodFault::Kill).into_step()],
        build_partition("apiserver", API_PARTITION_DURATION),
        build_partition("dns", DNS_OUTAGE_DURATION),
    ];
    NAMES.into_iter().zip(procedures).map(|(name, procedure)| Disruption::new(name, procedure)).collect()
}

/// Returns one selection for each namespace of `pods`.
pub(super) fn select_by_name<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Vec<Pods> {
    let mut names_by_namespace = BTreeMap::<&str, Vec<String>>::new();
    for Pod { metadata, .. } in pods {
        names_by_namespace.entry(&metadata.namespace).or_default().push(metadata.name.clone());
    }
    names_by_namespace
        .into_iter()
        .map(|(namespace, names)| Pods::new().namespace(namespace).name(Names(names)))
        .collect()
}

/// Records `pods` for the report's table of targets.
pub(super) fn record_targets<'a>(context: &Context, pods: impl IntoIterator<Item = &'a Pod>) -> Result<()> {
    let (mut node_names, mut pod_names) = (BTreeSet::new(), BTreeSet::new());
    for Pod { metadata, spec, .. } in pods {
        node_names.insert(context.cluster().find_node_by_object_name(&spec.node_name)?.name());
        pod_names.insert(format!("{}/{}", metadata.namespace, metadata.name));
    }
    let node = Vec::from_iter(node_names).join(", ");
    context.recorder().record(EventKind::TargetChosen { node, pods: Vec::from_iter(pod_names) });
    Ok(())
}

pub(super) fn build_no_target_error(reason: &str) -> Error {
    Error::inconclusive(format!("this disruption would have missed the system: {reason}"))
        .with_hint("select the other disruptions with --only, or with `only` in a System file")
}

/// Builds the step that keeps the active faults in place for `duration`.
pub(super) fn build_hold_step(duration: ScenarioDuration) -> Step {
    AnyAction::custom(&format!("keep the fault for {duration}"), KeepFault(duration)).into_step()
}

struct KeepFault(ScenarioDuration);

#[async_trait]
impl Action for KeepFault {
    async fn run(&self, _context: &Context) -> Result<()> {
        tokio::time::sleep(self.0.0).await;
        Ok(())
    }
}

enum PodFault {
    Kill,
    Partition { from: &'static str },
}

impl PodFault {
    fn is_applicable(&self, pod: &Pod) -> bool {
        match self {
            // Any other pod has failed for good once it is killed.
            Self::Kill => pod.spec.restart_policy == "Always",
            Self::Partition { .. } => !pod.spec.host_network,
        }
    }
}

#[async_trait]
impl Action for PodFault {
    async fn run(&self, context: &Context) -> Result<()> {
        let mut pods = list_system_pods(context)?;
        pods.retain(|pod| pod.is_active() && pod.has_phase(PodPhase::Running) && self.is_applicable(pod));
        // A Job's pod may finish before the fault is in place.
        pods.retain(|pod| pod.metadata.owner_references.iter().all(|owner| owner.kind != "Job"));
        if pods.is_empty() {
            return Err(build_no_target_error(match self {
                Self::Kill => "it has no running pod with `restartPolicy: Always`",
                Self::Partition { .. } => "it has no running pod without `hostNetwork`",
            }));
        }
        record_targets(context, &pods)?;
        for selection in select_by_name(&pods) {
            match self {
                Self::Kill => context.run(Kill::for_pods(selection)).await?,
                Self::Partition { from } => context.run(Partition::new().pods(selection).from(*from)).await?,
            }
        }
        Ok(())
    }
}
