//! Validation of a `matches` pattern, without a cluster and against a schema.

use serde_json::Value;

use crate::{
    model::{Error, Result},
    scenario::{Checker, conditions::schema::Schema, format_variable, get_substituted_value},
};

/// Maps whose presence says nothing, unlike that of a union member such as `emptyDir` or `running`. The schema
/// identifies the others when the step runs.
const CONTAINER_FIELDS: &[&str] = &[
    "allocatable",
    "annotations",
    "binaryData",
    "capacity",
    "data",
    "hard",
    "labels",
    "lastState",
    "limits",
    "loadBalancer",
    "matchLabels",
    "metadata",
    "nodeInfo",
    "nodeSelector",
    "requests",
    "resources",
    "spec",
    "state",
    "status",
    "stringData",
    "template",
    "used",
    "userInfo",
];

fn create_empty_map_error(path: &str) -> Error {
    Error::invalid(format!("`{path}: {{}}` asserts nothing, because every map matches an empty one")).with_hint(
        format!(
            "list the expected fields; write `{path}: null` for a missing field, or use `cel` with `has()` or `size()`"
        ),
    )
}

fn join_path(parent_path: &str, key: &str) -> String {
    if parent_path.is_empty() { key.into() } else { format!("{parent_path}.{key}") }
}

/// Reports each empty map in the field `matches` that asserts nothing.
pub(crate) fn check_pattern(checker: &mut Checker, pattern: &Value) {
    if pattern.as_object().is_some_and(|fields| fields.is_empty()) {
        checker.reject("matches", "an empty `matches` asserts nothing\nhint: list the expected fields, or remove it");
    }
    checker.at("matches", |checker| check_children(checker, pattern));
}

fn check_children(checker: &mut Checker, pattern: &Value) {
    for (index, element) in pattern.as_array().into_iter().flatten().enumerate() {
        checker.at(index, |checker| check_children(checker, element));
    }
    for (key, value) in pattern.as_object().into_iter().flatten() {
        if CONTAINER_FIELDS.contains(&key.as_str()) && value.as_object().is_some_and(|fields| fields.is_empty()) {
            checker.reject(key, create_empty_map_error(key));
        }
        checker.at(key, |checker| check_children(checker, value));
    }
}

/// Validates `pattern` against `schema`, and returns it with each variable converted to the type of its field.
pub(crate) fn bind_pattern(pattern: &Value, schema: &Schema) -> Result<Value> {
    bind_value(pattern, schema, "")
}

fn bind_value(pattern: &Value, schema: &Schema, path: &str) -> Result<Value> {
    if let Some(variable) = get_substituted_value(pattern) {
        return bind_value(&convert_variable(variable, schema), schema, path);
    }
    match (pattern, schema) {
        (Value::Object(entries), Schema::Any | Schema::Object { .. }) => {
            let bind_entry = |(key, value): (&String, &Value)| {
                let (field, field_path) = (schema.require_field(path, key)?, join_path(path, key));
                let is_empty_map = value.as_object().is_some_and(|fields| fields.is_empty());
                if is_empty_map && (field.is_always_present || field.schema.is_map()) {
                    return Err(create_empty_map_error(&field_path));
                }
                Ok((key.clone(), bind_value(value, &field.schema, &field_path)?))
            };
            entries.iter().map(bind_entry).collect()
        }
        (Value::Array(elements), Schema::Any | Schema::List(_)) => {
            let element_schema = schema.get_element_schema();
            elements.iter().map(|element| bind_value(element, &element_schema, &format!("{path}[]"))).collect()
        }
        (Value::String(text), Schema::String { .. } | Schema::IntOrString | Schema::Quantity) => {
            schema.validate_string(path, text).map(|()| pattern.clone())
        }
        (Value::Number(number), Schema::Integer | Schema::IntOrString)
            if number.as_f64().is_some_and(|number| number.fract() == 0.0) =>
        {
            Ok(pattern.clone())
        }
        (Value::Null, _)
        | (_, Schema::Any)
        | (Value::Bool(_), Schema::Boolean)
        | (Value::Number(_), Schema::Number | Schema::Quantity) => Ok(pattern.clone()),
        _ => Err(create_type_error(pattern, schema, path)),
    }
}

/// A variable has no YAML quotes to choose its type, so the field's type decides.
fn convert_variable(variable: &Value, schema: &Schema) -> Value {
    match (variable, schema) {
        (_, Schema::String { .. }) => format_variable(variable).into(),
        (Value::String(text), Schema::Boolean | Schema::Integer | Schema::Number | Schema::IntOrString) => {
            let parsed = serde_json::from_str::<Value>(text).ok();
            parsed.filter(|value| value.is_number() || value.is_boolean()).unwrap_or_else(|| variable.clone())
        }
        _ => variable.clone(),
    }
}

/// The message leaves out the value, which may be that of a Secret.
fn create_type_error(pattern: &Value, schema: &Schema, path: &str) -> Error {
    let pattern_type = match pattern {
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
        Value::Null | Value::String(_) => "a string",
    };
    let error = Error::invalid(format!("`{path}` is {}, but `matches` has {pattern_type}", schema.describe_type()));
    match (pattern, schema) {
        (Value::Bool(_) | Value::Number(_), Schema::String { .. }) => error.with_hint("put the value in quotes"),
        (_, Schema::List(_)) => error.with_hint("put the expected elements in `[...]`"),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scenario::conditions::schema::create_widget_schema;

    #[test]
    fn schema_violations_name_the_field() {
        for (pattern, expected) in [
            (json!({"status": {"phse": null}}), "status: unknown field `phse`\nhint: did you mean `phase`?"),
            (json!({"status": {"phase": "running"}}), "status.phase: unknown value `running`"),
            (json!({"status": {"conditions": [{"status": false}]}}), "`status.conditions[].status` is a string"),
            (json!({"status": {"conditions": {"type": "Ready"}}}), "`status.conditions` is a list"),
            (json!({"spec": {"replicas": "1"}}), "`spec.replicas` is an integer"),
            (json!({"spec": {"memory": "1GB"}}), "`spec.memory` is a quantity"),
            (json!({"spec": {"key": "change-me!"}}), "`spec.key` holds base64"),
            (json!({"spec": {"labels": {}}}), "`spec.labels: {}` asserts nothing"),
        ] {
            let message = bind_pattern(&pattern, &create_widget_schema()).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn open_types_and_union_members_are_accepted() {
        let pattern = json!({"kind": "Widget", "spec": {
            "port": "http", "memory": 0.5, "labels": {"a": "b"}, "selfSigned": {}, "config": {"a": [{"b": 1}]}}});
        assert_eq!(bind_pattern(&pattern, &create_widget_schema()).unwrap(), pattern);
    }
}
