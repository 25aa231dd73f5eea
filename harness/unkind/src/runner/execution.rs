//! Executes the steps of one run on a cluster that is ready.

use async_trait::async_trait;

use super::PlannedRun;
use crate::{
    history::{EventKind, Expected},
    model::Result,
    provision::Settings,
    scenario::{
        Action, Context, IntoStep, Variant,
        monitors::{self, Verify},
        network_policy,
        steps::AnyAction,
    },
    system::System,
};

pub(super) fn build_start_event(run: &PlannedRun, settings: &Settings, system: Option<&System>) -> EventKind {
    let scenario = &run.scenario;
    let bug = scenario.reproduces.as_ref().filter(|_| run.variant == Some(Variant::Faulty));
    EventKind::RunStarted {
        name: run.name(),
        cluster: scenario.cluster_name().into(),
        kubernetes: settings.kubernetes.clone().unwrap_or_default().to_string(),
        repeat: run.repeat,
        time: jiff::Timestamp::now().to_string(),
        expected: bug.map(|bug| Expected { fails_at: bug.fails_at.clone(), symptom: bug.symptom.to_string() }),
        qualifying: scenario.qualifying,
        rerun: run.rerun.clone(),
        system: scenario.system_name.clone().or(system.map(System::get_name)),
        unkind_version: Some(env!("CARGO_PKG_VERSION").into()),
    }
}

/// Runs the services, the steps and the final verifications of `run`.
pub(super) async fn execute_run(run: &PlannedRun, context: &Context) -> Result<()> {
    let (scenario, mut context) = (&run.scenario, context.clone());
    (context.variant, context.directory) = (run.variant, scenario.directory().into());
    if let Some(rules) = scenario.ready.clone().filter(|_| !scenario.has_preinstalled_system) {
        let mut system_rules = context.run_state.ready_rules.lock();
        *system_rules = rules.over(system_rules.clone());
    }
    if scenario.accept_unenforced_network_policies == Some(true) {
        context.accept_unenforced_network_policies();
    }
    for service in scenario.services.iter().flatten() {
        context.run(service.clone().named(&format!("service {}", service.name))).await?;
    }
    context.run_all(scenario.list_all_steps()).await?;
    run_final_verifications(&context).await
}

/// Verifies the pending restarts, and evaluates the monitors that are still running.
pub(super) async fn run_final_verifications(context: &Context) -> Result<()> {
    if !context.faults.pending_restarts.is_empty() {
        context.run(AnyAction::custom("owed proofs", VerifyPendingRestarts)).await?;
    }
    if monitors::are_running(context) {
        context.run(Verify::new().named("monitors")).await?;
    }
    network_policy::verify_none_was_ignored(context).await
}

struct VerifyPendingRestarts;

#[async_trait]
impl Action for VerifyPendingRestarts {
    async fn run(&self, context: &Context) -> Result<()> {
        context.faults.pending_restarts.verify_restarts(context.cluster(), &context.waiter).await
    }
}
