//! Keeps private keys, tokens and the values of Secrets out of everything that unkind prints or saves.
//!
//! Text is redacted once, where it leaves a run: in the recorder and in the evidence. Until then it stays intact, so
//! that a verdict does not depend on the values of Secrets. Truncation would leave a part of a secret that is no longer
//! recognizable, so it goes through this module too.

mod forms;
mod registry;
mod shapes;

use std::ops::Range;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use forms::{register_request_body, register_secret_object, register_value};

const PLACEHOLDER: &str = "(concealed)";
/// The fields of events and results that hold free text. The others identify runs and steps, and must stay intact.
const MESSAGE_FIELDS: [&str; 6] = ["message", "observedMessage", "reason", "summary", "description", "lines"];
/// The fields that identify a Kubernetes object. The API shows them to clients that cannot read Secrets.
const IDENTIFIER_FIELDS: [&str; 6] = ["apiVersion", "kind", "name", "namespace", "uid", "nodeName"];

/// Returns the byte ranges of the secrets in `text`, sorted and disjoint.
fn find_secrets(text: &str) -> Vec<Range<usize>> {
    let mut ranges = registry::find_registered(text);
    ranges.extend(shapes::find_credentials(text));
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, previous| {
        let overlaps = next.start <= previous.end;
        previous.end = if overlaps { previous.end.max(next.end) } else { previous.end };
        overlaps
    });
    ranges
}

/// Returns `text` with a placeholder for each secret.
pub(crate) fn redact_text(text: &str) -> String {
    let (mut redacted, mut offset) = (String::with_capacity(text.len()), 0);
    for range in find_secrets(text) {
        redacted.extend([&text[offset..range.start], PLACEHOLDER]);
        offset = range.end;
    }
    redacted + &text[offset..]
}

fn find_secret_across(text: &str, index: usize) -> Option<Range<usize>> {
    if index == 0 || index == text.len() {
        return None;
    }
    find_secrets(text).into_iter().find(|range| range.start < index && index < range.end)
}

/// Returns the first `max_bytes` of `text`. A secret that the cut would split is redacted first.
pub(crate) fn truncate_redacted(text: &str, max_bytes: usize) -> String {
    let end = text.floor_char_boundary(max_bytes);
    match find_secret_across(text, end) {
        Some(secret) => format!("{}{PLACEHOLDER}", &text[..secret.start]),
        None => text[..end].into(),
    }
}

/// Returns the last `max_bytes` of `text`. A secret that the cut would split is redacted first.
pub(crate) fn truncate_start_redacted(text: &str, max_bytes: usize) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(max_bytes));
    match find_secret_across(text, start) {
        Some(secret) => format!("{PLACEHOLDER}{}", &text[secret.end..]),
        None => text[start..].into(),
    }
}

/// Redacts each string whose nearest key `is_selected` accepts. Keys and structure stay intact.
fn redact_strings(value: &mut Value, key: &str, is_selected: fn(&str) -> bool) {
    match value {
        Value::String(text) if is_selected(key) => *text = redact_text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_strings(item, key, is_selected)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| redact_strings(field, key, is_selected)),
        _ => {}
    }
}

/// Redacts a Kubernetes object, or a list of them.
pub(crate) fn redact_object(mut object: Value) -> Value {
    redact_strings(&mut object, "", |key| !IDENTIFIER_FIELDS.contains(&key));
    object
}

/// Returns a copy of an event or a result with its messages redacted.
pub(crate) fn redact_messages<T: Serialize + DeserializeOwned>(record: &T) -> T {
    let mut value = serde_json::json!(record);
    redact_strings(&mut value, "", |key| MESSAGE_FIELDS.contains(&key));
    serde_json::from_value(value).expect("redaction changes only strings")
}

#[cfg(test)]
mod tests {
    use base64::{Engine as _, prelude::BASE64_STANDARD};
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_tokens_and_registered_values_are_redacted() {
        register_secret_object(&json!({"kind": "Secret", "data": {"password": "aHVudGVyIjIK"}}));
        let key = crate::pki::generate_rsa_key().0;
        let encoded_key = BASE64_STANDARD.encode(&key);
        let key_tail = crate::model::get_last_lines(&key, 4);
        let bootstrap_token = "abcdef.0123456789abcdef";
        for leak in [r#"hunter"2"#, r#"hunter\"2"#, "aHVudGVyIjIK", key.trim(), key_tail, &encoded_key, bootstrap_token]
        {
            assert_eq!(redact_text(&format!("a: {leak}, b")), "a: (concealed), b");
        }
    }

    #[test]
    fn secret_that_holds_yaml_hides_its_values_and_not_its_structure() {
        let config = "metadata:\n  name: yaml-sample\nspec:\n  replicas: 1\n  password: \"yaml-c0ffee\"\n";
        register_secret_object(&json!({"kind": "Secret", "stringData": {"config": config, "username": "default"}}));
        let harmless = "metadata:\nspec:\n  replicas: 1\n  namespace: default";
        assert_eq!(redact_text(harmless), harmless);
        assert_eq!(redact_text(config).trim(), PLACEHOLDER);
        assert_eq!(redact_text("login with yaml-c0ffee failed"), "login with (concealed) failed");
    }

    #[test]
    fn unterminated_key_does_not_hide_later_lines() {
        let key = crate::pki::generate_rsa_key().0;
        let first_lines = key.lines().take(4).collect::<Vec<_>>().join("\n");
        assert_eq!(redact_text(&format!("{first_lines}\nnext line\n")), "(concealed)\nnext line\n");
        assert_eq!(redact_text(&key[..200]), PLACEHOLDER);
    }

    #[test]
    fn lines_of_a_large_value_are_redacted() {
        let lines = (0..4000).map(|index| format!("insert large-c0ffee-{index};\n"));
        register_value(lines.collect::<String>().as_bytes());
        assert_eq!(redact_text("error at insert large-c0ffee-3999;"), "error at (concealed)");
    }

    #[test]
    fn object_keeps_its_keys_and_identifiers() {
        register_value(b"wordpress");
        let pod = json!({"metadata": {"name": "wordpress"}, "wordpress": [{"value": "wordpress"}]});
        let expected = json!({"metadata": {"name": "wordpress"}, "wordpress": [{"value": PLACEHOLDER}]});
        assert_eq!(redact_object(pod), expected);
    }

    #[test]
    fn short_word_is_redacted_only_as_a_whole_word() {
        register_value(b"cont");
        assert_eq!(redact_text("container: user=cont"), "container: user=(concealed)");
    }

    #[test]
    fn credentials_inside_a_value_are_redacted_alone() {
        register_value(b"postgres://app:url-c0ffee@db:5432/shop");
        register_value(br#"{"auths":{"registry":{"password":"json-c0ffee"}}}"#);
        assert_eq!(redact_text("url-c0ffee json-c0ffee"), "(concealed) (concealed)");
    }

    #[test]
    fn values_of_a_rejected_request_are_registered_whatever_their_type() {
        let body = json!({"stringData": {"a": ["list-c0ffee"], "b": 73105524}, "data": {"c": "not base64 c0ffee!"}});
        register_request_body("/api/v1/namespaces/default/secrets/db", body.to_string().as_bytes());
        let patch = json!([{"op": "add", "path": "/stringData/d", "value": "patch-c0ffee"}]);
        register_request_body("/api/v1/namespaces/default/secrets/db", patch.to_string().as_bytes());
        for leak in ["list-c0ffee", "73105524", "not base64 c0ffee!", "patch-c0ffee"] {
            assert_eq!(redact_text(leak), PLACEHOLDER);
        }
    }

    #[test]
    fn secret_that_another_client_sent_is_redacted_in_the_rejection() {
        for message in [
            r#"(default/db; /v1, Kind=Secret): .stringData.a: expected string, got &value.valueUnstructured{Value:"zq7"}"#,
            r#"patch: Invalid value: "{\"data\":{\"a\":\"zq7\"},\"kind\":\"Secret\"}": illegal base64 data"#,
            r#"patch: Invalid value: "map[stringData:map[a:[zq7]]]": unrecognized type: string"#,
        ] {
            assert!(!redact_text(message).contains("zq7"), "{}", redact_text(message));
        }
        let config_map_message = "(default/a; /v1, Kind=ConfigMap): .data.a: expected string, got 1";
        assert_eq!(redact_text(config_map_message), config_map_message);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 64, ..Config::default() })]

        #[test]
        fn truncation_leaves_no_part_of_a_secret(secret in "[QXZÜ]{8,150}", padding in "[aé ]{0,40}", max_bytes in 0..250_usize) {
            register_value(secret.as_bytes());
            let text = format!("{padding}={secret} {padding}");
            for truncated in [truncate_redacted(&text, max_bytes), truncate_start_redacted(&text, max_bytes)] {
                prop_assert!(!redact_text(&truncated).contains(['Q', 'X', 'Z', 'Ü']), "{}", truncated);
            }
        }
    }
}
