//! Distinguishes the files that unkind wrote in an output directory from the user's.
//!
//! Files are recognized by content, so results of every release qualify, also after a copy or a download.

use std::{
    collections::BTreeSet,
    fs,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde::{Deserialize, de::IgnoredAny};
use walkdir::WalkDir;

use crate::{
    host::directories::write_atomically,
    model::{Error, ErrorContext, Result},
};

pub(super) const JSON_REPORT: &str = "report.json";
pub(super) const REPORT_FILES: [&str; 4] = [JSON_REPORT, "junit.xml", "index.html", "summary.md"];
const RUNS_DIRECTORY: &str = "runs";
const ARCHIVE_DIRECTORY: &str = "earlier";
const SIGNATURE_BYTES: u64 = 1024;

/// The top-level keys that every `report.json` has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only the presence and the types of the keys matter")]
struct JsonSignature {
    format_version: u32,
    planned: usize,
    runs: Vec<IgnoredAny>,
}

/// The part of an event that lists evidence files.
#[derive(Deserialize)]
struct EvidenceList {
    files: Vec<PathBuf>,
}

fn build_foreign_file_error(path: &Path) -> Error {
    Error::invalid(format!("unkind did not write {}, and will not move or overwrite it", path.display()))
        .with_hint("choose another directory with --out, or move that path away")
}

fn has_report_signature(path: &Path) -> std::io::Result<bool> {
    static RENDERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(## unkind: |<\?xml [^>]*>\s*<testsuites name="unkind" |<!DOCTYPE html>.*<title>unkind: )"#)
            .unwrap()
    });
    if path.ends_with(JSON_REPORT) {
        let text = fs::read(path)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        return Ok(serde_json::from_slice::<JsonSignature>(text).is_ok());
    }
    let mut prefix = Vec::new();
    fs::File::open(path)?.take(SIGNATURE_BYTES).read_to_end(&mut prefix)?;
    Ok(RENDERED.is_match(&String::from_utf8_lossy(&prefix)))
}

/// Returns whether the report file `path` exists. It is an error if unkind did not write it.
pub(super) fn check_report_file(path: &Path) -> Result<bool> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(false) };
    if metadata.is_file() && has_report_signature(path).or_invalid(format_args!("cannot read {}", path.display()))? {
        Ok(true)
    } else {
        Err(build_foreign_file_error(path))
    }
}

/// Replaces the report file `path` atomically. The check covers a file that a scenario's command has put there.
pub(super) fn write_report_file(path: &Path, content: &str) -> Result<()> {
    check_report_file(path)?;
    write_atomically(path, content, 0o644)
}

/// Returns the paths that unkind wrote for a run: the directory, its event log and the evidence that the log lists.
fn list_run_paths(run_directory: &Path) -> BTreeSet<PathBuf> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^.{120}_[0-9a-f]{6}$|_\d+_[0-9a-f]{6}$").unwrap());
    if !run_directory.file_name().is_some_and(|name| NAME.is_match(&name.to_string_lossy())) {
        return BTreeSet::new();
    }
    let log_path = run_directory.join("events.jsonl");
    let log = if log_path.is_file() { fs::read(&log_path).ok() } else { None };
    let mut paths = BTreeSet::from([run_directory.to_owned()]);
    // The log is empty after a full disk, and for a run that was merged from a bare `report.json`.
    if let Some(log) = log.filter(|log| log.is_empty() || log.starts_with(br#"{"at":"#)) {
        let lists = log.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<EvidenceList>);
        for file in lists.flat_map(|list| list.files) {
            paths.extend(run_directory.join("evidence").join(file).ancestors().map(Path::to_owned));
        }
        paths.insert(log_path);
    }
    paths
}

/// Returns whether `runs_directory` has any entry. It is an error if unkind did not write all of them.
fn check_runs_directory(runs_directory: &Path) -> Result<bool> {
    match runs_directory.symlink_metadata() {
        Err(_) => return Ok(false),
        Ok(metadata) if !metadata.is_dir() => return Err(build_foreign_file_error(runs_directory)),
        Ok(_) => {}
    }
    let mut run_paths = BTreeSet::new();
    for entry in WalkDir::new(runs_directory).min_depth(1) {
        let entry = entry.or_invalid(format_args!("cannot read {}", runs_directory.display()))?;
        if entry.depth() == 1 {
            run_paths = if entry.file_type().is_dir() { list_run_paths(entry.path()) } else { BTreeSet::new() };
        }
        if entry.path_is_symlink() || !run_paths.contains(entry.path()) {
            return Err(build_foreign_file_error(entry.path()));
        }
    }
    Ok(!run_paths.is_empty())
}

/// Returns the entries of `output_directory` that hold previous results, and so must move before new ones are written.
pub(super) fn list_previous_results(output_directory: &Path) -> Result<Vec<&'static str>> {
    if output_directory.symlink_metadata().is_ok() && !output_directory.is_dir() {
        return Err(Error::invalid(format!("--out {} exists and is not a directory", output_directory.display())));
    }
    let mut names = Vec::new();
    for name in REPORT_FILES {
        names.extend(check_report_file(&output_directory.join(name))?.then_some(name));
    }
    names.extend(check_runs_directory(&output_directory.join(RUNS_DIRECTORY))?.then_some(RUNS_DIRECTORY));
    let archive = output_directory.join(ARCHIVE_DIRECTORY);
    if !names.is_empty() && archive.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
        return Err(build_foreign_file_error(&archive));
    }
    Ok(names)
}

/// Moves the entries `names` of `output_directory` to a new directory `earlier/N`, and returns that.
pub(super) fn archive_results(output_directory: &Path, names: &[&str]) -> std::io::Result<PathBuf> {
    let archive = (1..u64::MAX)
        .map(|number| output_directory.join(ARCHIVE_DIRECTORY).join(number.to_string()))
        .find(|archive| archive.symlink_metadata().is_err())
        .expect("a directory has fewer than u64::MAX entries");
    fs::create_dir_all(&archive)?;
    names.iter().try_for_each(|name| fs::rename(output_directory.join(name), archive.join(name)))?;
    Ok(archive)
}

/// Returns whether both paths exist and have the same inode.
pub(super) fn is_same_directory(left: &Path, right: &Path) -> bool {
    let read_inode = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    read_inode(left).is_some_and(|inode| Some(inode) == read_inode(right))
}
