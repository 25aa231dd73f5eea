//! Builds the steps that install a system, and that wait for it.

use super::{
    System,
    evaluation::Checkpoint,
    exceptions::{Exceptions, remove_object_exceptions},
    parts::Part,
    tracker::{ResumeTracking, StartTracking},
    wait::WaitForSystem,
};
use crate::{
    model::{Error, Result, ScenarioDuration, build_unknown_name_error, secs},
    scenario::{
        IntoStep, Scenario, Step,
        conditions::ReadyRules,
        steps::{AnyAction, LoadImage},
    },
};

const TRACKING_STEP: &str = "track the system's objects";
const DEFAULT_BUDGET: ScenarioDuration = secs(300);
/// The key of `budgets` for the installation.
pub(crate) const INSTALL_BUDGET: &str = "install";

/// Returns `step`, which then ends as soon as a pod cannot get its image.
pub(crate) fn require_images(step: Step) -> Step {
    Step { aborts_on_missing_image: true, ..step }
}

impl System {
    /// Returns the parts of `install`.
    pub(crate) fn list_parts(&self) -> Result<Vec<Part>> {
        let parts = self.install.as_ref().map_or_default(|parts| parts.list_named("install"));
        if parts.is_empty() {
            let error = self.add_error_context(&["install"], Error::invalid("there is nothing to install"));
            return Err(error.with_hint("give `install`, or pass --install PATH"));
        }
        self.check_unique_names(&parts).map(|()| parts)
    }

    /// Returns the parts of `from`, each with the name and by default the namespace of the part that upgrades it.
    pub(crate) fn list_previous_parts(&self) -> Result<Vec<Part>> {
        let (parts, mut previous_parts) =
            (self.list_parts()?, self.from.as_ref().map_or_default(|from| from.list_named("from")));
        if self.from.is_some() && previous_parts.is_empty() {
            return Err(
                self.add_error_context(&["from"], Error::invalid("`from` is empty, expected at least one part"))
            );
        }
        for previous in &mut previous_parts {
            let name = previous.get_name();
            let Some(part) = parts.iter().find(|part| parts.len() == 1 || part.get_name() == name) else {
                let error = build_unknown_name_error("part", name, parts.iter().map(Part::get_name));
                return Err(self
                    .add_part_context(previous, error)
                    .with_hint("set `name` to the part of `install` that upgrades it"));
            };
            if part.install.is_chart(self.get_directory()) && !previous.install.is_chart(self.get_directory()) {
                let error = Error::invalid(format!(
                    "part {name} is a chart, and Helm cannot upgrade a release that it did not install"
                ));
                return Err(self.add_part_context(previous, error).with_hint("give the previous version's chart"));
            }
            previous.install.name = part.install.name.clone();
            if previous.install.command.is_none() {
                previous.install.namespace = previous.install.namespace.take().or(part.install.namespace.clone());
            }
        }
        self.check_unique_names(&previous_parts).map(|()| previous_parts)
    }

    fn check_unique_names(&self, parts: &[Part]) -> Result<()> {
        let is_duplicate =
            |(index, part): &(usize, &Part)| parts[..*index].iter().any(|other| other.get_name() == part.get_name());
        let Some((_, part)) = parts.iter().enumerate().find(is_duplicate) else { return Ok(()) };
        let error = Error::invalid(format!("two parts are called `{}`", part.get_name()));
        Err(self.add_part_context(part, error).with_hint("give each a unique `name`"))
    }

    pub(crate) fn add_part_context(&self, part: &Part, error: Error) -> Error {
        self.add_error_context(&Vec::from_iter(part.field.split('/')), error)
    }

    pub(crate) fn get_budget(&self, name: &str) -> ScenarioDuration {
        let budgets = self.budgets.as_ref();
        let default_budget = budgets.and_then(|budgets| budgets.get("default")).filter(|_| name != INSTALL_BUDGET);
        budgets.and_then(|budgets| budgets.get(name)).or(default_budget).copied().unwrap_or(DEFAULT_BUDGET)
    }

    /// Returns the rules for `ready`, without the exceptions that only the evaluation of the system knows.
    pub(crate) fn get_ready_rules(&self) -> Option<ReadyRules> {
        self.ready.clone().map(remove_object_exceptions)
    }

    /// Returns `step` with the source location of `field`, whose segments are separated by `/`.
    pub(crate) fn attach_source(&self, field: &str, step: impl IntoStep) -> Step {
        Step { source: self.source.as_ref().map(|source| source.at(field.split('/'))), ..step.into_step() }
    }

    /// Builds the steps that precede the first part.
    pub(crate) fn build_start_steps(&self) -> Vec<Step> {
        let images = self.images.iter().flatten().map(|image| self.attach_source("images", LoadImage::new(image)));
        [AnyAction::custom(TRACKING_STEP, StartTracking(Exceptions::from_rules(self.ready.as_ref()))).into_step()]
            .into_iter()
            .chain(images)
            .collect()
    }

    /// Builds the step that replaces the installation on a cluster whose snapshot has the system.
    pub(crate) fn build_resume_step(&self) -> Step {
        AnyAction::custom(TRACKING_STEP, ResumeTracking(Exceptions::from_rules(self.ready.as_ref()))).into_step()
    }

    /// Builds the steps that install `parts`, with a wait between each two. `budget_name` limits each step.
    pub(crate) fn build_part_steps(&self, parts: &[Part], budget_name: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            if let Some(previous) = index.checked_sub(1) {
                let wait = self.build_wait(Checkpoint::AfterPart, budget_name);
                steps.push(wait.name(format!("part {} is ready", parts[previous].get_name())));
            }
            let mut install = part.install.clone();
            if install.command.is_some() || install.is_chart(self.get_directory()) {
                install.timeout.get_or_insert(self.get_budget(budget_name));
            }
            let step = self.attach_source(&part.field, install);
            steps.push(if parts.len() > 1 { step.name(format!("install {}", part.get_name())) } else { step });
        }
        steps
    }

    /// Builds the step that waits for the system at `checkpoint`, within the budget called `budget_name`.
    pub(crate) fn build_wait(&self, checkpoint: Checkpoint, budget_name: &str) -> Step {
        let title = match checkpoint {
            Checkpoint::AfterPart => "the installed parts are ready",
            Checkpoint::AfterInstall => "the system is ready before any fault",
            Checkpoint::BeforeFault => "record the system's objects",
            Checkpoint::Recovery | Checkpoint::Uninstalled => "recovery",
            Checkpoint::End => "the system is current at the end",
        };
        let wait = WaitForSystem {
            checkpoint,
            within: self.get_budget(budget_name),
            exceptions: Exceptions::from_rules(self.ready.as_ref()),
            has_probe: self.probe.is_some(),
        };
        let field = if budget_name == INSTALL_BUDGET { "install".into() } else { format!("budgets/{budget_name}") };
        Step {
            is_recovery: matches!(checkpoint, Checkpoint::Recovery | Checkpoint::Uninstalled),
            aborts_on_missing_image: matches!(
                checkpoint,
                Checkpoint::AfterPart | Checkpoint::AfterInstall | Checkpoint::BeforeFault
            ),
            ..self.attach_source(&field, AnyAction::custom("ready", wait).named(title))
        }
    }

    /// Validates what a snapshot of the system needs. It uses no engine.
    pub(crate) fn check_snapshot_support(&self) -> Result<()> {
        if self.services.is_some() {
            let error = Error::invalid("a snapshot cannot hold `services`; leave one of the two out");
            return Err(
                self.add_error_context(&[if self.snapshot == Some(true) { "snapshot" } else { "services" }], error)
            );
        }
        let mut steps = [self.build_start_steps(), self.build_part_steps(&self.list_parts()?, INSTALL_BUDGET)].concat();
        steps.push(self.build_wait(Checkpoint::AfterInstall, INSTALL_BUDGET));
        Scenario { source: self.source.clone(), ..Scenario::new("install").steps(steps) }.check()
    }
}
