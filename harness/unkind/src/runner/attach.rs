//! Runs a scenario on a kept cluster, in the state that it is in.

use super::{KeptCluster, Lab};
use crate::{
    cluster::{Cluster, Topology},
    engine::Engine,
    history::{EventKind, Recorder},
    host::directories::get_groups_directory,
    image::NodeImage,
    model::{Error, Result},
    provision::Order,
    scenario::{Context, Scenario},
};

fn list_node_names(topology: &Topology) -> String {
    Vec::from_iter(topology.members.iter().map(|member| member.name.as_str())).join(", ")
}

/// Returns how `cluster` differs from the one that `scenario` requests in `order`.
fn find_difference(cluster: &Cluster, scenario: &Scenario, order: &Order) -> Option<String> {
    let (expected, actual) = (&order.topology, &cluster.topology);
    if expected.members.iter().any(|member| !actual.members.contains(member)) {
        return Some(format!("it has the nodes {}, expected {}", list_node_names(actual), list_node_names(expected)));
    }
    if scenario.cluster.is_some() && expected.config != actual.config {
        return Some(format!("its kind config is not that of `cluster: {}`", scenario.cluster_name()));
    }
    if order.egress != cluster.egress {
        return Some("its `egress` differs".into());
    }
    let version = order.settings.kubernetes.as_ref().filter(|version| version.to_string() != cluster.image.kubernetes);
    version.map(|version| format!("it has Kubernetes {}, expected {version}", cluster.image.kubernetes))
}

pub(super) async fn attach_lab(
    engine: &Engine,
    name: &str,
    scenario: &Scenario,
    order: &Order,
    recorder: &Recorder,
) -> Result<Lab> {
    if scenario.system.is_some() || scenario.has_preinstalled_system {
        return Err(Error::invalid("a scenario with `system` cannot run on a kept cluster")
            .with_hint("remove `system`, and attach to a cluster from `unkind cluster up --system`"));
    }
    let kept = KeptCluster::named(engine, name).await?;
    let (cluster, lock) = Cluster::attach(engine, get_groups_directory()?.join(&kept.name)).await?;
    if let Some(difference) = find_difference(&cluster, scenario, order) {
        return Err(Error::invalid(format!("scenario {} cannot run on cluster {name}: {difference}", scenario.name)));
    }
    let NodeImage { kubernetes, origin, .. } = cluster.image.clone();
    recorder.record(EventKind::ClusterReady { name: kept.name, kubernetes, image: origin, cloned: false });
    let context = Context::new(cluster, recorder.clone())?;
    context.run_state.is_attached.get_or_init(|| ());
    context.faults.record_shortcut("the run used a kept cluster, which was neither reset nor verified to be ready");
    Ok(Lab::from_attached_context(context, lock))
}
