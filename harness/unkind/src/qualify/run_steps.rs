//! Builds the scenario that qualifies a system against one disruption.

use super::release_change::{RELEASE_ROLLBACK, RELEASE_UPGRADE, UNINSTALL};
use crate::{
    history::Qualifying,
    model::{Result, ScenarioDuration, secs},
    scenario::{
        IntoStep, Scenario, Step,
        monitors::{ApiAvailability, Monitor, Verify},
        steps::{Capture, Group, Run},
    },
    system::{Checkpoint, Disruption, INSTALL_BUDGET, Part, System, require_images},
};

const RUNBOOK_TIMEOUT: ScenarioDuration = secs(3600);

fn build_group(title: &str, steps: Option<Vec<Step>>) -> Option<Step> {
    steps.filter(|steps| !steps.is_empty()).map(|steps| Group::new(steps).named(title))
}

impl System {
    /// Whether the run of the disruption `name` installs `from` first.
    pub(super) fn starts_from_previous(&self, name: &str) -> bool {
        self.from.is_some() && [RELEASE_UPGRADE, RELEASE_ROLLBACK].contains(&name)
    }

    /// Returns the parts of `install` that `from` has too.
    pub(super) fn list_upgraded_parts(&self) -> Result<Vec<Part>> {
        let (mut parts, previous_parts) = (self.list_parts()?, self.list_previous_parts()?);
        parts.retain(|part| previous_parts.iter().any(|previous| previous.get_name() == part.get_name()));
        Ok(parts)
    }

    fn build_install_steps(&self, disruption_name: &str) -> Result<Vec<Step>> {
        let mut parts = self.list_parts()?;
        if self.starts_from_previous(disruption_name) {
            for previous in self.list_previous_parts()? {
                parts
                    .iter_mut()
                    .filter(|part| part.get_name() == previous.get_name())
                    .for_each(|part| *part = previous.clone());
            }
        } else if self.snapshot == Some(true) {
            // The runner provides a cluster that has the system, and waits for it.
            return Ok(Vec::new());
        }
        let mut steps = [self.build_start_steps(), self.build_part_steps(&parts, INSTALL_BUDGET)].concat();
        if self.from.is_some() && disruption_name == RELEASE_ROLLBACK {
            steps.push(self.build_wait(Checkpoint::AfterPart, INSTALL_BUDGET).name("the previous release is ready"));
            steps.extend(self.build_part_steps(&self.list_upgraded_parts()?, INSTALL_BUDGET));
        }
        steps.push(self.build_wait(Checkpoint::AfterInstall, INSTALL_BUDGET));
        Ok(steps)
    }

    fn build_probe(&self, round: &str) -> Option<Step> {
        let steps =
            self.probe.clone().map(|steps| [vec![Capture::new("ROUND").value(round).into_step()], steps].concat());
        build_group(&format!("the probe {round} the fault"), steps)
    }

    fn build_monitor_steps(&self, disruption_name: &str) -> Vec<Step> {
        let outage_budget =
            self.outage_budgets.as_ref().and_then(|budgets| budgets.get(disruption_name).or(budgets.get("default")));
        let build_step = |(index, monitor): (usize, &Monitor)| {
            let mut monitor = monitor.clone();
            if let Some((budget, outage_budget)) = monitor.subject.get_outage_budget_mut().zip(outage_budget) {
                *budget = Some(*outage_budget);
            }
            self.attach_source(&format!("monitors/{index}"), monitor)
        };
        self.monitors.iter().flatten().enumerate().map(build_step).collect()
    }

    pub(super) fn build_scenario(&self, disruption: &Disruption) -> Result<Scenario> {
        let name = &disruption.name;
        // Nothing is left to probe or to monitor afterwards, and the objects of a probe could block the removal.
        let is_uninstall = name == UNINSTALL && !self.has_custom_disruption(UNINSTALL);
        let runbook = self.runbooks.as_ref().and_then(|runbooks| runbooks.get(name)).map(|command| {
            vec![self.attach_source(
                &format!("runbooks/{name}"),
                Run::new(command).timeout(RUNBOOK_TIMEOUT).named("the runbook"),
            )]
        });
        let api = ApiAvailability::new().endpoint(true).longest_outage(RUNBOOK_TIMEOUT);

        let mut steps = self.build_install_steps(name)?;
        steps.extend(self.build_probe("before").filter(|_| !is_uninstall).map(require_images));
        steps.push(self.build_wait(Checkpoint::BeforeFault, INSTALL_BUDGET));
        steps.push(Monitor { is_api_monitor: true, ..Monitor::new(api).name("the API") }.into_step());
        steps.extend(self.build_monitor_steps(name).into_iter().filter(|_| !is_uninstall));
        steps.extend(build_group("prepare", disruption.prepare.clone()));
        steps.push(Group::new(runbook.unwrap_or(disruption.procedure.clone())).named(name));
        let recovery = self.build_wait(if is_uninstall { Checkpoint::Uninstalled } else { Checkpoint::Recovery }, name);
        // Another disruption may break an image on purpose.
        steps.push(if self.starts_from_previous(name) { require_images(recovery) } else { recovery });
        steps.extend(build_group("the proof of its effect", disruption.proof.clone()));
        if !is_uninstall {
            steps.extend(self.build_probe("after").map(require_images));
            steps.push(self.build_wait(Checkpoint::End, name));
        }
        steps.push(Verify::new().named("monitors"));
        let qualifying =
            Qualifying { budget_seconds: self.get_budget(name).0.as_secs_f64(), is_probed: self.probe.is_some() };
        Ok(Scenario {
            services: self.services.clone(),
            ready: self.get_ready_rules(),
            accept_unenforced_network_policies: self.accept_unenforced_network_policies,
            source: self.source.clone(),
            qualifying: Some(qualifying),
            system_name: Some(self.get_name()),
            has_preinstalled_system: self.snapshot == Some(true) && !self.starts_from_previous(name),
            ..Scenario::new(name).steps(steps)
        })
    }
}
