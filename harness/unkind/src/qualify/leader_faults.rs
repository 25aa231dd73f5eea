//! The disruptions that take the leadership from the system's leaders.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    leaders::{Leader, find_leaders},
    pod_faults::{build_hold_step, build_no_target_error, record_targets, select_by_name},
};
use crate::{
    cluster::kinds::Pod,
    model::{Error, Result, ScenarioDuration, secs},
    require,
    scenario::{
        Action, Checker, Context, IntoStep,
        steps::{AnyAction, Heal, Kill, Partition, Pause, Pods, Resume},
    },
    system::{Disruption, System},
    wait::{Budget, Poll},
};

const LEADER_FAILOVER: &str = "leader-failover";
const LEADER_PAUSE: &str = "leader-pause";
pub(super) const NAMES: [&str; 2] = [LEADER_FAILOVER, LEADER_PAUSE];
/// How long a leader stays paused after its Lease has expired.
const EXPIRY_MARGIN_SECONDS: u64 = 5;

pub(super) fn build_disruptions(system: &System) -> [Disruption; 2] {
    NAMES.map(|name| {
        let within = system.get_budget(name);
        let choice = AnyAction::custom("choose the leaders", ChooseLeaders(system.leader.clone()));
        let procedure = match name {
            LEADER_FAILOVER => AnyAction::custom("kill the leaders", KillLeaders { within }),
            _ => AnyAction::custom("pause the leaders", PauseLeaders { within }),
        };
        let verification = AnyAction::custom("each leadership is active", VerifyLeaders { within });
        Disruption::new(name, vec![procedure.into_step()])
            .prepare(vec![system.attach_source("leader", choice)])
            .proof(vec![verification.into_step()])
    })
}

#[derive(Default)]
struct ChosenLeaders(Arc<Vec<Leader>>);

fn get_leaders(context: &Context) -> Arc<Vec<Leader>> {
    context.state::<ChosenLeaders>().lock().0.clone()
}

async fn wait_until<Attempt: Future<Output = Result<()>> + Send>(
    context: &Context,
    goal: &str,
    within: ScenarioDuration,
    attempt: impl FnMut() -> Attempt + Send,
) -> Result<()> {
    context.wait(goal, Budget { within, ..Budget::default() }, &mut Poll(attempt)).await
}

struct ChooseLeaders(Option<Pods>);

#[async_trait]
impl Action for ChooseLeaders {
    async fn run(&self, context: &Context) -> Result<()> {
        let leaders = find_leaders(context, self.0.as_ref()).await?;
        record_targets(context, leaders.iter().map(|leader| &leader.pod))?;
        context.state::<ChosenLeaders>().lock().0 = Arc::new(leaders);
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(pods) = &self.0 {
            pods.validate_fields("", checker);
            let is_dynamic = pods.name.is_none() && pods.count.is_none() && pods.container.is_none();
            checker.require("", is_dynamic, "`leader` takes only `leaseHolder`, `selector` and `namespace`");
        }
    }
}

struct KillLeaders {
    within: ScenarioDuration,
}

#[async_trait]
impl Action for KillLeaders {
    async fn run(&self, context: &Context) -> Result<()> {
        let leaders = get_leaders(context);
        // The kubelet restarts a container at once. The partition keeps it from becoming the leader again.
        let leaders_with_standby = Vec::from_iter(leaders.iter().filter(|leader| leader.has_standby));
        if let Some(Leader { pod, .. }) = leaders_with_standby.iter().find(|leader| leader.pod.spec.host_network) {
            return Err(build_no_target_error(&format!(
                "{} has `hostNetwork`, and cannot be partitioned",
                pod.get_selection()
            )));
        }
        for pods in select_by_name(leaders_with_standby.iter().map(|leader| &leader.pod)) {
            context.run(Partition::new().pods(pods).from("apiserver")).await?;
        }
        for pods in select_by_name(leaders.iter().map(|leader| &leader.pod)) {
            context.run(Kill::for_pods(pods)).await?;
        }
        for leader in &leaders_with_standby {
            wait_until(context, "replaced", self.within, || leader.require_successor(context)).await?;
        }
        if leaders_with_standby.is_empty() { Ok(()) } else { context.run(Heal::new()).await }
    }
}

struct PauseLeaders {
    within: ScenarioDuration,
}

/// Requires a successor, unless a liveness probe has restarted the paused pod, which may then lead again.
async fn require_end_of_leadership(context: &Context, leader: &Leader) -> Result<()> {
    let pod: Pod = context.cluster().api().get_view(leader.pod.get_selection()).await?;
    if pod.count_restarts() > leader.pod.count_restarts() { Ok(()) } else { leader.require_successor(context).await }
}

#[async_trait]
impl Action for PauseLeaders {
    async fn run(&self, context: &Context) -> Result<()> {
        let leaders = get_leaders(context);
        let selections = select_by_name(leaders.iter().map(|leader| &leader.pod));
        let mut lease_seconds = 0;
        for leader in leaders.iter() {
            let duration = leader.read_lease(context).await?.and_then(|lease| lease.spec.lease_duration_seconds);
            lease_seconds = lease_seconds.max(duration.unwrap_or(0).unsigned_abs());
        }
        for pods in &selections {
            context.run(Pause::for_pods(pods.clone())).await?;
        }
        context.run(build_hold_step(secs(lease_seconds + EXPIRY_MARGIN_SECONDS))).await?;
        for leader in leaders.iter().filter(|leader| leader.has_standby) {
            wait_until(context, "replaced", self.within, || require_end_of_leadership(context, leader)).await?;
        }
        for pods in selections {
            context.run(Resume::for_pods(pods)).await?;
        }
        Ok(())
    }
}

struct VerifyLeaders {
    within: ScenarioDuration,
}

#[async_trait]
impl Action for VerifyLeaders {
    async fn run(&self, context: &Context) -> Result<()> {
        for leader in get_leaders(context).iter() {
            let read_renew_time =
                async || Ok::<_, Error>(leader.read_lease(context).await?.map(|lease| lease.spec.renew_time));
            let (read_renew_time, previous_renew_time) = (&read_renew_time, read_renew_time().await?);
            wait_until(context, "active", self.within, || async move {
                let leader_count = leader.selection.list_objects(context.cluster()).await?.len();
                require!(leader_count == 1, "{leader_count} of {} are the leader", leader.selection.get_selection());
                let is_renewed = previous_renew_time.is_none() || read_renew_time().await? > previous_renew_time;
                let lease_name = leader.selection.lease_holder.as_deref().unwrap_or_default();
                require!(is_renewed, "Lease {lease_name} has not been renewed since the recovery");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}
