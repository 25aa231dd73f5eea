//! Results that were saved, read again and put together.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Comparison, RunRecord, RunResult,
    ownership::{JSON_REPORT, is_same_directory},
};
use crate::{
    model::{Error, ErrorContext, Result, Shard},
    verdict::migrate_record,
};

pub(super) const FORMAT_VERSION: u32 = 1;
/// Counts the additions to the format that a reader must fill in for older files. Older readers ignore it.
pub(super) const FORMAT_REVISION: u32 = 1;

/// `report.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document<Run> {
    pub format_version: u32,
    #[serde(default)]
    pub format_revision: u32,
    /// Absent in results of the first release.
    #[serde(default)]
    pub unkind_version: Option<String>,
    #[serde(default)]
    pub shard: Option<Shard>,
    /// How many runs there are when the command has ended.
    #[serde(default)]
    pub planned: usize,
    /// What the merged results lack.
    #[serde(default)]
    pub missing: Vec<String>,
    /// Each `report` command computes it anew.
    #[serde(skip_deserializing)]
    pub baseline: Option<Comparison>,
    pub runs: Vec<Run>,
}

/// The runs of one or more `--out` directories.
#[derive(Default)]
pub struct Saved {
    /// Each run, with the directory of results that it is from.
    pub records: Vec<(RunRecord, PathBuf)>,
    /// What should be there and is not: shards, and runs of a command that was killed.
    pub missing: Vec<String>,
    /// The canonical paths of the files that were read.
    report_files: Vec<PathBuf>,
}

/// The properties that all shards of a suite share.
struct ShardOrigin {
    path: String,
    shard: Shard,
    unkind_version: Option<String>,
    /// The node images that its runs used, by Kubernetes version.
    images: BTreeMap<String, BTreeSet<String>>,
}

impl ShardOrigin {
    fn from_document(path: &Path, document: &Document<RunResult>) -> Option<Self> {
        let mut images = BTreeMap::<_, BTreeSet<_>>::new();
        for run in document.runs.iter().filter(|run| run.image.is_some()) {
            images.entry(run.kubernetes.clone()).or_default().extend(run.image.clone());
        }
        let (shard, unkind_version) = (document.shard.clone()?, document.unkind_version.clone());
        Some(Self { path: path.display().to_string(), shard, unkind_version, images })
    }

    /// Returns the name and value of each property. Images are listed for the versions that `other` used other ones for.
    fn list_properties(&self, other: &Self) -> [(&'static str, String); 6] {
        let join = |values: &BTreeSet<String>| Vec::from_iter(values.iter().cloned()).join(", ");
        let conflicting_images = self.images.iter().filter(|(version, images)| {
            other.images.get(*version).is_some_and(|other_images| other_images.is_disjoint(images))
        });
        [
            ("unkind version", self.unkind_version.clone().unwrap_or("none recorded".into())),
            ("Kubernetes version", join(&self.shard.kubernetes)),
            ("--node-image", self.shard.node_image.clone().unwrap_or("none".into())),
            ("node image", join(&conflicting_images.flat_map(|(_, images)| images.clone()).collect())),
            ("shard count", self.shard.total.to_string()),
            ("split digest", self.shard.split.clone()),
        ]
    }

    fn check_same_suite(&self, other: &Self) -> Result<()> {
        let mut properties = self.list_properties(other).into_iter().zip(other.list_properties(self));
        let Some(((name, value), (_, other_value))) = properties.find(|(left, right)| left != right) else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "these shards are not parts of one suite: the {name} is {value} in {}, and {other_value} in {}",
            self.path, other.path
        ))
        .with_hint("give every shard the same unkind, node image, scenarios, options and --durations"))
    }
}

/// Reads a `report.json` of the supported format version, with any fields that this version does not know.
pub(super) fn read_json_report(path: &Path) -> Result<serde_json::Value> {
    let text = fs::read_to_string(path)
        .or_invalid(format_args!("cannot read {}", path.display()))
        .map_err(|error| error.with_hint("name a directory that `--out` has written"))?;
    let value: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).or_invalid(path.display())?;
    if value["formatVersion"] != FORMAT_VERSION {
        let message = format!(
            "{} has formatVersion {}, and this unkind reads {FORMAT_VERSION}",
            path.display(),
            value["formatVersion"]
        );
        return Err(Error::invalid(message));
    }
    Ok(value)
}

/// A run whose history was not kept still has its result.
fn read_events(path: &Path) -> Result<Vec<crate::history::Event>> {
    let text = fs::read_to_string(path).unwrap_or_default();
    serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
        .into_iter()
        .collect::<Result<_, _>>()
        .or_invalid(path.display())
}

impl Saved {
    /// Reads these directories, or their `report.json` files.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut saved, mut shards, mut identities) = (Self::default(), Vec::new(), BTreeSet::new());
        for path in paths {
            let file = if path.is_file() { path.clone() } else { path.join(JSON_REPORT) };
            let document: Document<RunResult> =
                serde_path_to_error::deserialize(read_json_report(&file)?).or_invalid(file.display())?;
            let canonical_file = file.canonicalize().or_invalid(file.display())?;
            let directory = if path.is_file() { canonical_file.parent().unwrap_or(path) } else { path };
            saved.report_files.push(canonical_file.clone());
            saved.missing.extend_from_slice(&document.missing);
            let run_count = document.runs.len();
            if document.missing.is_empty() && run_count < document.planned {
                saved.missing.push(format!("{} has {run_count} of its {} runs", path.display(), document.planned));
            }
            if let Some(shard) = ShardOrigin::from_document(path, &document) {
                shards.iter().try_for_each(|previous: &ShardOrigin| previous.check_same_suite(&shard))?;
                shards.push(shard);
            }
            for result in document.runs {
                if !identities.insert(result.directory()) {
                    return Err(Error::invalid(format!(
                        "{}: the run {} is there twice",
                        file.display(),
                        result.format_title()
                    ))
                    .with_hint("to compare two suites, give one as --baseline"));
                }
                let events = read_events(&directory.join(result.directory()).join("events.jsonl"))?;
                let mut record = RunRecord { events, result, evidence: Vec::new() };
                if document.format_revision < FORMAT_REVISION {
                    migrate_record(&mut record);
                }
                saved.records.push((record, directory.into()));
            }
        }
        if let Some(total) = shards.first().map(|origin| origin.shard.total) {
            let absent = (1..=total).filter(|index| shards.iter().all(|origin| origin.shard.index != *index));
            saved.missing.extend(absent.map(|index| format!("shard {index}/{total} is missing")));
        }
        Ok(saved)
    }

    /// Returns whether the `report.json` of `directory` is among the files that were read.
    pub fn is_read_from(&self, directory: &Path) -> bool {
        let is_in_directory = |file: &Path| file.parent().is_some_and(|parent| is_same_directory(parent, directory));
        self.report_files.iter().any(|file| file.ends_with(JSON_REPORT) && is_in_directory(file))
    }

    /// Each run's result.
    pub fn results(&self) -> Vec<&RunResult> {
        self.records.iter().map(|(record, _)| &record.result).collect()
    }
}
