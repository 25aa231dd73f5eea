//! Chooses the node for a node disruption, so that the disruption affects the system.

use async_trait::async_trait;

use crate::{
    cluster::{Node, Role, Selection, kinds::Pod},
    history::EventKind,
    model::{Error, Result},
    scenario::{Action, Checker, Context, IntoStep, Step, steps::AnyAction},
    system::{Target, list_system_pods},
};

const VARIABLE_NAME: &str = "VICTIM";

/// The nodes that a procedure can target.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Candidates {
    /// Those with a pod that a drain evicts. A control plane is chosen if no worker has one.
    Drainable,
    /// Workers, because the procedure needs the API while the node is down.
    Workers,
    /// Any, with a preference for workers.
    All,
}

/// Sets `VICTIM` to the node that runs the most of the pods of `target`, or else of the system.
struct ChooseTargetNode {
    candidates: Candidates,
    target: Option<Target>,
}

pub(super) fn build_choice_step(candidates: Candidates, target: Option<&Target>) -> Step {
    AnyAction::custom("choose the target node", ChooseTargetNode { candidates, target: target.cloned() }).into_step()
}

/// Counts the `pods` on `node`: those of no DaemonSet, and all.
fn count_pods(pods: &[Pod], node: &Node) -> (usize, usize) {
    let node_name = node.object_name();
    let node_pods = pods.iter().filter(|pod| pod.spec.node_name == node_name);
    let is_evictable = |pod: &&Pod| pod.metadata.owner_references.first().is_none_or(|owner| owner.kind != "DaemonSet");
    (node_pods.clone().filter(is_evictable).count(), node_pods.count())
}

fn build_selection(target: &Target) -> Selection<'_> {
    Selection::all("v1", "Pod", target.namespace.as_deref().unwrap_or("*")).labelled(&target.selector)
}

#[async_trait]
impl Action for ChooseTargetNode {
    async fn run(&self, context: &Context) -> Result<()> {
        let (system_pods, mut selected_pods) = (list_system_pods(context)?, Vec::<Pod>::new());
        if let Some(target) = &self.target {
            selected_pods = context.cluster().api().list_views(build_selection(target)).await?;
            selected_pods.retain(Pod::is_active);
        }
        let pods = if self.target.is_some() { &selected_pods } else { &system_pods };
        // In reverse, so that the first node wins a tie.
        let counted = context.cluster().nodes.iter().rev().map(|node| (node, count_pods(pods, node)));
        let candidates = counted.filter(|(node, (evictable_count, total_count))| match self.candidates {
            Candidates::Drainable => *evictable_count > 0,
            Candidates::Workers => *total_count > 0 && node.role() == Role::Worker,
            Candidates::All => *total_count > 0,
        });
        let Some((node, _)) = candidates.max_by_key(|(node, counts)| (node.role() == Role::Worker, *counts)) else {
            let reason = match (&self.target, self.candidates) {
                (Some(target), _) if pods.is_empty() => format!("there is no running {}", build_selection(target)),
                (_, Candidates::Drainable) => "it has no running pod that a drain evicts".into(),
                _ => "none of its pods runs on a worker".into(),
            };
            let subject = if self.target.is_some() { "`target`" } else { "the system" };
            return Err(Error::inconclusive(format!("this disruption would have missed {subject}: {reason}"))
                .with_hint("select the other disruptions with --only, or with `only` in a System file"));
        };
        let is_drain = self.candidates == Candidates::Drainable;
        let hit_pods = system_pods.iter().chain(&selected_pods).filter(|pod| {
            let (evictable_count, total_count) = count_pods(std::slice::from_ref(*pod), node);
            if is_drain { evictable_count > 0 } else { total_count > 0 }
        });
        let names = std::collections::BTreeSet::from_iter(
            hit_pods.map(|pod| format!("{}/{}", pod.metadata.namespace, pod.metadata.name)),
        );
        context.recorder().record(EventKind::TargetChosen { node: node.name().into(), pods: Vec::from_iter(names) });
        context.set(VARIABLE_NAME, node.name());
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.variable("", &VARIABLE_NAME.to_owned());
        self.target.iter().for_each(|target| checker.check_selection(build_selection(target)));
    }
}
