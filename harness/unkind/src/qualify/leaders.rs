//! Finds the leaders of a system: the pods that its `leader` field selects, or else those that hold a Lease.

use super::pod_faults::build_no_target_error;
use crate::{
    cluster::{
        Selection,
        kinds::{Lease, Pod, PodPhase},
    },
    fault::lease_holder::{build_lease_selection, find_holder_index},
    model::{Error, Result},
    require,
    scenario::{Context, steps::Pods},
    system::list_system_pods,
};

pub(super) struct Leader {
    /// Selects whichever pod is the leader.
    pub selection: Pods,
    /// The leader before the fault.
    pub pod: Pod,
    /// Whether its controller has a running pod that is not a leader.
    pub has_standby: bool,
}

impl Leader {
    /// Returns `None` for a leader that is selected by its labels.
    pub(super) async fn read_lease(&self, context: &Context) -> Result<Option<Lease>> {
        let Some(name) = &self.selection.lease_holder else { return Ok(None) };
        let selection = build_lease_selection(self.selection.get_selection().get_namespace()).named(name);
        context.cluster().api().get_view(selection).await.map(Some)
    }

    /// Requires that another pod is the leader. A partitioned pod cannot remove its own label, so both may be selected.
    pub(super) async fn require_successor(&self, context: &Context) -> Result<()> {
        let leaders = self.selection.list_objects(context.cluster()).await?;
        let has_successor = leaders.iter().any(|pod| pod.metadata.uid != self.pod.metadata.uid);
        require!(has_successor, "no other pod has taken over from {}", self.pod.get_selection());
        Ok(())
    }
}

fn has_same_controller(pod: &Pod, leader: &Pod) -> bool {
    let get_owner = |pod: &Pod| {
        let owner = pod.metadata.owner_references.iter().find(|owner| owner.controller)?;
        Some((pod.metadata.namespace.clone(), owner.kind.clone(), owner.name.clone()))
    };
    get_owner(pod).is_some_and(|owner| Some(owner) == get_owner(leader))
}

/// Returns a selection for each Lease that a pod of the system holds.
async fn select_lease_holders(context: &Context, all_pods: &[Pod]) -> Result<Vec<Pods>> {
    let system_pods = list_system_pods(context)?;
    let mut leases: Vec<Lease> = context.cluster().api().list_views(build_lease_selection("*")).await?;
    // A node's Lease has the node's name as its holder, as that of a pod with `hostNetwork` may have.
    leases.retain(|lease| lease.metadata.namespace != "kube-node-lease");
    leases.retain(|lease| {
        let holder = find_holder_index(lease, all_pods).map(|index| &all_pods[index]);
        holder.is_some_and(|holder| system_pods.iter().any(|pod| pod.metadata.uid == holder.metadata.uid))
    });
    let build_selection =
        |lease: Lease| Pods::new().namespace(lease.metadata.namespace).lease_holder(lease.metadata.name);
    Ok(leases.into_iter().map(build_selection).collect())
}

/// Returns at least one leader, and no pod twice.
pub(super) async fn find_leaders(context: &Context, configured: Option<&Pods>) -> Result<Vec<Leader>> {
    let mut all_pods: Vec<Pod> = context.cluster().api().list_views(Selection::all("v1", "Pod", "*")).await?;
    all_pods.retain(|pod| pod.is_active() && pod.has_phase(PodPhase::Running));
    let selections = match configured {
        Some(selection) => vec![selection.clone()],
        None => select_lease_holders(context, &all_pods).await?,
    };
    let mut leaders = Vec::<Leader>::new();
    for selection in selections {
        let [pod] = <[Pod; 1]>::try_from(selection.list_objects(context.cluster()).await?).map_err(|pods| {
            Error::failed(format!("`leader` selects {} of {}, expected 1", pods.len(), selection.get_selection()))
        })?;
        if leaders.iter().all(|leader| leader.pod.metadata.uid != pod.metadata.uid) {
            leaders.push(Leader { selection, pod, has_standby: false });
        }
    }
    // The holder of another Lease is disrupted too, and cannot take over.
    all_pods.retain(|pod| leaders.iter().all(|leader| leader.pod.metadata.uid != pod.metadata.uid));
    for Leader { selection, pod, has_standby } in &mut leaders {
        *has_standby = all_pods.iter().any(|other| has_same_controller(other, pod));
        if !*has_standby && selection.lease_holder.is_none() {
            return Err(build_no_target_error(&format!("{} has neither a Lease nor a standby", pod.get_selection())));
        }
    }
    if leaders.is_empty() {
        return Err(build_no_target_error("none of its pods holds a Lease, and it has no `leader` field"));
    }
    Ok(leaders)
}
