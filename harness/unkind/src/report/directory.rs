//! The `--out` directory. It is rewritten as runs end, so a command that is killed leaves a valid partial report.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use serde_json::json;

use super::{
    Comparison, RunRecord, RunReporter, RunResult, Saved, Summary, html, junit,
    ownership::{self, JSON_REPORT, REPORT_FILES, write_report_file},
    saved::{Document, FORMAT_REVISION, FORMAT_VERSION, read_json_report},
};
use crate::{
    history::{Event, EventKind},
    host::directories::build_write_error,
    model::{Error, Result, Shard},
};

/// Rewriting the reports of a long suite takes no more than this share of its time.
const WRITING_SHARE: u32 = 50;

/// Writes `report.json`, `junit.xml`, `index.html`, `summary.md` and a directory for each run.
#[derive(Clone)]
pub struct ResultsDirectory(Arc<State>);

struct State {
    path: PathBuf,
    /// Where the previous results of `path` were moved to.
    archive: Option<PathBuf>,
    planned: usize,
    shard: Option<Shard>,
    progress: Mutex<Progress>,
    _lock: fs::File,
}

struct Progress {
    records: BTreeMap<usize, RunRecord>,
    next_writing: Instant,
    write_error: Option<Error>,
    /// What the results that were merged into this directory lack.
    missing: Vec<String>,
}

/// Takes the lock that admits one writer to `directory`, until the returned file is dropped.
fn lock_directory(directory: &Path) -> Result<fs::File> {
    let lock = fs::create_dir_all(directory).and_then(|()| fs::File::open(directory));
    let lock = lock.map_err(|error| build_write_error(directory, error))?;
    if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        return Err(Error::invalid(format!("another unkind is writing to {}", directory.display()))
            .with_hint("give each its own --out"));
    }
    Ok(lock)
}

fn write_json_report(directory: &Path, document: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(document).expect("results are JSON");
    write_report_file(&directory.join(JSON_REPORT), &(text + "\n"))
}

impl ResultsDirectory {
    /// Returns an error if writing results to `path` would move or overwrite a file that unkind did not write.
    pub fn check_ownership(path: &Path) -> Result<()> {
        ownership::list_previous_results(path).map(drop)
    }

    /// Opens the directory `path` for `planned` runs. Previous results move to `earlier/N`, whose path is returned.
    pub fn create(path: &Path, planned: usize, shard: Option<Shard>) -> Result<(Self, Option<PathBuf>)> {
        if !path.is_dir() {
            Self::check_ownership(path)?;
        }
        let lock = lock_directory(path)?;
        let previous_results = ownership::list_previous_results(path)?;
        let archive = (!previous_results.is_empty()).then(|| ownership::archive_results(path, &previous_results));
        let archive = archive.transpose().map_err(|error| build_write_error(path, error))?;
        let progress = Mutex::new(Progress {
            records: BTreeMap::new(),
            next_writing: Instant::now(),
            write_error: None,
            missing: Vec::new(),
        });
        let results = Self(Arc::new(State {
            path: path.into(),
            archive: archive.clone(),
            planned,
            shard,
            progress,
            _lock: lock,
        }));
        results.finish(None).map(|()| (results, archive))
    }

    /// Writes the reports for the last time, and returns the first error that there was in writing.
    pub fn finish(&self, comparison: Option<&Comparison>) -> Result<()> {
        let progress = self.0.progress.lock();
        let written = self.write_reports(&progress, comparison);
        progress.write_error.clone().map_or(written, Err)
    }

    fn save(&self, record: &RunRecord) -> Result<()> {
        let run_directory = self.0.path.join(record.result.directory());
        let lines: String = record.events.iter().map(|event| format!("{}\n", json!(event))).collect();
        let evidence: BTreeMap<_, _> =
            record.evidence.iter().map(|(path, text)| (run_directory.join("evidence").join(path), text)).collect();
        for (path, text) in [(run_directory.join("events.jsonl"), &lines)].into_iter().chain(evidence) {
            let written = fs::create_dir_all(path.parent().unwrap_or(&run_directory))
                .and_then(|()| fs::File::create_new(&path))
                .and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| build_write_error(&path, error))?;
        }
        Ok(())
    }

    fn write_reports(&self, progress: &Progress, comparison: Option<&Comparison>) -> Result<()> {
        let records = &Vec::from_iter(progress.records.values());
        let State { path, planned, shard, .. } = self.0.as_ref();
        let runs = records.iter().map(|record| &record.result).collect();
        let document = Document {
            format_version: FORMAT_VERSION,
            format_revision: FORMAT_REVISION,
            unkind_version: Some(env!("CARGO_PKG_VERSION").into()),
            shard: shard.clone(),
            planned: *planned,
            missing: progress.missing.clone(),
            baseline: comparison.cloned(),
            runs,
        };
        write_json_report(path, &document)?;
        let mut missing = progress.missing.clone();
        missing.extend(
            (missing.is_empty() && records.len() < *planned)
                .then(|| format!("only {} of {planned} runs have ended", records.len())),
        );
        render_reports(path, records, &missing, comparison)
    }
}

/// Writes the reports that follow from `report.json` and the runs' histories.
fn render_reports(
    output_directory: &Path,
    records: &[&RunRecord],
    missing: &[String],
    comparison: Option<&Comparison>,
) -> Result<()> {
    let results: Vec<&RunResult> = records.iter().map(|record| &record.result).collect();
    let summary = Summary::new(&results, comparison).add_gaps(missing);
    write_report_file(&output_directory.join("junit.xml"), &junit::render(&summary))?;
    write_report_file(&output_directory.join("summary.md"), &summary.markdown())?;
    write_report_file(&output_directory.join("index.html"), &html::render(records, &summary))
}

impl Saved {
    /// Renders the reports again in `directory`, which the runs were read from. The runs' own files are not touched.
    pub fn render_into(&self, directory: &Path, comparison: Option<&Comparison>) -> Result<()> {
        let _lock = lock_directory(directory)?;
        let mut document = read_json_report(&directory.join(JSON_REPORT))?;
        let is_json_stale = document["baseline"] != json!(comparison);
        for name in REPORT_FILES.into_iter().filter(|name| is_json_stale || *name != JSON_REPORT) {
            ownership::check_report_file(&directory.join(name))?;
        }
        if is_json_stale {
            document["baseline"] = json!(comparison);
            write_json_report(directory, &document)?;
        }
        render_reports(
            directory,
            &Vec::from_iter(self.records.iter().map(|(record, _)| record)),
            &self.missing,
            comparison,
        )
    }

    /// Copies the runs, with their evidence, to another directory.
    pub fn copy_to(&self, output_directory: &ResultsDirectory, comparison: Option<&Comparison>) -> Result<()> {
        for (index, (record, origin)) in self.records.iter().enumerate() {
            let listed = record.events.iter().flat_map(|event| match &event.kind {
                EventKind::Evidence { files, .. } => files.as_slice(),
                _ => &[],
            });
            let is_inside = |path: &&String| {
                Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)))
            };
            let archive = output_directory
                .0
                .archive
                .as_ref()
                .filter(|_| ownership::is_same_directory(origin, &output_directory.0.path));
            let origin = archive.unwrap_or(origin).join(record.result.directory()).join("evidence");
            let evidence = listed
                .filter(is_inside)
                .filter_map(|path| Some((path.clone(), fs::read_to_string(origin.join(path)).ok()?)));
            output_directory.save(&RunRecord { evidence: evidence.collect(), ..record.clone() })?;
            output_directory.0.progress.lock().records.insert(index, record.clone());
        }
        output_directory.0.progress.lock().missing.clone_from(&self.missing);
        output_directory.finish(comparison)
    }
}

impl RunResult {
    /// Its own directory, inside the results.
    pub fn directory(&self) -> String {
        let identity = format!("{}_{}_{}_{}", self.name, self.cluster, self.kubernetes, self.repeat);
        let readable: String = identity
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' })
            .take(120)
            .collect();
        format!("runs/{readable}_{}", &crate::model::digest([identity])[..6])
    }
}

impl RunReporter for ResultsDirectory {
    fn event(&self, _: usize, _: &Event) {}

    fn finished(&self, run: usize, record: &RunRecord) {
        let (mut outcome, mut progress) = (self.save(record), self.0.progress.lock());
        progress.records.insert(
            run,
            RunRecord { events: record.events.clone(), result: record.result.clone(), evidence: Vec::new() },
        );
        let start_time = Instant::now();
        if start_time >= progress.next_writing || progress.records.len() < 100 {
            outcome = outcome.and(self.write_reports(&progress, None));
            progress.next_writing = start_time + start_time.elapsed() * WRITING_SHARE;
        }
        progress.write_error = progress.write_error.take().or(outcome.err());
    }
}
