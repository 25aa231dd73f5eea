//! Rejects runs whose results could not be told apart.

use std::collections::BTreeMap;

use super::PlannedRun;
use crate::{
    model::{Error, Result},
    provision::Settings,
    verdict::RunResult,
};

/// Returns an error for the first two of `runs` for which `compute_key` gives the same key.
pub(super) fn check_unique_keys(runs: &[PlannedRun], compute_key: impl Fn(&PlannedRun) -> String) -> Result<()> {
    let mut runs_by_key = BTreeMap::new();
    for run in runs {
        if let Some(previous) = runs_by_key.insert(compute_key(run), run) {
            let files = previous.scenario.file().zip(run.scenario.file());
            let files = files.map(|(first, second)| format!(", in {first} and {second}")).unwrap_or_default();
            return Err(Error::invalid(format!("duplicate run name `{}`{files}", run.name()))
                .with_hint("give each scenario a unique `name`, and select each once"));
        }
    }
    Ok(())
}

impl PlannedRun {
    /// Returns the Kubernetes version that this run requests under `settings`.
    pub(super) fn resolve_version(&self, settings: &Settings) -> String {
        self.scenario.kubernetes.clone().or(settings.kubernetes.clone()).unwrap_or_default().to_string()
    }

    /// Returns an error if two of `runs` would share a result directory under `settings`.
    pub fn check_unique(runs: &[Self], settings: &Settings) -> Result<()> {
        check_unique_keys(runs, |run| {
            // With a node image, every run reports the version of that image.
            let kubernetes = if settings.node_image.is_some() { String::new() } else { run.resolve_version(settings) };
            let cluster = run.scenario.cluster_name().into();
            RunResult { name: run.name(), cluster, kubernetes, repeat: run.repeat, ..Default::default() }.directory()
        })
    }
}
