//! Partial matching of JSON, with a diff.

use serde_json::Value;

use super::{quantity::Quantity, schema::Schema};
use crate::{model::Error, redaction::truncate_redacted};

const MAX_SHOWN_DIFFERENCES: usize = 8;
const MAX_SHOWN_BYTES: usize = 200;

/// The result of a match. The order makes `min` a conjunction and `max` a disjunction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Comparison {
    Different,
    /// A field without a fixed type spells a number or a boolean as a string on one side only, or may be an omitted zero.
    /// Or a `type` differs only in case.
    Undecidable,
    Equal,
}

/// What a value is to its parent.
#[derive(Clone, Copy, PartialEq)]
enum ValueRole {
    ListElement,
    /// The `name` or `type` of a list element.
    ElementKey,
    Other,
}

struct Difference<'a> {
    path: String,
    role: ValueRole,
    expected: &'a Value,
    actual: &'a Value,
}

/// Returns the value and the type of the field `key`. An omitted counter is zero, unless `expected` is `null`.
fn get_field<'a>(parent: &'a Value, schema: &'a Schema, key: &str, expected: &Value) -> (&'a Value, &'a Schema) {
    let Some(field) = schema.get_field(key) else { return (&parent[key], &Schema::Any) };
    let is_omitted = parent.is_object() && parent[key].is_null() && (expected.is_number() || expected.is_boolean());
    (field.omitted_value.as_ref().filter(|_| is_omitted).unwrap_or(&parent[key]), &field.schema)
}

/// Compares `actual` with all that `expected` names. Each listed element must match some element, in any order. `null`
/// stands for a missing field, and `[]` for a list that is empty or missing.
pub(super) fn compare(expected: &Value, actual: &Value, schema: &Schema) -> Comparison {
    let is_equal = match (expected, actual) {
        (Value::Object(fields), _) if actual.is_object() || (actual.is_null() && !fields.is_empty()) => {
            let has_parent = actual.is_object();
            let compare_field = |(key, expected): (&String, &Value)| {
                let (actual, schema) = get_field(actual, schema, key, expected);
                let is_zero = *expected == 0 || *expected == false;
                // A condition's type has no enum that would reveal `ready` for `Ready`.
                let differs_in_case = key == "type"
                    && expected.as_str().zip(actual.as_str()).is_some_and(|(a, b)| a != b && a.eq_ignore_ascii_case(b));
                match differs_in_case || is_zero && has_parent && actual.is_null() && *schema == Schema::Any {
                    true => Comparison::Undecidable,
                    false => compare(expected, actual, schema),
                }
            };
            return fields.iter().map(compare_field).min().unwrap_or(Comparison::Equal);
        }
        (Value::Array(elements), _) if elements.is_empty() => actual.is_null() || actual == expected,
        (Value::Array(expected_elements), Value::Array(actual_elements)) => {
            let schema = schema.get_element_schema();
            let find_best = |expected| actual_elements.iter().map(|actual| compare(expected, actual, &schema)).max();
            return expected_elements.iter().map(find_best).min().flatten().unwrap_or(Comparison::Different);
        }
        _ if matches!(schema, Schema::Quantity)
            && let Some(quantity) = Quantity::from_json(expected) =>
        {
            Quantity::from_json(actual) == Some(quantity)
        }
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::String(text), other) | (other, Value::String(text))
            if (other.is_number() && text.trim().parse::<f64>().is_ok())
                || (other.is_boolean() && text.to_ascii_lowercase().parse::<bool>().is_ok()) =>
        {
            return Comparison::Undecidable;
        }
        _ => expected == actual,
    };
    if is_equal { Comparison::Equal } else { Comparison::Different }
}

/// Whether `actual` has every field of `expected`, without a schema.
pub(crate) fn is_partial_match(expected: &Value, actual: &Value) -> bool {
    compare(expected, actual, &Schema::Any) != Comparison::Different
}

fn list_differences<'a>(
    path: &str,
    role: ValueRole,
    expected: &'a Value,
    actual: &'a Value,
    schema: &'a Schema,
) -> Vec<Difference<'a>> {
    match (expected, actual) {
        _ if compare(expected, actual, schema) == Comparison::Equal => Vec::new(),
        (Value::Object(fields), Value::Object(_)) => {
            let diff_field = |(key, expected): (&String, &'a Value)| {
                let (actual, schema) = get_field(actual, schema, key, expected);
                let is_key = role == ValueRole::ListElement && matches!(key.as_str(), "name" | "type");
                let field_role = if is_key { ValueRole::ElementKey } else { ValueRole::Other };
                list_differences(&format!("{path}.{key}"), field_role, expected, actual, schema)
            };
            fields.iter().flat_map(diff_field).collect()
        }
        (Value::Array(expected_elements), Value::Array(actual_elements))
            if !expected_elements.is_empty() && !actual_elements.is_empty() =>
        {
            let schema = if let Schema::List(element) = schema { element } else { &Schema::Any };
            let diff_closest_element = |expected| {
                let diff_element = |(index, actual): (usize, &'a Value)| {
                    let name = actual["type"].as_str().or(actual["name"].as_str());
                    let label = name.map_or(index.to_string(), String::from);
                    list_differences(&format!("{path}[{label}]"), ValueRole::ListElement, expected, actual, schema)
                };
                // An element is identified by its name or type, so one that differs in those is another element.
                let compute_distance = |differences: &Vec<Difference>| {
                    let keys = differences.iter().filter(|difference| difference.role == ValueRole::ElementKey);
                    (keys.count(), differences.len())
                };
                actual_elements.iter().enumerate().map(diff_element).min_by_key(compute_distance).unwrap_or_default()
            };
            expected_elements.iter().flat_map(diff_closest_element).collect()
        }
        _ => vec![Difference { path: path.into(), role, expected, actual }],
    }
}

/// Whether no value of `object` may be shown.
pub(super) fn is_sensitive(object: &Value) -> bool {
    matches!(object["kind"].as_str(), Some("Secret" | "SecretList" | "TokenRequest"))
}

/// Returns the error for an `actual` that does not match, with a diff. It is unknown if the comparison is undecidable.
pub(super) fn describe_mismatch(subject: &str, expected: &Value, actual: &Value, schema: &Schema) -> Error {
    let format_value = |value: &Value| match value {
        Value::Null => "(missing)".to_owned(),
        _ if is_sensitive(actual) => "(concealed)".to_owned(),
        _ => match value.to_string() {
            text if text.len() > MAX_SHOWN_BYTES => truncate_redacted(&text, MAX_SHOWN_BYTES) + "...",
            text => text,
        },
    };
    let mut error = match compare(expected, actual, schema) {
        Comparison::Undecidable => Error::unknown(format!(
            "{subject} cannot be compared, as a field is omitted, has another type or differs in case"
        )),
        _ => Error::failed(format!("{subject} does not match")),
    }
    .append_observed(" (- expected, + found)");
    let differences = list_differences("", ValueRole::Other, expected, actual, schema);
    for Difference { path, expected, actual, .. } in differences.iter().take(MAX_SHOWN_DIFFERENCES) {
        let path = path.trim_start_matches('.');
        error = error
            .append_input(format!("\n- {path}: {}", format_value(expected)))
            .append_observed(format!("\n+ {path}: {}", format_value(actual)));
    }
    if differences.len() > MAX_SHOWN_DIFFERENCES {
        error = error.append_observed(format!("\nand {} more", differences.len() - MAX_SHOWN_DIFFERENCES));
    }
    error
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };
    use serde_json::json;

    use super::*;

    fn matches(expected: &Value, actual: &Value) -> bool {
        compare(expected, actual, &Schema::Any) == Comparison::Equal
    }

    fn format_diff(expected: &Value, actual: &Value) -> String {
        describe_mismatch("it", expected, actual, &Schema::Any).to_string()
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::from),
            (0..3).prop_map(Value::from),
            "[ab]".prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[a-d]", inner), 0..4).prop_map(|fields| fields.into_iter().collect()),
            ]
        })
    }

    /// The value with its lists reversed, and with more in every map and in every list that has something.
    fn add_extra_fields(value: &Value) -> Value {
        match value {
            Value::Array(items) if !items.is_empty() => {
                items.iter().rev().map(add_extra_fields).chain([json!("extra")]).collect()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (key.clone(), add_extra_fields(field)))
                .chain([("z".into(), json!(1))])
                .collect(),
            _ => value.clone(),
        }
    }

    /// The value with its first leaf replaced by one that is never generated.
    fn change_one_leaf(value: &Value) -> Value {
        let mut copy = value.clone();
        match &mut copy {
            Value::Array(items) if !items.is_empty() => items[0] = change_one_leaf(&items[0]),
            Value::Object(fields) if !fields.is_empty() => {
                fields.values_mut().take(1).for_each(|field| *field = change_one_leaf(field))
            }
            leaf => *leaf = json!("spoiled"),
        }
        copy
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn extra_content_and_order_do_not_matter(value in values()) {
            prop_assert!(matches(&value, &value) && matches(&value, &add_extra_fields(&value)));
        }

        #[test]
        fn one_wrong_leaf_is_a_mismatch_with_a_diff(value in values()) {
            prop_assert!(!matches(&change_one_leaf(&value), &add_extra_fields(&value)));
            prop_assert!(format_diff(&change_one_leaf(&value), &value).contains("spoiled"));
        }

        #[test]
        fn there_is_a_diff_exactly_when_there_is_no_match(expected in values(), found in values()) {
            prop_assert_eq!(matches(&expected, &found), list_differences("", ValueRole::Other, &expected, &found, &Schema::Any).is_empty());
        }
    }

    #[test]
    fn a_list_is_compared_with_its_namesake() {
        let found = json!({"conditions": [{"type": "A", "status": "True"}, {"type": "Ready", "status": "False"}]});
        let diff = format_diff(&json!({"conditions": [{"type": "Ready", "status": "True"}]}), &found);
        assert!(
            diff.ends_with("- conditions[Ready].status: \"True\"\n+ conditions[Ready].status: \"False\""),
            "{diff}"
        );
    }

    #[test]
    fn type_that_differs_only_in_case_is_undecidable() {
        let compare_with = |name| compare(&json!([{"type": name}]), &json!([{"type": "Ready"}]), &Schema::Any);
        let expected = [Comparison::Equal, Comparison::Undecidable, Comparison::Different];
        assert_eq!(["Ready", "ready", "Other"].map(compare_with), expected);
    }

    #[test]
    fn emptiness_and_absence_can_be_asked_for() {
        assert!(matches(&json!({"a": null, "b": [], "c": 1.0}), &json!({"c": 1})));
        assert!(!matches(&json!({"a": null}), &json!({"a": 0})) && !matches(&json!([]), &json!([1])));
        assert!(!format_diff(&json!({"a": "x"}), &json!({"kind": "Secret", "a": "hunter2"})).contains("hunter2"));
    }
}
