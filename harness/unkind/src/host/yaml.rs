//! Reads YAML as kubectl does, within limits, and finds the line and column of a value in it.

use std::{fmt, fs::File, io::Read, path::Path};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_saphyr::{Location, Options, Spanned};

use crate::model::{Error, ErrorContext, Result};

const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 1_000_000;

fn options() -> Options {
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_documents: 20_000,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// The text of a file that a user names.
pub(crate) fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text));
    if read.or_invalid(format_args!("cannot read {}", path.display()))? as u64 > MAX_BYTES {
        return Err(Error::invalid(format!("{} is larger than the limit of 16 MiB", path.display())));
    }
    Ok(text)
}

/// Returns the first 16 MiB of the file at `path` if it is larger than that limit.
pub(crate) fn read_oversized_prefix(path: &Path) -> Option<String> {
    let file = File::open(path).ok().filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES))?;
    let mut prefix = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut prefix).ok()?;
    Some(String::from_utf8_lossy(&prefix).into_owned())
}

/// Every document that is not empty. `origin` names the text in errors.
pub(crate) fn documents(text: &str, origin: &str) -> Result<Vec<Value>> {
    parse(text, origin, options())
}

/// As [`documents`], but a repeated key takes its last value. Charts often repeat a label, and kubectl lets them.
pub(crate) fn manifests(text: &str, origin: &str) -> Result<Vec<Value>> {
    let mut options = options();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    parse(text, origin, options)
}

fn parse(text: &str, origin: &str, options: Options) -> Result<Vec<Value>> {
    let all: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| format!(":{}:{}", at.line(), at.column())).unwrap_or_default();
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        Error::invalid(format!("{origin}{place}: {message}"))
    })?;
    Ok(all.into_iter().filter(|document| !document.is_null()).collect())
}

/// The only document.
pub(crate) fn document(text: &str, origin: &str) -> Result<Value> {
    let mut all = documents(text, origin)?;
    match all.len() {
        1 => Ok(all.remove(0)),
        0 => Err(Error::invalid(format!("{origin}:1:1: the file is empty"))),
        count => Err(Error::invalid(format!("{origin}:1:1: expected one YAML document, found {count}"))),
    }
}

pub(crate) fn write(value: &impl serde::Serialize) -> String {
    serde_saphyr::to_string(value).expect("plans and objects have string keys")
}

/// Where the keys and list items of a document are.
#[derive(Debug, Default)]
pub(crate) struct Outline(Vec<(String, Location, Outline)>);

impl Outline {
    pub(crate) fn of(text: &str) -> Self {
        let documents: Vec<Self> = serde_saphyr::from_multiple_with_options(text, options()).unwrap_or_default();
        documents.into_iter().find(|outline| !outline.0.is_empty()).unwrap_or_default()
    }

    /// The line and column of the deepest part of the path that exists.
    pub(crate) fn locate(&self, path: &[String]) -> (u64, u64) {
        let (mut outline, mut place) = (self, (1, 1));
        for segment in path {
            let by_index = segment.parse().ok().and_then(|index: usize| outline.0.get(index));
            let named = |(name, ..): &&(String, Location, Outline)| name == segment;
            let Some((_, at, inner)) = by_index.filter(named).or_else(|| outline.0.iter().find(named)) else { break };
            (outline, place) = (inner, (at.line(), at.column()));
        }
        place
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> de::Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((self.0.len().to_string(), item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced, value));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_read_as_kubectl_reads_them() {
        let value = document("{mode: 0644, flag: yes, quoted: 'yes', version: 1.34.3}", "f").unwrap();
        assert_eq!(value, json!({"mode": 420, "flag": true, "quoted": "yes", "version": "1.34.3"}));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let clean = "a: |\n  one\n  two\nb: [1]\n";
        let saved = format!("\u{feff}{}\r\n\r\n", clean.replace('\n', "\r\n"));
        assert_eq!(document(&saved, "f").unwrap(), document(clean, "f").unwrap());
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        let bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
        assert!(document(&bomb, "f").is_err());
        assert!(document(&format!("{}{}", "[".repeat(70), "]".repeat(70)), "f").is_err());
    }

    #[test]
    fn paths_lead_to_lines_and_columns() {
        let outline = Outline::of("name: x\nsteps:\n  - ready: {}\n  - kill:\n      node: y\n");
        let locate = |path: &str| outline.locate(&path.split('.').map(String::from).collect::<Vec<_>>());
        assert_eq!(locate("steps.1.kill.node"), (5, 7));
        assert_eq!(locate("steps.0.ready.absent"), (3, 5));
    }
}
