//! A scenario, and the runs that it stands for.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{IntoStep, Source, Step};
use crate::{
    cluster::{Egress, Topology},
    host::yaml,
    image::Version,
    model::{Pattern, Result, fields},
    scenario::{conditions::ReadyRules, fixtures::Service},
};

/// One of the two runs of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Variant {
    /// It follows the faulty procedure, and must show the bug.
    Faulty,
    /// It follows the fixed one, and must pass.
    Fixed,
}

fields! {
    /// The bug that a pair reproduces.
    Reproduces {
        /// The name of the step at which the faulty run must fail.
        fails_at: String,
        /// What that step's failure message must match.
        symptom: Pattern,
    } optional {
        /// A link to the report.
        report: String,
        /// What the fixed run does differently.
        fix: String,
    }
}

fields! {
    /// What to do to a cluster, and what must hold.
    Scenario {
        /// Letters, digits, `.`, `_` and `-`.
        name: String,
    } optional {
        /// What it is about.
        description: String,
        /// What `--tag` finds it by.
        tags: Vec<String>,
        /// A profile or a kind config's path. By default, `single`.
        cluster: String,
        /// The Kubernetes version that it needs. By default, the run's.
        kubernetes: Version,
        /// `allow` lets nodes and pods reach more than each other.
        egress: Egress,
        /// Adds the node `spare`, which runs but has not joined.
        spare: bool,
        /// A System file. The scenario starts on a cluster that has that system installed and ready.
        system: PathBuf,
        /// Containers to start beside the cluster, before the first step.
        services: Vec<Service>,
        /// Makes this a pair of runs, `NAME/faulty` and `NAME/fixed`.
        reproduces: Reproduces,
        /// What every `ready` of this scenario goes by.
        ready: ReadyRules,
        /// Lets a run pass although a NetworkPolicy selected a pod on a cluster that does not enforce it. Reports show
        /// this as a shortcut.
        accept_unenforced_network_policies: bool,
        /// The steps, in order.
        steps: Vec<Step>,
    } hidden {
        source: Option<Source>,
        qualifying: Option<crate::history::Qualifying>,
        system_name: Option<String>,
        has_preinstalled_system: bool,
    }
}

impl Scenario {
    /// Adds a step.
    pub fn step(mut self, step: impl IntoStep) -> Self {
        self.steps.get_or_insert_default().push(step.into_step());
        self
    }

    /// The file that it was read from.
    pub fn file(&self) -> Option<&str> {
        self.source.as_ref().map(Source::name)
    }

    /// Adds a tag.
    pub fn tag(mut self, tag: &str) -> Self {
        self.tags.get_or_insert_default().push(tag.into());
        self
    }

    /// Its runs: one for a plain scenario, two for a pair, and the faulty one alone for a bug that has no fix yet.
    pub fn variants(&self) -> Vec<Option<Variant>> {
        fn has_only(steps: &[Step]) -> bool {
            steps.iter().any(|step| step.only.is_some() || has_only(step.action.children()))
        }
        match self.reproduces {
            None => vec![None],
            Some(_) if has_only(self.list_all_steps()) => vec![Some(Variant::Faulty), Some(Variant::Fixed)],
            Some(_) => vec![Some(Variant::Faulty)],
        }
    }

    /// The name of one of its runs.
    pub fn run_name(&self, variant: Option<Variant>) -> String {
        match variant {
            None => self.name.clone(),
            Some(Variant::Faulty) => format!("{}/faulty", self.name),
            Some(Variant::Fixed) => format!("{}/fixed", self.name),
        }
    }

    /// Serializes the plan as a scenario file. Paths are written as given, and a custom step as its name only.
    pub fn to_yaml(&self) -> String {
        let document = super::lint::quote_modes(serde_json::json!(self));
        format!("apiVersion: unkind/v1\nkind: Scenario\n{}", yaml::write(&document))
    }

    /// Returns the text that the scenario was loaded from, with its comments and without later changes.
    pub fn get_source_text(&self) -> Option<&str> {
        self.source.as_ref().map(Source::text)
    }

    /// The JSON Schema of scenario files.
    pub fn schema() -> serde_json::Value {
        build_file_schema::<Self>("Scenario", &["name", "steps"])
    }

    /// The JSON Schema of Steps files.
    pub fn build_steps_schema() -> serde_json::Value {
        build_file_schema::<super::load::Sequence>("Steps", &["steps"])
    }

    pub(crate) fn list_all_steps(&self) -> &[Step] {
        self.steps.as_deref().unwrap_or_default()
    }

    pub(crate) fn cluster_name(&self) -> &str {
        self.cluster.as_deref().unwrap_or("single")
    }

    pub(crate) fn directory(&self) -> &Path {
        self.source.as_ref().map_or(Path::new("."), Source::directory)
    }

    pub(crate) fn topology(&self) -> Result<Topology> {
        Ok(Topology::named(self.cluster_name(), self.directory())?.with_spare(self.spare == Some(true)))
    }
}

/// Returns the JSON Schema of files of this `kind`, whose other fields are those of `T`.
pub(crate) fn build_file_schema<T: JsonSchema>(kind: &str, required_fields: &[&str]) -> serde_json::Value {
    let generator = schemars::generate::SchemaSettings::draft2020_12().into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    schema["title"] = kind.into();
    schema["properties"]["apiVersion"] = serde_json::json!({"const": "unkind/v1"});
    schema["$defs"]["WriteFile"]["properties"]["mode"]["type"] = serde_json::json!(["integer", "string"]);
    schema["properties"]["kind"] = serde_json::json!({"const": kind});
    schema["required"] = [&["apiVersion", "kind"], required_fields].concat().into();
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::secs,
        scenario::steps::{Ready, WriteFile},
    };

    #[test]
    fn yaml_round_trip_includes_steps_added_after_loading() {
        let text = "# comment\napiVersion: unkind/v1\nkind: Scenario\nname: a\nsteps:\n  - kill: {component: etcd}\n";
        let scenario = Scenario::from_yaml("a.yaml", text).unwrap().step(Ready::within(secs(9)).named("added"));
        let loaded = Scenario::from_yaml("b.yaml", &scenario.to_yaml()).unwrap();
        assert_eq!(serde_json::json!(loaded), serde_json::json!(scenario));
        assert_eq!(loaded.list_all_steps()[1].title(), "added");
        assert_eq!(scenario.get_source_text(), Some(text));
    }

    #[test]
    fn file_mode_survives_a_yaml_round_trip() {
        let write_file = WriteFile::new("all", "/root/key").content("text").mode(0o600);
        let text = Scenario::new("mode").step(write_file).step(Ready::within(secs(9))).to_yaml();
        let loaded = Scenario::from_yaml("mode.yaml", &text).unwrap();
        assert_eq!(serde_json::json!(loaded)["steps"][0]["writeFile"]["mode"], 0o600, "{text}");
    }
}
