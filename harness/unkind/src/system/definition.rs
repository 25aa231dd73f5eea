//! The fields of a System file, and its loader.

use std::{collections::BTreeMap, path::Path};

use super::{Disruption, Parts};
use crate::{
    host::yaml,
    image::Version,
    model::{Error, Result, ScenarioDuration, fields},
    scenario::{
        Loader, Source, Step, build_file_schema,
        conditions::ReadyRules,
        fixtures::Service,
        monitors::Monitor,
        steps::{Mode, Pods},
    },
};

fields! {
    /// The clusters to qualify on. Each disruption runs on every one that allows it.
    Matrix {} optional {
        /// Profiles, or kind configs' paths. By default, the smallest profile that each disruption needs.
        clusters: Vec<String>,
        /// By default, the run's version, or the one that a disruption needs.
        kubernetes: Vec<Version>,
    }
}

fields! {
    /// Selects pods just before a disruption.
    Target {
        /// A label selector.
        selector: String,
    } optional {
        /// Their namespace. By default, all.
        namespace: String,
    }
}

fields! {
    /// The user's software, and what it means for it to work.
    System {} optional {
        /// What it is called.
        name: String,
        /// The release to qualify, or a list of parts of which each is ready before the next.
        install: Parts,
        /// The previous release of one or more parts. It adds `release-upgrade` and `release-rollback`.
        from: Parts,
        /// Images to load in advance that its manifests do not name. Others are loaded when a pod lacks them.
        images: Vec<String>,
        /// Containers to start beside the cluster.
        services: Vec<Service>,
        /// What "ready" means for it, in addition to the default clauses.
        ready: ReadyRules,
        /// Steps that show it working, before each fault and again after it. `ROUND` is `before` or `after`.
        probe: Vec<Step>,
        /// What runs beside each disruption.
        monitors: Vec<Monitor>,
        /// The budget for recovery, by disruption. `default` applies to the others, and `install` to the first wait.
        budgets: BTreeMap<String, ScenarioDuration>,
        /// The `longestOutage` of its `service` and `clientWrites` monitors, by disruption, with `default`.
        outage_budgets: BTreeMap<String, ScenarioDuration>,
        /// The pods whose node a node disruption targets.
        target: Target,
        /// Selects its current leader, by `leaseHolder` or by `selector`. It adds `leader-failover` and `leader-pause`.
        leader: Pods,
        /// The clusters to qualify on.
        matrix: Matrix,
        /// The disruptions to run. By default, all. `--only` overrides it.
        only: Vec<String>,
        /// Its own disruptions. One with a standard name replaces the standard one.
        disruptions: Vec<Disruption>,
        /// Commands that replace procedures, by disruption. Each runs as `run` does.
        runbooks: BTreeMap<String, String>,
        /// How the standard disruptions restart components. By default, `graceful`.
        restart: Mode,
        /// Installs once, and clones each disruption's cluster from a snapshot taken after that.
        snapshot: bool,
        /// Lets a run pass although a NetworkPolicy selected a pod on a cluster that does not enforce it.
        accept_unenforced_network_policies: bool,
    } hidden {
        source: Option<Source>,
    }
}

impl System {
    /// Reads a System file. Its paths are relative to its directory.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let source = Source::open(path.as_ref())?;
        let (mut system, mut loader): (Self, _) = (source.parse("System")?, Loader::default());
        loader.resolve_steps(system.probe.as_deref_mut().unwrap_or_default(), &source.at(["probe"]))?;
        for (index, disruption) in system.disruptions.iter_mut().flatten().enumerate() {
            disruption.resolve_steps(&mut loader, &source.at(["disruptions"]).at([index]))?;
        }
        Ok(Self { source: Some(source), ..system })
    }

    /// Whether the file at `path` has `kind: System`.
    pub fn is_system_file(path: &Path) -> bool {
        let document = yaml::read(path).and_then(|text| yaml::document(&text, ""));
        document.is_ok_and(|document| document["kind"] == "System")
    }

    /// The JSON Schema of System files.
    pub fn build_schema() -> serde_json::Value {
        build_file_schema::<Self>("System", &[])
    }

    /// Returns `name`, or else the chart or the file name of the last part. A command may contain a secret, so its
    /// part's name is used.
    pub(crate) fn get_name(&self) -> String {
        let last_part = self.install.as_ref().and_then(|parts| parts.list_named("").pop()).map(|part| part.install);
        let source = last_part.map(|part| match part.command {
            Some(_) => part.get_release_name().into(),
            None => part.chart.unwrap_or(part.path.file_name().unwrap_or(".".as_ref()).display().to_string()),
        });
        self.name.clone().or(source).unwrap_or_default()
    }

    /// The base of its relative paths.
    pub fn get_directory(&self) -> &Path {
        self.source.as_ref().map_or(Path::new("."), Source::directory)
    }

    /// Prefixes `error` with the source location of the field at `path`.
    pub(crate) fn add_error_context(&self, path: &[&str], error: Error) -> Error {
        match &self.source {
            Some(source) => error.add_context(source.at(path)),
            None => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::steps::Install;

    #[test]
    fn default_name_omits_the_text_of_a_command() {
        assert_eq!(System::new().install(Install::from_command("make deploy TOKEN=secret")).get_name(), "system");
        assert_eq!(System::new().install(Install::new("charts/shop")).get_name(), "shop");
    }
}
