//! Reads scenario files, and keeps track of where each step came from.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, OnceLock},
};

use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_path_to_error::Segment;

use super::{Scenario, Step, check::MAX_REPORTED, lint};
use crate::{
    host::yaml::{self, Outline},
    model::{Error, ErrorContext, Result, build_unknown_name_error},
    scenario::steps::AnyAction,
};

const MAX_STEPS: usize = 10_000;
const MAX_INCLUDE_DEPTH: usize = 16;

struct File {
    name: String,
    directory: PathBuf,
    text: String,
    outline: OnceLock<Outline>,
}

/// A place in a file.
#[derive(Clone)]
pub(crate) struct Source {
    file: Arc<File>,
    path: Vec<String>,
}

impl Source {
    fn new(name: String, directory: &Path, text: String) -> Self {
        let directory = if directory.as_os_str().is_empty() { Path::new(".") } else { directory }.into();
        Self { file: Arc::new(File { name, directory, text, outline: OnceLock::new() }), path: Vec::new() }
    }

    pub(crate) fn from_text(name: &str, text: &str) -> Self {
        Self::new(name.into(), Path::new("."), text.into())
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(path.display().to_string(), path.parent().unwrap_or(path), yaml::read(path)?))
    }

    pub(crate) fn at(&self, path: impl IntoIterator<Item = impl ToString>) -> Self {
        let inner = path.into_iter().map(|segment| segment.to_string());
        Self { file: self.file.clone(), path: self.path.iter().cloned().chain(inner).collect() }
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.file.directory
    }

    pub(crate) fn name(&self) -> &str {
        &self.file.name
    }

    pub(crate) fn text(&self) -> &str {
        &self.file.text
    }

    /// Reads the file as one of unkind's kinds.
    pub(crate) fn parse<T: DeserializeOwned>(&self, kind: &str) -> Result<T> {
        self.check_dropped_text()?;
        let mut document = yaml::document(self.text(), &self.file.name)?;
        for (key, expected) in [("apiVersion", "unkind/v1"), ("kind", kind)] {
            let found = document.as_object_mut().and_then(|document| document.shift_remove(key)).unwrap_or_default();
            if found != expected {
                let found = found.as_str().map(|found| format!(", not `{found}`")).unwrap_or_default();
                return Err(Error::invalid(format!("{}: expected `{key}: {expected}`{found}", self.at([key]))));
            }
        }
        lint::convert_quoted_modes(&mut document);
        let null_paths = lint::find_null_fields(&mut document);
        let parsed = serde_path_to_error::deserialize(document).map_err(|error| self.explain(&error))?;
        join_errors(null_paths.iter().map(|path| {
            Error::invalid(format!("{}: `{}` has no value, so it has no effect", self.at(path), path[path.len() - 1]))
                .with_hint("give it a value or remove it; quote a value that starts with `#`, `&` or `!`, or is `null`")
        }))?;
        Ok(parsed)
    }

    fn check_dropped_text(&self) -> Result<()> {
        let text = self.text().trim_start_matches('\u{feff}');
        join_errors(lint::lint_source(text).into_iter().map(|(offset, error)| {
            let prefix = &text[..text.floor_char_boundary(offset)];
            let (line, column) =
                (prefix.split('\n').count(), prefix.chars().rev().take_while(|c| *c != '\n').count() + 1);
            error.add_context(format_args!("{}:{line}:{column}", self.name()))
        }))
    }

    fn explain(&self, error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
        static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)^unknown (field|variant) `(.*)`, (expected .*|there are no fields)$").unwrap()
        });
        let mut place = self.at(error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        }));
        let message = error.inner().to_string();
        let error = match UNKNOWN.captures(&message) {
            Some(parts) => {
                let choices = parts[3].split('`').skip(1).step_by(2);
                if &parts[1] == "field" && place.path.last().is_none_or(|last| *last != parts[2]) {
                    place = place.at([&parts[2]]);
                }
                build_unknown_name_error(if &parts[1] == "field" { "key" } else { "value" }, &parts[2], choices)
            }
            None if message.ends_with("expected a string")
                && !message.contains("map")
                && !message.contains("sequence") =>
            {
                Error::invalid(message).with_hint("put it in quotes")
            }
            None if message.starts_with("invalid type: null") => {
                Error::invalid("this has no value").with_hint("check the indentation of the lines below, or write `{}`")
            }
            None => Error::invalid(message.replace("expected struct ", "expected the fields of ")),
        };
        error.add_context(place)
    }
}

/// Combines the first `MAX_REPORTED` of `errors` into one, if there is any.
fn join_errors(errors: impl Iterator<Item = Error>) -> Result<()> {
    let messages: Vec<String> = errors.take(MAX_REPORTED).map(|error| error.to_string()).collect();
    if messages.is_empty() { Ok(()) } else { Err(Error::invalid(messages.join("\n"))) }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.file.outline.get_or_init(|| Outline::of(self.text())).locate(&self.path);
        write!(formatter, "{}:{line}:{column}", self.file.name)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// A file of steps for `include`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sequence {
    steps: Vec<Step>,
}

#[derive(Default)]
pub(crate) struct Loader {
    including: Vec<PathBuf>,
    steps: usize,
}

impl Loader {
    /// Sets the source location of each step, and loads its includes.
    pub(crate) fn resolve_steps(&mut self, steps: &mut [Step], list: &Source) -> Result<()> {
        for (index, step) in steps.iter_mut().enumerate() {
            let source = list.at([index]);
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(Error::invalid(format!("{source}: a scenario may have up to {MAX_STEPS} steps")));
            }
            let inside = source.at([step.action.key()]);
            if let AnyAction::Include(include) = &mut step.action {
                include.steps = self.include(&include.file, &inside.at(["file"]))?;
            } else if let Some((field, children)) = step.action.get_inline_children() {
                self.resolve_steps(children, &inside.at([field]))?;
            }
            step.source = Some(source);
        }
        Ok(())
    }

    fn include(&mut self, file: &Path, from: &Source) -> Result<Vec<Step>> {
        let path = from.directory().join(file);
        let source = Source::open(&path).map_err(|error| error.add_context(from))?;
        let identity = path.canonicalize().or_invalid(from)?;
        if self.including.contains(&identity) {
            return Err(Error::invalid(format!("{from}: {} includes itself", file.display())));
        }
        if self.including.len() == MAX_INCLUDE_DEPTH {
            return Err(Error::invalid(format!("{from}: includes may nest {MAX_INCLUDE_DEPTH} deep")));
        }
        let Sequence { mut steps } = source.parse("Steps")?;
        self.including.push(identity);
        self.resolve_steps(&mut steps, &source.at(["steps"]))?;
        self.including.pop();
        Ok(steps)
    }
}

impl Scenario {
    /// Reads a scenario file. [`Scenario::check`] validates its content.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(Source::open(path.as_ref())?)
    }

    /// Reads a scenario from text. Messages call it `name`, and its paths start from the current directory.
    pub fn from_yaml(name: &str, text: &str) -> Result<Self> {
        Self::from_source(Source::from_text(name, text))
    }

    pub(super) fn from_source(source: Source) -> Result<Self> {
        let mut scenario: Self = source.parse("Scenario")?;
        Loader::default().resolve_steps(scenario.steps.get_or_insert_default(), &source.at(["steps"]))?;
        scenario.source = Some(source);
        Ok(scenario)
    }
}

/// The scenarios in these files beside the crate's `Cargo.toml`, compiled into the program.
#[macro_export]
macro_rules! embedded_scenarios {
    ($($file:literal),* $(,)?) => {
        [$($crate::Scenario::from_yaml($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $file)))),*]
            .into_iter()
            .collect::<$crate::Result<Vec<$crate::Scenario>>>()
    };
}
