//! Converts the `set` field of a release to Helm's flags.

use serde_json::Value;

use crate::model::{Error, Result};

/// Escapes the characters that are syntax in a `--set` path.
fn escape_key(key: &str) -> String {
    key.chars()
        .flat_map(|character| r"\.,=[".contains(character).then_some('\\').into_iter().chain([character]))
        .collect()
}

/// Adds a flag for each leaf, because a flag for a whole map would replace that map in the values files.
fn collect_leaves(path: &str, value: &Value, arguments: &mut Vec<String>) {
    match value.as_object().filter(|map| !map.is_empty()) {
        Some(map) => {
            map.iter().for_each(|(key, child)| collect_leaves(&format!("{path}.{}", escape_key(key)), child, arguments))
        }
        None => arguments.push(format!("--set-json={path}={value}")),
    }
}

/// `set` is a map whose top-level keys are `--set` paths, a `KEY=VALUE` string for `--set`, or a list of those.
pub(crate) fn build_set_arguments(set: &Value) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    match set {
        Value::Object(map) => map.iter().for_each(|(path, value)| collect_leaves(path, value, &mut arguments)),
        Value::String(assignment) if assignment.contains('=') => arguments.push(format!("--set={assignment}")),
        Value::Array(items) => {
            for item in items {
                arguments.extend(build_set_arguments(item)?);
            }
        }
        other => return Err(Error::invalid(format!("expected a map of values or `KEY=VALUE`, got {other}"))),
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn top_level_keys_are_paths_and_nested_keys_are_literal() {
        let set =
            json!([{"image.tag": "1,2", "labels": {"example.com/a": true}, "args": [1], "limits": {}}, "a=1,b=2"]);
        let expected = [
            r#"--set-json=image.tag="1,2""#,
            r"--set-json=labels.example\.com/a=true",
            "--set-json=args=[1]",
            "--set-json=limits={}",
            "--set=a=1,b=2",
        ];
        assert_eq!(build_set_arguments(&set).unwrap(), expected);
        assert!(build_set_arguments(&json!("replicas")).unwrap_err().to_string().contains("`KEY=VALUE`"));
    }
}
