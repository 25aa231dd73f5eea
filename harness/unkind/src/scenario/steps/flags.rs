//! Command-line flags, and changes to them.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scenario::Checker;

/// Flags by name, without dashes. A list repeats a flag, and null stands for its absence.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Flags(pub BTreeMap<String, Value>);

impl<V: Into<Value>, const N: usize> From<[(&str, V); N]> for Flags {
    fn from(flags: [(&str, V); N]) -> Self {
        Self(flags.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl JsonSchema for Flags {
    fn schema_name() -> Cow<'static, str> {
        "Flags".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let scalar = ["string", "number", "boolean"];
        json_schema!({"type": "object", "additionalProperties": {"anyOf": [{"type": scalar}, {"type": "null"}, {"type": "array", "items": {"type": scalar}}]}})
    }
}

/// Whether `word` is the flag `name`. Kubernetes components read an underscore in a flag's name as a dash.
fn is_flag(word: &str, name: &str) -> bool {
    let actual_name = word.strip_prefix("--").and_then(|flag| flag.split('=').next());
    actual_name.is_some_and(|actual_name| actual_name.replace('_', "-") == name.replace('_', "-"))
}

impl Flags {
    /// Each flag's name, and the values that it is to have.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        self.0.iter().map(move |(name, value)| {
            let values = match value {
                Value::Null => Vec::new(),
                Value::Array(values) => values.iter().map(text).collect(),
                value => vec![text(value)],
            };
            (name.trim_start_matches('-'), values)
        })
    }

    /// Changes a command line. A flag keeps its place, so that setting what is already set changes nothing.
    pub(crate) fn edit(&self, words: &mut Vec<String>) {
        for (name, values) in self.entries() {
            let mut place = None;
            while let Some(index) = words.iter().position(|word| is_flag(word, name)) {
                let has_separate_value =
                    !words.remove(index).contains('=') && words.get(index).is_some_and(|next| !next.starts_with('-'));
                if has_separate_value {
                    words.remove(index);
                }
                place.get_or_insert(index);
            }
            let place = place.unwrap_or(words.len());
            words.splice(place..place, values.iter().map(|value| format!("--{name}={value}")));
        }
    }

    /// How a command line differs from these flags.
    pub(crate) fn find_difference(&self, words: &[String]) -> Option<String> {
        self.entries().find_map(|(name, expected)| {
            let given: Vec<&str> = words.iter().filter(|word| is_flag(word, name)).map(String::as_str).collect();
            let values = given.iter().map(|word| word.split_once('=').map_or("true", |(_, value)| value));
            match given.is_empty() {
                _ if values.eq(expected.iter().map(String::as_str)) => None,
                true => Some(format!("lacks --{name}")),
                false => Some(format!("has {}", given.join(" "))),
            }
        })
    }

    pub(crate) fn check(&self, checker: &mut Checker) {
        for (name, value) in &self.0 {
            let is_name = !name.trim_start_matches('-').is_empty() && !name.contains(['=', ' ']);
            let is_scalar = |value: &Value| !value.is_object() && !value.is_array() && !value.is_null();
            let is_value =
                value.is_null() || value.as_array().map_or(is_scalar(value), |values| values.iter().all(is_scalar));
            checker.at("flags", |checker| {
                checker.require(name, is_name, "write a flag as `name: value`");
                checker.require(name, is_value, "a flag takes a value, a list of values, or null");
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_are_set_repeated_and_removed_in_place() {
        let flags =
            Flags::from([("a", json!(["x", 2])), ("--ab", json!(null)), ("c", json!(true)), ("d", json!("e=f"))]);
        let mut words = ["etcd", "--a=1", "--ab", "old", "--c=false", "--a=3", "--z"].map(String::from).to_vec();
        assert_eq!(flags.find_difference(&words).unwrap(), "has --ab");
        flags.edit(&mut words);
        assert_eq!(words, ["etcd", "--a=x", "--a=2", "--c=true", "--z", "--d=e=f"]);
        assert_eq!(flags.find_difference(&words), None);
    }

    #[test]
    fn underscore_in_a_name_equals_a_dash() {
        let difference = Flags::from([("a-b", json!(null))]).find_difference(&["--a_b=c_d".into()]);
        assert_eq!(difference.unwrap(), "has --a_b=c_d");
    }
}
