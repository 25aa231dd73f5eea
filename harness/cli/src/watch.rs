//! `unkind run --watch`.
//!
//! It polls metadata, which also works for editors that save by renaming, and on mounts that deliver no file events.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use unkind::{ClusterSource, Error, PlannedRun, PreparedCluster, Result, Suite};
use walkdir::{DirEntry, WalkDir};

use crate::{Exit, arguments, print_stderr, run};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The modification time and the size of each file.
type FileVersions = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

fn read_file_versions(paths: &BTreeSet<PathBuf>) -> FileVersions {
    // Editors and git write hidden files without a save.
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries =
        paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_visible));
    let read_version = |entry: DirEntry| {
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some((entry.into_path(), (metadata.modified().ok(), metadata.len())))
    };
    entries.flatten().filter_map(read_version).collect()
}

/// Returns once the files differ from `initial` and are the same in two consecutive polls, so that a save is complete.
async fn wait_for_change(paths: &BTreeSet<PathBuf>, initial: &FileVersions) {
    let mut previous = initial.clone();
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let current = read_file_versions(paths);
        if current != *initial && current == previous {
            return;
        }
        previous = current;
    }
}

/// Runs until it is interrupted. Only a validation error at the start ends it earlier.
pub async fn run_on_each_change(mut suite: Suite, arguments: &arguments::Run) -> Result<Exit> {
    if suite.settings.keep {
        return Err(Error::invalid("--watch would keep a cluster for each save").with_hint("unset UNKIND_KEEP"));
    }
    // A path stays watched, as a file that fails to load no longer names its inputs.
    let mut paths: BTreeSet<PathBuf> = arguments.scenarios.iter().map(PathBuf::from).collect();
    let mut versions_before_load = read_file_versions(&paths);
    let mut runs = Ok(run::select_runs(arguments)?);
    let prepared_cluster = PreparedCluster::default();
    if arguments.attach.is_none() {
        suite.cluster_source = ClusterSource::Prepared(prepared_cluster.clone());
    }
    while !suite.interruption.is_cancelled() {
        paths.extend(runs.iter().flatten().flat_map(PlannedRun::list_input_paths));
        let mut versions = read_file_versions(&paths);
        // A save during the load must count as a change.
        versions.append(&mut versions_before_load);
        let current_suite = Suite { interruption: suite.interruption.child_token(), ..suite.clone() };
        let execution = async {
            if let Err(error) = async { run::run_suite(&current_suite, runs?, &arguments.suite).await }.await {
                print_stderr(format!("error: {error}"));
            }
            if !current_suite.interruption.is_cancelled() {
                print_stderr(format!("watching {} files; press Ctrl-C to exit", versions.len()));
            }
        };
        let cancellation = async {
            suite.interruption.run_until_cancelled(wait_for_change(&paths, &versions)).await;
            current_suite.interruption.cancel();
        };
        tokio::join!(execution, cancellation);
        versions_before_load = read_file_versions(&paths);
        runs = run::select_runs(arguments);
    }
    prepared_cluster.remove_cluster().await;
    Ok(Exit::Interrupted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_file_changes_the_versions_and_hidden_file_does_not() {
        let directory = tempfile::tempdir().unwrap();
        let paths = BTreeSet::from([directory.path().into()]);
        let initial = read_file_versions(&paths);
        std::fs::write(directory.path().join(".a.yaml.swp"), "text").unwrap();
        assert_eq!(read_file_versions(&paths), initial);
        std::fs::rename(directory.path().join(".a.yaml.swp"), directory.path().join("a.yaml")).unwrap();
        assert_ne!(read_file_versions(&paths), initial);
    }
}
