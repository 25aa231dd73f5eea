//! Finds the scenario files in a directory tree.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;
use walkdir::WalkDir;

use super::{Scenario, Source};
use crate::{
    host::yaml,
    model::{Error, Result},
};

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| extensions.iter().any(|expected| actual.eq_ignore_ascii_case(expected)))
}

fn describe_walk_error(error: &walkdir::Error, path: &Path) -> Error {
    let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
    match path.read_link() {
        Ok(target) => {
            Error::invalid(format!("cannot follow the symlink {} to {}: {cause}", path.display(), target.display()))
                .with_hint("its target may hold scenarios; restore the target or remove the symlink")
        }
        Err(_) => Error::invalid(format!("cannot read {}: {cause}", path.display())),
    }
}

/// Lists the YAML and JSON files under `root` in name order. It follows symlinks, and enters each directory once.
fn list_candidate_files(root: &Path) -> Vec<Result<PathBuf>> {
    let mut visited_directories = BTreeSet::new();
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
        (entry.depth() == 0 || !is_hidden(entry.path()))
            && (!entry.file_type().is_dir()
                || entry.path().canonicalize().map_or(true, |path| visited_directories.insert(path)))
    });
    entries
        .filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && has_extension(entry.path(), &["yaml", "yml", "json"]))
                .then(|| Ok(entry.into_path())),
            // The target of a cyclic symlink is already being walked.
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => None,
            Err(error) => Some(Err(describe_walk_error(&error, error.path().unwrap_or(root)))),
        })
        .collect()
}

/// Anything that resembles a scenario is loaded as one, so that a typo gives an error and not one test fewer.
fn is_scenario(text: &str) -> bool {
    let Ok(documents) = yaml::documents(text, "") else {
        return ["unkind/", "kind: Scenario", r#""Scenario""#].iter().any(|marker| text.contains(marker));
    };
    documents.iter().any(|document| {
        let has_api_group = document["apiVersion"].as_str().is_some_and(|version| version.starts_with("unkind/"));
        let has_scenario_keys = document.get("steps").is_some_and(Value::is_array) && document.get("name").is_some();
        (has_api_group && document["kind"] != "Steps" && document["kind"] != "System")
            || document["kind"] == "Scenario"
            || has_scenario_keys
    })
}

fn load_if_scenario(path: &Path) -> Result<Option<Scenario>> {
    // JSON data files are often above the size limit of a scenario.
    if has_extension(path, &["json"])
        && yaml::read_oversized_prefix(path).is_some_and(|text| !text.contains("unkind/v"))
    {
        return Ok(None);
    }
    let source = Source::open(path)?;
    is_scenario(source.text()).then(|| Scenario::from_source(source)).transpose()
}

impl Scenario {
    /// Loads a file, or every scenario in a directory tree, which must have one. Manifests and kind configs are skipped.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let scenarios = Self::discover(path)?;
        if scenarios.is_empty() {
            return Err(Error::invalid(format!("{} holds no scenario", path.display())));
        }
        Ok(scenarios)
    }

    /// As [`Scenario::from_path`], but a directory without scenarios gives an empty list.
    pub fn discover(path: &Path) -> Result<Vec<Self>> {
        if !path.is_dir() {
            return Ok(vec![Self::from_file(path)?]);
        }
        let (mut scenarios, mut errors) = (Vec::new(), Vec::new());
        for file in list_candidate_files(path) {
            match file.and_then(|file| load_if_scenario(&file)) {
                Ok(scenario) => scenarios.extend(scenario),
                Err(error) => errors.push(error.to_string()),
            }
        }
        if errors.is_empty() { Ok(scenarios) } else { Err(Error::invalid(errors.join("\n"))) }
    }
}
