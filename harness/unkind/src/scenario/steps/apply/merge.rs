//! The three-way merge for objects that server-side apply rejects.
//!
//! A strategic merge patch addresses list items by key, so it corrupts lists with duplicate keys. This merge pairs the
//! nth occurrence of a key with the nth occurrence in the other list.

use serde_json::Value;

/// Returns the field that identifies an item of the list `field_name`, if Kubernetes merges that list by key.
fn find_merge_key(field_name: &str, item: &Value) -> Option<&'static str> {
    match field_name {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets" | "webhooks" => {
            Some("name")
        }
        "ports" if item["containerPort"].is_null() => Some("port"),
        "ports" => Some("containerPort"),
        "volumeMounts" => Some("mountPath"),
        "hostAliases" => Some("ip"),
        "ownerReferences" => Some("uid"),
        _ => None,
    }
}

fn get_item_key<'a>(field_name: &str, item: &'a Value) -> Option<&'a Value> {
    item.get(find_merge_key(field_name, item)?)
}

/// Returns `live` with the fields of `desired`, and without the fields of `previous` that `desired` no longer has.
/// Fields that other clients or the apiserver set are retained.
pub(super) fn merge_three_way(previous: &Value, desired: &Value, live: &Value) -> Value {
    merge_field("", previous, desired, live)
}

fn merge_field(field_name: &str, previous: &Value, desired: &Value, live: &Value) -> Value {
    match (desired, live) {
        // A union: the defaults of the previous `type`, such as `rollingUpdate`, are invalid for the new one.
        (Value::Object(_), _)
            if field_name == "strategy" && desired.get("type").is_some_and(|name| *name != live["type"]) =>
        {
            desired.clone()
        }
        (Value::Object(desired_fields), Value::Object(live_fields)) => {
            let mut merged = live_fields.clone();
            for (name, previous_field) in previous.as_object().into_iter().flatten() {
                if !desired_fields.contains_key(name) {
                    // Other clients may have added entries to these maps.
                    if ["labels", "annotations"].contains(&name.as_str()) && live[name].is_object() {
                        merged[name] = merge_field(name, previous_field, &serde_json::json!({}), &live[name]);
                    } else {
                        merged.remove(name);
                    }
                }
            }
            for (name, field) in desired_fields {
                match field {
                    Value::Null => merged.remove(name),
                    _ => merged.insert(name.clone(), merge_field(name, &previous[name], field, &live[name])),
                };
            }
            merged.into()
        }
        (Value::Array(desired_items), Value::Array(live_items))
            if desired_items.iter().chain(live_items).all(|item| get_item_key(field_name, item).is_some()) =>
        {
            let previous_items = previous.as_array().map(Vec::as_slice).unwrap_or_default();
            merge_keyed_list(field_name, previous_items, desired_items, live_items).into()
        }
        _ => desired.clone(),
    }
}

fn merge_keyed_list(field_name: &str, previous: &[Value], desired: &[Value], live: &[Value]) -> Vec<Value> {
    let has_same_key = |left: &Value, right: &Value| get_item_key(field_name, left) == get_item_key(field_name, right);
    let merged = desired.iter().enumerate().map(|(index, item)| {
        let occurrence = desired[..index].iter().filter(|other| has_same_key(item, other)).count();
        let [previous_item, live_item] = [previous, live].map(|items| {
            items.iter().filter(|other| has_same_key(item, other)).nth(occurrence).unwrap_or(&Value::Null)
        });
        merge_field("", previous_item, item, live_item)
    });
    let foreign = live.iter().filter(|item| !previous.iter().chain(desired).any(|other| has_same_key(item, other)));
    merged.chain(foreign.cloned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_env(entries: &[(&str, &str)]) -> Value {
        json!({"env": entries.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Vec<_>>()})
    }

    #[test]
    fn duplicate_keys_follow_the_manifest_and_foreign_items_remain() {
        let previous = build_env(&[("A", "1"), ("A", "2"), ("B", "1")]);
        let live = build_env(&[("A", "1"), ("A", "2"), ("B", "1"), ("INJECTED", "1")]);
        for desired in [&[("A", "1"), ("A", "3")][..], &[("A", "2")], &[("C", "1"), ("C", "1")], &[]] {
            let expected = build_env(&[desired, &[("INJECTED", "1")]].concat());
            assert_eq!(merge_three_way(&previous, &build_env(desired), &live), expected);
        }
    }

    #[test]
    fn removed_fields_are_deleted_and_foreign_fields_remain() {
        let previous = json!({"annotations": {"own": "1"}, "args": ["a"], "paused": true});
        let live = json!({"annotations": {"own": "1", "revision": "2"}, "args": ["a"], "paused": true, "replicas": 3});
        let expected = json!({"annotations": {"revision": "2"}, "args": ["b"], "replicas": 3});
        assert_eq!(merge_three_way(&previous, &json!({"args": ["b"]}), &live), expected);
    }

    #[test]
    fn new_strategy_type_drops_the_previous_defaults() {
        let live = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}});
        let desired = json!({"strategy": {"type": "Recreate"}});
        assert_eq!(merge_three_way(&json!({}), &desired, &live), desired);
    }
}
