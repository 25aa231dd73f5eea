//! `${NAME}` in a step's text. A value replaces it after parsing, so it never becomes YAML, a regex or shell syntax.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::{
    model::{Pattern, Result},
    scenario::conditions::Expression,
};

/// The only key of the map that replaces a whole `${NAME}` in `matches`, until the field's type is known.
const SUBSTITUTION_KEY: &str = "${}";
/// The keys of the conditions and monitors that have a `matches`.
const MATCHING_CONDITIONS: [&str; 4] = ["object", "request", "always", "never"];

/// The fields whose keys the user chooses, and whose values are ordinary text.
const TEXT_MAP_KEYS: [&str; 4] = ["env", "flags", "claims", "body"];

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\$?)\{([A-Za-z_]\w*)\}").unwrap());

/// How a string is expanded, which depends on the field that contains it.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// A field of a step, where an unknown name is an error.
    Field,
    /// As `Field`, inside a map whose keys are not field names.
    MapValue,
    /// A regex, where a value matches itself.
    Regex,
    /// A value in `matches`, where a whole reference keeps its variable's type.
    Matches,
    /// A CEL expression, which reads `vars` instead.
    Cel,
    /// The user's own data, where an unknown name may be meant for some other program.
    Data,
}

fn visit_strings(
    value: &mut Value,
    syntax: Syntax,
    path: &mut Vec<String>,
    visit: &mut impl FnMut(&mut Value, Syntax, &[String]),
) {
    let is_condition = path.last().is_some_and(|key| MATCHING_CONDITIONS.contains(&key.as_str()));
    let mut visit_child = |segment: String, child: &mut Value, syntax| {
        path.push(segment);
        visit_strings(child, syntax, path, visit);
        path.pop();
    };
    match value {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| visit_child(index.to_string(), item, syntax))
        }
        Value::Object(entries) => {
            for (key, child) in entries {
                let child_syntax = match (syntax, key.as_str()) {
                    // Programs get values from their environment, and inner steps when they run.
                    (_, "command" | "args" | SUBSTITUTION_KEY)
                    | (Syntax::Field, "steps" | "replace" | "rust" | "uninstallCommand" | "write" | "read") => {
                        continue;
                    }
                    (Syntax::Field, key) if TEXT_MAP_KEYS.contains(&key) => Syntax::MapValue,
                    (Syntax::Field, "cel") => Syntax::Cel,
                    (Syntax::Field, "matches") if is_condition => Syntax::Matches,
                    (Syntax::Field, "output" | "pattern" | "because") => Syntax::Regex,
                    (Syntax::Field, "objects" | "content" | "merge" | "strategic" | "json" | "set") => Syntax::Data,
                    _ => syntax,
                };
                visit_child(key.clone(), child, child_syntax);
            }
        }
        Value::String(text) if syntax == Syntax::Cel || text.contains("${") => visit(value, syntax, path),
        _ => {}
    }
}

/// Returns a variable's value as text.
pub(crate) fn format_variable(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Returns the variable's value, if `pattern` replaced a whole `${NAME}` in `matches`.
pub(crate) fn get_substituted_value(pattern: &Value) -> Option<&Value> {
    pattern.get(SUBSTITUTION_KEY)
}

/// Replaces the references to `variables`, and returns whether anything changed. `$${NAME}` stands for `${NAME}`.
/// A regex that then matches any text, as when a variable is empty, is an error.
pub(super) fn expand(value: &mut Value, variables: &BTreeMap<String, Value>) -> Result<bool> {
    let (mut has_changed, mut regex_error) = (false, None);
    visit_strings(value, Syntax::Field, &mut Vec::new(), &mut |string, syntax, _| {
        let source = string.as_str().unwrap_or_default();
        let expanded = expand_string(source, syntax, variables);
        if let (Syntax::Regex, Some(regex)) = (syntax, expanded.as_str())
            && let Err(error) = Pattern::from(regex).require_selective(Pattern::SHORT_SAMPLES)
        {
            regex_error.get_or_insert(error.add_context(format!("expanding `{source}`")));
        }
        has_changed |= expanded != *string;
        *string = expanded;
    });
    regex_error.map_or(Ok(has_changed), Err)
}

fn expand_string(text: &str, syntax: Syntax, variables: &BTreeMap<String, Value>) -> Value {
    let whole_variable = text.strip_prefix("${").and_then(|rest| variables.get(rest.strip_suffix('}')?));
    match (syntax, whole_variable) {
        (Syntax::Cel, _) => text.into(),
        (Syntax::Matches, Some(value)) => json!({SUBSTITUTION_KEY: value}),
        _ => REFERENCE
            .replace_all(text, |reference: &Captures| match variables.get(&reference[2]).map(format_variable) {
                None if syntax == Syntax::Data => reference[0].to_owned(),
                Some(value) if reference[1].is_empty() && syntax == Syntax::Regex => regex::escape(&value),
                Some(value) if reference[1].is_empty() => value,
                _ => format!("${{{}}}", &reference[2]),
            })
            .into(),
    }
}

/// Returns the variable names that must be defined, each with the path to its string.
pub(super) fn list_references(value: &mut Value) -> Vec<(Vec<String>, String)> {
    let mut references = Vec::new();
    visit_strings(value, Syntax::Field, &mut Vec::new(), &mut |string, syntax, path| {
        let text = string.as_str().unwrap_or_default();
        let names = match syntax {
            Syntax::Data => return,
            Syntax::Cel => Expression::list_required_variables(text),
            _ => {
                let unescaped = REFERENCE.captures_iter(text).filter(|reference| reference[1].is_empty());
                unescaped.map(|reference| reference[2].to_owned()).collect()
            }
        };
        references.extend(names.into_iter().map(|name| (path.to_vec(), name)));
    });
    references
}

/// Replaces each reference with a literal, for validation before the values are known.
pub(super) fn with_placeholders(text: &str) -> String {
    REFERENCE.replace_all(text, "x").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_is_never_interpreted_as_syntax() {
        let variables = BTreeMap::from([("V".to_owned(), json!("a.$(b) ${V}"))]);
        let mut step = json!({"name": "${V}", "path": "$${V}", "output": "^${V}$", "command": "echo ${V}",
            "objects": [{"data": {"output": "${V} ${HOME} $${HOME}"}, "args": ["${V}"]}]});
        assert!(expand(&mut step, &variables).unwrap());
        assert_eq!(
            step,
            json!({"name": "a.$(b) ${V}", "path": "${V}", "output": r"^a\.\$\(b\) \$\{V\}$", "command": "echo ${V}",
                "objects": [{"data": {"output": "a.$(b) ${V} ${HOME} $${HOME}"}, "args": ["${V}"]}]})
        );
    }

    #[test]
    fn whole_reference_in_matches_keeps_its_type() {
        let mut step = json!({"object": {"name": "${N}", "matches": {"whole": "${N}", "output": "v${N}"}}});
        expand(&mut step, &BTreeMap::from([("N".to_owned(), json!(1.5))])).unwrap();
        let object = &step["object"];
        assert_eq!(get_substituted_value(&object["matches"]["whole"]), Some(&json!(1.5)));
        assert!(object["name"] == "1.5" && object["matches"]["output"] == "v1.5");
    }

    #[test]
    fn empty_variable_cannot_make_a_regex_match_any_text() {
        let variables = BTreeMap::from([("EMPTY".to_owned(), json!(""))]);
        let is_valid = |source: &str| expand(&mut json!({"output": source}), &variables).is_ok();
        assert_eq!(["${EMPTY}", "a|${EMPTY}", "^${EMPTY}$", "a${EMPTY}"].map(is_valid), [false, false, true, true]);
    }

    #[test]
    fn cel_needs_its_variables_defined() {
        let mut step = json!({"cel": "object.a == vars.A && object.b == '${B}'"});
        assert_eq!(list_references(&mut step), [(vec!["cel".to_owned()], "A".to_owned())]);
    }

    #[test]
    fn only_ordinary_fields_require_defined_variables() {
        let mut step = json!({"name": "${A} $${B}", "command": "${C}", "content": "${D}"});
        assert_eq!(list_references(&mut step), [(vec!["name".to_owned()], "A".to_owned())]);
    }
}
