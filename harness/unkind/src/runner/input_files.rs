//! Lists the files that a run reads, so that `unkind run --watch` can detect a change.

use std::{collections::BTreeSet, path::PathBuf};

use super::PlannedRun;
use crate::scenario::Scenario;

impl PlannedRun {
    /// Returns the scenario's files, the paths in its steps and its kind config, and those of its system's parts.
    pub fn list_input_paths(&self) -> BTreeSet<PathBuf> {
        let mut paths = self.scenario.list_input_paths(self.variant);
        // The name of a profile becomes a path that does not exist.
        paths.extend(self.scenario.cluster.iter().map(|cluster| self.scenario.directory().join(cluster)));
        if let Ok(Some(system)) = self.load_system() {
            let steps = system.build_part_steps(&system.list_parts().unwrap_or_default(), "default");
            paths.extend(Scenario::new("parts").steps(steps).list_input_paths(None));
        }
        paths
    }
}
