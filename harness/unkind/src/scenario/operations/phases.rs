//! Selects and replaces an operation's phases, and enforces their budgets.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;

use super::phase_context::PhaseContext;
use crate::{
    model::{Names, Result, ScenarioDuration, build_unknown_name_error},
    scenario::{
        Checker, Context, IntoStep, Step,
        steps::{Group, Mode},
    },
};

const PREPARE: &str = "prepare";
const VERIFY: &str = "verify";

/// A list of steps, from actions, steps and other such lists.
macro_rules! steps {
    ($($part:expr),* $(,)?) => { [$($crate::scenario::operations::phases::Steps::into_steps($part)),*].concat() };
}
pub(super) use steps;

pub(super) trait Steps {
    fn into_steps(self) -> Vec<Step>;
}

impl<S: IntoStep> Steps for S {
    fn into_steps(self) -> Vec<Step> {
        vec![self.into_step()]
    }
}

impl Steps for Vec<Step> {
    fn into_steps(self) -> Vec<Step> {
        self
    }
}

/// A step in `replace` replaces only `work`, so that the same verification applies to it.
#[derive(Default)]
pub(super) struct Phase {
    pub before: Vec<Step>,
    pub work: Vec<Step>,
    pub after: Vec<Step>,
}

impl Phase {
    pub(super) fn append_step(mut self, step: Step) -> Self {
        self.after.push(step);
        self
    }

    pub(super) fn from_work(work: Vec<Step>) -> Self {
        Self { work, ..Self::default() }
    }
}

/// The phases of one operation.
pub(super) trait PhaseId: Copy + Send + Sync + 'static {
    /// From `prepare` to `verify`.
    const NAMES: &[&str];

    fn parse_name(name: &str) -> Option<Self>;

    fn get_name(self) -> &'static str;
}

/// Declares an enum that implements [`PhaseId`], from each variant and its name in scenarios and reports.
macro_rules! phase_ids {
    ($name:ident { $($variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(super) enum $name {
            $($variant,)*
        }

        impl $crate::scenario::operations::phases::PhaseId for $name {
            const NAMES: &[&str] = &[$($text),*];

            fn parse_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn get_name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}
pub(super) use phase_ids;

#[async_trait]
pub(super) trait Operation: Sync {
    type Id: PhaseId;

    /// Called when the phase starts, because its steps depend on the cluster's state at that time.
    async fn build_phase(&self, id: Self::Id, context: &PhaseContext<'_>) -> Result<Phase>;

    fn check_own_fields(&self, _checker: &mut Checker) {}
}

/// Declares an operation, with the fields that all of them have.
macro_rules! operation {
    ($(#[$meta:meta])* $name:ident { $($required:tt)* } optional { $($optional:tt)* }) => {
        $crate::model::fields! {
            $(#[$meta])* $name {
                $($required)*
                /// The budget of each phase.
                within: $crate::model::ScenarioDuration,
            } optional {
                $($optional)*
                /// Other budgets, by phase.
                budgets: std::collections::BTreeMap<String, $crate::model::ScenarioDuration>,
                /// Only these phases, in this order.
                phases: $crate::model::Names,
                /// Starts at this phase, to resume.
                from: String,
                /// Leaves these phases out.
                skip: $crate::model::Names,
                /// Steps of your own, each in place of the phase that its `name` gives.
                replace: Vec<$crate::scenario::Step>,
                /// How components are restarted. By default, `graceful`.
                restart: $crate::scenario::steps::Mode,
            }
        }

        impl $name {
            pub(super) fn get_phase_options(&self) -> $crate::scenario::operations::phases::PhaseOptions<'_> {
                $crate::scenario::operations::phases::PhaseOptions {
                    all_names: <<Self as Operation>::Id as $crate::scenario::operations::phases::PhaseId>::NAMES,
                    within: self.within,
                    budgets: self.budgets.as_ref(),
                    phases: self.phases.as_ref(),
                    from: self.from.as_ref(),
                    skip: self.skip.as_deref().unwrap_or_default(),
                    replace: self.replace.as_deref().unwrap_or_default(),
                    mode: self.restart.unwrap_or_default(),
                }
            }
        }

        #[async_trait::async_trait]
        impl $crate::scenario::Action for $name {
            async fn run(&self, context: &$crate::scenario::Context) -> $crate::model::Result<()> {
                self.get_phase_options().run(stringify!($name), self, context).await
            }

            fn check(&self, checker: &mut $crate::scenario::Checker) {
                self.get_phase_options().check(checker);
                $crate::scenario::operations::phases::Operation::check_own_fields(self, checker);
            }
        }
    };
}
pub(super) use operation;

/// The fields that all operations have.
pub(super) struct PhaseOptions<'a> {
    pub all_names: &'a [&'a str],
    pub within: ScenarioDuration,
    pub budgets: Option<&'a BTreeMap<String, ScenarioDuration>>,
    pub phases: Option<&'a Names>,
    pub from: Option<&'a String>,
    pub skip: &'a [String],
    pub replace: &'a [Step],
    pub mode: Mode,
}

/// The operations that have been prepared, and not yet verified.
#[derive(Default)]
struct ActiveOperations(HashSet<&'static str>);

impl PhaseOptions<'_> {
    /// Every later phase needs `prepare`, so it is added unless it has run or is skipped.
    fn list_selected_names(&self, is_active: bool) -> Vec<&str> {
        let mut selected_names: Vec<&str> = match self.phases {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => {
                self.all_names.iter().copied().skip_while(|name| self.from.is_some_and(|from| from != name)).collect()
            }
        };
        if !is_active && !selected_names.contains(&PREPARE) {
            selected_names.insert(0, PREPARE);
        }
        selected_names.retain(|name| !self.skip.iter().any(|skipped| skipped == name));
        selected_names
    }

    fn get_budget(&self, phase: &str) -> ScenarioDuration {
        self.budgets.and_then(|budgets| budgets.get(phase).copied()).unwrap_or(self.within)
    }

    pub(super) async fn run<O: Operation>(&self, key: &'static str, operation: &O, context: &Context) -> Result<()> {
        let active_operations = context.state::<ActiveOperations>();
        let selected_names = self.list_selected_names(active_operations.lock().0.contains(key));
        for name in selected_names {
            let id = O::Id::parse_name(name).ok_or_else(|| build_unknown_name_error("phase", name, self.all_names))?;
            let phase_context = PhaseContext::read_from_cluster(context, self.get_budget(name), self.mode).await?;
            let Phase { before, work, after } = operation.build_phase(id, &phase_context).await?;
            let is_replacement = |step: &&Step| step.title() == name && step.belongs_to(context.variant);
            let replacements: Vec<Step> = self.replace.iter().filter(is_replacement).cloned().collect();
            // `verify` checks the replacements, so a replacement for it only adds steps.
            let default_steps = if replacements.is_empty() || name == VERIFY { work } else { Vec::new() };
            let steps = steps![before, replacements, default_steps, after];
            context.run(Group::new(steps).within(phase_context.within).named(name)).await?;
            match name {
                VERIFY => active_operations.lock().0.remove(key),
                _ => active_operations.lock().0.insert(key),
            };
        }
        Ok(())
    }

    pub(super) fn check(&self, checker: &mut Checker) {
        let selected_names = self.list_selected_names(false);
        let mut references: Vec<(String, &str)> = Vec::new();
        references
            .extend(self.phases.iter().flat_map(|names| names.iter()).map(|name| ("phases".into(), name.as_str())));
        references.extend(self.from.map(|name| ("from".into(), name.as_str())));
        references.extend(self.skip.iter().map(|name| ("skip".into(), name.as_str())));
        for (name, budget) in self.budgets.into_iter().flatten() {
            checker.budget(&format!("budgets.{name}"), *budget, None);
            references.push((format!("budgets.{name}"), name));
        }
        for (index, step) in self.replace.iter().enumerate() {
            let (field, name) = (format!("replace.{index}"), step.title());
            match step.name {
                Some(_) if self.all_names.contains(&name) && !selected_names.contains(&name) => {
                    checker.reject(&field, format_args!("the phase `{name}` does not run here, so neither would this"))
                }
                Some(_) => references.push((field, name)),
                None => checker.reject(&field, "give this step the `name` of the phase that it replaces"),
            }
            checker.inside(Some(self.get_budget(name)), |checker| checker.steps("replace", std::slice::from_ref(step)));
        }
        for (field, name) in references.into_iter().filter(|(_, name)| !self.all_names.contains(name)) {
            checker.reject(&field, build_unknown_name_error("phase", name, self.all_names));
        }
        checker.require("from", self.from.is_none() || self.phases.is_none(), "give `from` or `phases`, not both");
        checker.require("skip", !selected_names.is_empty(), "no phase is left");
        checker.budget("within", self.within, None);
    }
}

#[cfg(test)]
mod tests {
    use crate::{model::secs, scenario::operations::RotateEtcdCa};

    #[test]
    fn prepare_runs_once_unless_it_is_skipped() {
        let resumed = RotateEtcdCa::new(secs(1)).from("trustNew");
        assert_eq!(resumed.get_phase_options().list_selected_names(false), ["prepare", "trustNew", "verify"]);
        assert_eq!(resumed.get_phase_options().list_selected_names(true), ["trustNew", "verify"]);
        let reordered = RotateEtcdCa::new(secs(1)).phases(["trustNew", "trustBoth"]).skip("prepare");
        assert_eq!(reordered.get_phase_options().list_selected_names(false), ["trustNew", "trustBoth"]);
    }
}
