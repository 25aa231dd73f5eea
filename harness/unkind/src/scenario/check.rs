//! Finds all validation errors of a scenario before anything is created.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::{Path, PathBuf},
};

use super::{Action, Scenario, Source, Step, Variant, reserved, variables};
use crate::{
    cluster::{Component, Role, Topology},
    model::{Error, Pattern, Result, ScenarioDuration, build_unknown_name_error},
    scenario::context::{RUN_VARIABLES, list_node_variables},
};

pub(super) const MAX_REPORTED: usize = 50;
const VARIABLE: &str = "variable";

fn substitute_placeholders(pattern: &Pattern) -> Pattern {
    Pattern::from(variables::with_placeholders(&pattern.to_string()).as_str())
}

/// Collects what is wrong with one run of a scenario. Each method takes the name of the field that it is about.
pub struct Checker {
    topology: Option<Topology>,
    variant: Option<Variant>,
    source: Option<Source>,
    path: Vec<String>,
    problems: Vec<String>,
    defined: BTreeMap<&'static str, BTreeSet<String>>,
    /// The tightest budget around the current step.
    limit: Option<ScenarioDuration>,
    asserts: bool,
    has_system: bool,
    /// The files and directories that the steps are defined in or refer to.
    input_paths: BTreeSet<PathBuf>,
}

impl Checker {
    /// Reports a validation error. An empty field stands for the whole of what is being checked.
    pub fn reject(&mut self, field: &str, problem: impl Display) {
        let path = self.path.iter().map(String::as_str).chain(field.split('.').filter(|part| !part.is_empty()));
        let place = match &self.source {
            Some(source) => source.at(path).to_string(),
            None => path.collect::<Vec<_>>().join("."),
        };
        self.problems.push(format!("{place}: {problem}"));
    }

    /// Reports the error, if there is one.
    pub fn accept<T>(&mut self, field: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.reject(field, error)).ok()
    }

    /// Reports a validation error unless the condition holds.
    pub fn require(&mut self, field: &str, condition: bool, problem: impl Display) {
        if !condition {
            self.reject(field, problem);
        }
    }

    /// Requires that exactly one of these fields is given.
    pub fn one_of(&mut self, fields: &[(&str, bool)]) {
        let names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
        let given = fields.iter().filter(|(_, is_given)| *is_given).count();
        self.require("", given == 1, format_args!("give exactly one of `{}`", names.join("`, `")));
    }

    /// Notes that this step can fail the run.
    pub fn asserts(&mut self) {
        self.asserts = true;
    }

    /// Checks something that lies inside a field.
    pub fn at(&mut self, field: impl ToString, check: impl FnOnce(&mut Self)) {
        self.path.push(field.to_string());
        check(self);
        self.path.pop();
    }

    /// Requires that the cluster has these nodes, and returns their roles.
    pub fn nodes(&mut self, field: &str, names: &[String]) -> Vec<Role> {
        let Some(topology) = self.topology.as_ref().filter(|_| !names.iter().any(|name| name.contains("${"))) else {
            return Vec::new();
        };
        let roles = topology.select(names).map(|members| members.iter().map(|member| member.role).collect());
        self.accept(field, roles).unwrap_or_default()
    }

    /// Requires that this names one node.
    pub fn node(&mut self, field: &str, name: &str) {
        let count = self.nodes(field, &[name.into()]).len();
        self.require(field, count <= 1, format_args!("`{name}` is {count} nodes, and this needs one"));
    }

    /// Requires that these nodes run the component.
    pub fn component(&mut self, field: &str, names: &[String], component: Component) {
        let is_misplaced =
            self.nodes(field, names).iter().any(|role| component.is_static_pod() && *role != Role::ControlPlane);
        self.require(field, !is_misplaced, format_args!("{component} runs on control planes only"));
    }

    /// Requires a valid regex that does not match every text.
    pub fn pattern<'a>(&mut self, field: &str, pattern: impl Into<Option<&'a Pattern>>) {
        if let Some(pattern) = pattern.into() {
            self.accept(field, substitute_placeholders(pattern).require_selective(Pattern::SHORT_SAMPLES));
        }
    }

    /// Requires a valid regex that does not match every failure message. A message is never empty, so `.` is rejected.
    pub fn check_failure_pattern(&mut self, field: &str, pattern: &Pattern) {
        self.accept(field, substitute_placeholders(pattern).require_selective(&[]));
    }

    /// Requires a path that exists on the host, and returns it. One that holds a variable cannot be checked yet.
    pub fn file(&mut self, field: &str, path: &Path) -> Option<PathBuf> {
        if path.to_string_lossy().contains("${") {
            return None;
        }
        let path = self.source.as_ref().map_or(Path::new("."), Source::directory).join(path);
        self.require(field, path.exists(), format_args!("{} does not exist", path.display()));
        self.input_paths.insert(path.clone());
        path.exists().then_some(path)
    }

    /// Requires an absolute path, as those on nodes must be.
    pub fn node_path<'a>(&mut self, field: &str, path: impl Into<Option<&'a String>>) {
        if let Some(path) = path.into() {
            self.require(
                field,
                path.starts_with(['/', '$']),
                format_args!("`{path}` must be an absolute path on the node"),
            );
        }
    }

    /// Requires a length of time that is not zero, and that fits inside the budgets around it.
    pub fn budget(&mut self, field: &str, within: ScenarioDuration, give_up: Option<ScenarioDuration>) {
        self.asserts();
        self.require(field, !within.0.is_zero(), "this must be longer than zero");
        if let Some(limit) = self.limit.filter(|limit| within > *limit) {
            self.reject(field, format_args!("{within} cannot fit inside the enclosing budget of {limit}"));
        }
        if let Some(give_up) = give_up.filter(|give_up| *give_up < within) {
            self.reject("giveUp", format_args!("{give_up} is shorter than the budget of {within}"));
        }
    }

    /// Checks what runs inside a budget.
    pub fn inside(&mut self, within: Option<ScenarioDuration>, check: impl FnOnce(&mut Self)) {
        let outer = self.limit;
        self.limit = within.into_iter().chain(outer).min();
        check(self);
        self.limit = outer;
    }

    /// Notes that later steps can refer to this thing, such as a monitor.
    pub fn define(&mut self, what: &'static str, name: &str) -> bool {
        self.defined.entry(what).or_default().insert(name.into())
    }

    /// The things of this sort that can be referred to here.
    pub fn defined(&self, what: &'static str) -> Vec<String> {
        self.defined.get(what).into_iter().flatten().cloned().collect()
    }

    /// Notes that later steps can no longer refer to it.
    pub fn undefine(&mut self, what: &'static str, name: &str) {
        self.defined.entry(what).or_default().remove(name);
    }

    /// Requires that an earlier step defined this thing.
    pub fn refer(&mut self, field: &str, what: &'static str, name: &str) {
        let known = self.defined.entry(what).or_default();
        if !known.contains(name) {
            let error = build_unknown_name_error(what, name, known.iter());
            self.reject(field, error);
        }
    }

    /// Notes that this step sets a variable.
    pub fn variable<'a>(&mut self, field: &str, name: impl Into<Option<&'a String>>) {
        let Some(name) = name.into() else { return };
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.require(field, is_plain, format_args!("`{name}` cannot name a variable; use letters, digits and `_`"));
        let is_node_variable =
            self.topology.iter().flat_map(list_node_variables).any(|(variable, _)| variable == *name);
        if let Some(reason) = reserved::find_reservation(name).or(is_node_variable.then_some("unkind sets it")) {
            let error = Error::invalid(format!("the variable name `{name}` is reserved: {reason}"));
            self.reject(field, error.with_hint(format!("choose another name, such as `MY_{name}`")));
        }
        self.define(VARIABLE, name);
    }

    /// Checks the steps that this run has.
    pub fn steps(&mut self, field: &str, steps: &[Step]) {
        self.require(field, !steps.is_empty(), "there are no steps");
        for (index, step) in steps.iter().enumerate() {
            let outer = (self.source.clone(), self.path.clone());
            self.input_paths.extend(step.source.as_ref().map(|source| source.name().into()));
            match &step.source {
                Some(source) => (self.source, self.path) = (Some(source.clone()), Vec::new()),
                None => self.path.extend([field.into(), index.to_string()]),
            }
            self.require(
                "only",
                step.only.is_none() || self.variant.is_some(),
                "`only` needs a pair: add `reproduces`",
            );
            if step.belongs_to(self.variant) {
                self.step(step);
            }
            (self.source, self.path) = outer;
        }
    }

    fn step(&mut self, step: &Step) {
        if !step.action.is_container() {
            self.references(&step.action);
        }
        if let Some(fails) = &step.fails {
            // `.*` and `.` ask for any failure explicitly. Other regexes match any text unintentionally.
            if fails.to_string() != ".*" {
                self.accept("fails", fails.require_selective(&[""]));
            }
            self.asserts();
        }
        self.require(
            "abortAfter",
            step.abort_after.is_none_or(|limit| !limit.0.is_zero()),
            "this must be longer than zero",
        );
        step.action.check(self);
    }

    fn references(&mut self, plan: &impl serde::Serialize) {
        for (path, name) in variables::list_references(&mut serde_json::to_value(plan).unwrap_or_default()) {
            self.refer(&path.join("."), VARIABLE, &name);
        }
    }

    /// Whether the scenario starts with a system, whose releases are not defined by its steps.
    pub(crate) fn has_system(&self) -> bool {
        self.has_system
    }

    pub(crate) fn variant(&self) -> Option<Variant> {
        self.variant
    }
}

impl Scenario {
    /// Finds every validation error that needs no cluster. The error has a line for each, with its source location.
    pub fn check(&self) -> Result<()> {
        let mut problems = Vec::new();
        for variant in self.variants() {
            problems.extend(self.check_run(variant).problems);
        }
        let mut seen = BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.len() > MAX_REPORTED {
            let rest = problems.split_off(MAX_REPORTED);
            problems.push(format!("and {} more", rest.len()));
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::invalid(problems.join("\n"))) }
    }

    /// Returns the paths that this run's steps are defined in or refer to, except those with a variable.
    pub(crate) fn list_input_paths(&self, variant: Option<Variant>) -> BTreeSet<PathBuf> {
        self.check_run(variant).input_paths
    }

    fn check_run(&self, variant: Option<Variant>) -> Checker {
        let mut checker = Checker {
            topology: None,
            variant,
            source: self.source.clone(),
            path: if self.source.is_some() { Vec::new() } else { vec![self.name.clone()] },
            problems: Vec::new(),
            defined: BTreeMap::new(),
            limit: None,
            asserts: false,
            input_paths: BTreeSet::new(),
            has_system: self.system.is_some() || self.has_preinstalled_system,
        };
        checker.topology = checker.accept("cluster", self.topology());
        let variables = checker.topology.iter().flat_map(list_node_variables).map(|(name, _)| name);
        let port_variables =
            checker.topology.iter().flat_map(Topology::list_port_mappings).flat_map(|mapping| mapping.variable_names);
        let variables = variables.chain(port_variables);
        checker.defined.insert(VARIABLE, variables.chain(RUN_VARIABLES.map(String::from)).collect());

        let is_plain = self.name.starts_with(char::is_alphanumeric)
            && self.name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        checker.require(
            "name",
            is_plain && self.name.len() <= 100,
            "a name has up to 100 letters, digits, `.`, `_` and `-`",
        );
        self.system.iter().for_each(|path| drop(checker.file("system", path)));
        if let Some(rules) = &self.ready {
            checker.at("ready", |checker| rules.check(checker));
        }
        for (index, service) in self.services.iter().flatten().enumerate() {
            checker.at("services", |checker| checker.at(index, |checker| service.check(checker)));
        }
        checker.asserts = false;
        checker.steps("steps", self.list_all_steps());
        checker.at("ready", |checker| checker.references(&self.ready));
        if !checker.asserts && !self.list_all_steps().is_empty() {
            let name = self.run_name(variant);
            checker.reject(
                "steps",
                format_args!("{name} asserts nothing\nhint: add `ready`, `eventually`, `consistently` or a monitor"),
            );
        }
        if let Some(reproduces) = &self.reproduces {
            checker.accept("reproduces.symptom", reproduces.symptom.require_selective(&[]));
            checker.accept("reproduces.failsAt", check_fails_at(self.list_all_steps(), &reproduces.fails_at));
        }
        checker
    }
}

fn check_fails_at(steps: &[Step], name: &str) -> Result<()> {
    /// Each step's title, with the key on it or around it that keeps it from being the one.
    fn collect<'a>(steps: &'a [Step], outer: Option<&'a str>, into: &mut Vec<(&'a str, Option<&'a str>)>) {
        for step in steps {
            let obstacle = outer.or(step.only.map(|_| "only")).or(step.fails.as_ref().map(|_| "fails"));
            into.push((step.title(), obstacle));
            collect(step.action.children(), obstacle, into);
        }
    }
    let mut all = Vec::new();
    collect(steps, None, &mut all);
    match all.iter().filter(|(title, _)| *title == name).collect::<Vec<_>>()[..] {
        [] => Err(build_unknown_name_error("step", name, all.iter().map(|(title, _)| title))),
        [(_, None)] => Ok(()),
        [(_, Some(key))] => {
            Err(Error::invalid(format!("the step `{name}` is the check of both runs, so it cannot have `{key}`")))
        }
        _ => {
            Err(Error::invalid(format!("several steps are called `{name}`")).with_hint("give one a `name` of its own"))
        }
    }
}
