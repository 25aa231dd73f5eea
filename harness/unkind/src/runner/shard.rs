//! Assigns runs to shards, so that the shards have similar durations.

use super::PlannedRun;
use crate::{
    model::{Shard, digest},
    provision::Settings,
    verdict::RunResult,
};

/// The estimate for a run that has no recorded duration.
const DEFAULT_SECONDS_PER_NODE: f64 = 60.0;

/// Returns the 0-based shard index of each duration. The longest are assigned first, each to the least loaded shard.
fn assign_shards(durations: &[f64], shard_count: usize) -> Vec<usize> {
    let mut run_indices: Vec<usize> = (0..durations.len()).collect();
    run_indices.sort_by(|&a, &b| durations[b].total_cmp(&durations[a]));
    let (mut loads, mut shard_indices) = (vec![0.0_f64; shard_count], vec![0; durations.len()]);
    for run_index in run_indices {
        let shard_index = (0..shard_count).min_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or_default();
        shard_indices[run_index] = shard_index;
        loads[shard_index] += durations[run_index].max(1.0);
    }
    shard_indices
}

fn estimate_seconds(run: &PlannedRun, previous_results: &[&RunResult]) -> f64 {
    let (name, cluster) = (run.name(), run.scenario.cluster_name());
    let results = previous_results.iter().filter(|result| result.name == name && result.cluster == cluster);
    results.filter_map(|result| result.compute_execution_seconds()).reduce(f64::max).unwrap_or_else(|| {
        DEFAULT_SECONDS_PER_NODE * run.scenario.topology().map_or(1, |topology| topology.members.len()) as f64
    })
}

impl Shard {
    /// Returns this shard's part of `runs`, and sets the fields that identify the suite.
    pub fn select_runs(
        &mut self,
        runs: Vec<PlannedRun>,
        previous_results: &[&RunResult],
        settings: &Settings,
    ) -> Vec<PlannedRun> {
        self.kubernetes = runs.iter().map(|run| run.resolve_version(settings)).collect();
        self.node_image.clone_from(&settings.node_image);
        let durations: Vec<f64> = runs.iter().map(|run| estimate_seconds(run, previous_results)).collect();
        let shard_indices = assign_shards(&durations, self.total);
        let entries = runs.iter().zip(&shard_indices).map(|(run, shard_index)| {
            let (cluster, version) = (run.scenario.cluster_name(), run.resolve_version(settings));
            format!("{} {cluster} {version} {} {shard_index}", run.name(), run.repeat)
        });
        self.split = digest(entries)[..12].into();
        runs.into_iter().zip(shard_indices).filter(|(_, index)| index + 1 == self.index).map(|(run, _)| run).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_run_gets_its_own_shard() {
        assert_eq!(super::assign_shards(&[10.0, 10.0, 30.0, 10.0], 2), [1, 1, 0, 1]);
    }
}
