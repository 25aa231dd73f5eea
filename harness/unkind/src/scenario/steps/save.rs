//! Saves files into the results of a run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use async_trait::async_trait;

use crate::{
    host::yaml,
    model::{Error, ErrorContext, Result, fields},
    scenario::{Action, Checker, Context},
};

const MAX_TOTAL_BYTES: usize = 64 << 20;
const MAX_FILE_COUNT: usize = 1000;

fields! {
    /// Copies text files into the run's evidence, which is then written for a passing run too. Secrets are redacted.
    Save {
        /// A file or a directory on the host, or a file on `node`.
        path: PathBuf,
    } optional {
        /// The node that has the file.
        node: String,
        /// Its path below `evidence/saved`. By default, the last component of `path`.
        to: String,
    }
}

/// The texts that `save` steps have read, by their sanitized paths in the evidence directory.
#[derive(Default)]
pub(crate) struct SavedFiles(pub BTreeMap<String, String>);

impl SavedFiles {
    /// A path that is taken gets a numeric suffix, as when a probe saves the same file in both rounds.
    fn add_file(&mut self, destination: &Path, text: String) -> Result<()> {
        if self.0.len() == MAX_FILE_COUNT
            || self.0.values().map(String::len).sum::<usize>() + text.len() > MAX_TOTAL_BYTES
        {
            return Err(Error::invalid(format!("a run may save up to {MAX_FILE_COUNT} files of 64 MiB in total")));
        }
        let mut path = String::from("saved");
        let segments: Vec<_> = destination.components().map(|segment| segment.as_os_str().to_string_lossy()).collect();
        for (index, segment) in segments.iter().enumerate() {
            let name =
                segment.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-").replace("..", "-");
            let is_free = |candidate: &String| {
                let is_directory = || self.0.keys().any(|other| other.starts_with(&format!("{candidate}/")));
                !self.0.contains_key(candidate) && (index + 1 < segments.len() || !is_directory())
            };
            let suffixes = [String::new()].into_iter().chain((2..).map(|number| format!(".{number}")));
            let name = if name == "." { "-" } else { &name };
            path = suffixes
                .map(|suffix| format!("{path}/{name}{suffix}"))
                .find(is_free)
                .expect("the suffixes are endless");
        }
        self.0.insert(path, text);
        Ok(())
    }
}

#[async_trait]
impl Action for Save {
    async fn run(&self, context: &Context) -> Result<()> {
        let default_name = || self.path.file_name().map_or("files".into(), PathBuf::from);
        let destination = self.to.as_ref().filter(|to| !to.is_empty()).map_or_else(default_name, PathBuf::from);
        let saved_files = context.state::<SavedFiles>();
        if let Some(name) = &self.node {
            let text = context.cluster().node(name).await?.read(&self.path.to_string_lossy()).await?;
            return saved_files.lock().add_file(&destination, text);
        }
        let root = context.path(&self.path);
        for entry in walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name() {
            let entry = entry.or_invalid(format_args!("cannot read {}", root.display()))?;
            if entry.file_type().is_file() {
                let relative_path = entry.path().strip_prefix(&root).expect("it is below the root");
                saved_files.lock().add_file(&destination.join(relative_path), yaml::read(entry.path())?)?;
            }
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(name) = &self.node {
            checker.node("node", name);
            checker.node_path("path", &self.path.to_string_lossy().into_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destinations_stay_inside_the_directory_and_never_collide() {
        let mut files = SavedFiles::default();
        for destination in ["a", "a", "a/b", "../../x y", "/etc/c", "d/e", "d", "."] {
            files.add_file(destination.as_ref(), String::new()).unwrap();
        }
        let actual: Vec<&str> = files.0.keys().map(|path| &path["saved/".len()..]).collect();
        assert_eq!(actual, ["-.2", "-/-/x-y", "-/etc/c", "a", "a.2", "a.3/b", "d.2", "d/e"]);
    }
}
