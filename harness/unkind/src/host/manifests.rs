//! Kubernetes objects in files and directories.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::yaml;
use crate::model::{Error, ErrorContext, Result};

/// The objects of a manifest or of a directory of them, in order.
pub(crate) fn read_manifests(path: &Path, with_subdirectories: bool) -> Result<Vec<Value>> {
    let files = if path.is_dir() {
        list_files(path, &["yaml", "yml", "json"], with_subdirectories)?
    } else {
        vec![path.into()]
    };
    let mut objects = Vec::new();
    for file in files {
        let name = file.display().to_string();
        let mut documents = yaml::manifests(&yaml::read(&file)?, &name)?;
        documents.retain(|document| document["apiVersion"] != "unkind/v1");
        objects.extend(flatten(documents).map_err(|error| error.add_context(name))?);
    }
    if objects.is_empty() { Err(Error::invalid(format!("{} holds no object", path.display()))) } else { Ok(objects) }
}

/// Opens `List`s, and requires what every object needs.
pub(crate) fn flatten(documents: Vec<Value>) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for (index, mut document) in documents.into_iter().enumerate() {
        if document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && document["items"].is_array() {
            objects.extend(flatten(serde_json::from_value(document["items"].take()).unwrap_or_default())?);
            continue;
        }
        let is_missing = |pointer: &&str| document.pointer(pointer).and_then(Value::as_str).is_none_or(str::is_empty);
        let name_pointer = is_missing(&"/metadata/generateName").then_some("/metadata/name");
        if let Some(pointer) = ["/apiVersion", "/kind"].into_iter().chain(name_pointer).find(is_missing) {
            return Err(Error::invalid(format!(
                "object {} needs `{}`, as a string",
                index + 1,
                pointer[1..].replace('/', ".")
            )));
        }
        objects.push(document);
    }
    Ok(objects)
}

/// The files with these extensions, in the order of their names. Hidden files and links to directories are skipped.
pub(crate) fn list_files(directory: &Path, extensions: &[&str], recursive: bool) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(directory).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut files = Vec::new();
    for entry in entries.or_invalid(format_args!("cannot read {}", directory.display()))? {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(if recursive { list_files(&path, extensions, true)? } else { Vec::new() });
        } else if path
            .extension()
            .is_some_and(|extension| extensions.iter().any(|expected| extension.eq_ignore_ascii_case(expected)))
        {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
