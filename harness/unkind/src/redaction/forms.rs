//! Derives, from a Secret, the strings in which its values can appear in messages and logs.

use std::sync::LazyLock;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use super::registry::register_string;

/// A shorter string is no credential, and occurs in ordinary text.
const MIN_BYTES: usize = 4;
/// The line width of the `base64` program.
const BASE64_LINE_BYTES: usize = 76;
const SENSITIVE_KEY: &str = "(?i:pass|pwd|secret|token|key|credential|auth)";

static SENSITIVE_KEY_PATTERN: LazyLock<Regex> = LazyLock::new(|| compile_regex(SENSITIVE_KEY));
/// A credential inside a configuration file or a URL, which a program may print alone.
static EMBEDDED_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let assignment =
        format!(r#"{SENSITIVE_KEY}[\w.-]*["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'{{\[]\S*))"#);
    compile_regex(&format!(r"{assignment}|://[^\s/:@]*:([^\s/]+)@"))
});
/// A line of a configuration file that has only punctuation, a key, or a key with a trivial value.
static STRUCTURAL_LINE: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(
        r#"^(?:[\s"'-]*[\w./-]+["']?\s*[:=]\s*(?:true|false|null|\w{1,3})?\W{0,3}|\[[\w. -]+\]|\W*|-----[A-Z ]+-----)$"#,
    )
});

fn compile_regex(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Registers `text` as it is, and as a JSON or Go string literal escapes it.
fn register_text(text: &str) {
    let text = text.trim();
    if text.len() < MIN_BYTES || ["true", "false", "null"].contains(&text) {
        return;
    }
    let escape = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let escaped = escape(text);
    let html_safe = escaped.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e");
    [text, &escape(&escaped), &escaped, &html_safe].into_iter().for_each(register_string);
}

/// Registers one secret value in each form that unkind recognizes.
pub(crate) fn register_value(value: &[u8]) {
    if value.len() < MIN_BYTES {
        return;
    }
    let (text, encoded) = (String::from_utf8_lossy(value), BASE64_STANDARD.encode(value));
    register_text(&text);
    register_string(&encoded);
    // A large value that is not multi-line text is an archive, such as a Helm release, whose parts reveal nothing alone.
    if value.len() > 64 << 10 && (str::from_utf8(value).is_err() || !text.trim().contains('\n')) {
        return;
    }
    for line in encoded.as_bytes().chunks(BASE64_LINE_BYTES).filter(|line| line.len() >= 2 * MIN_BYTES) {
        register_string(&String::from_utf8_lossy(line));
    }
    if text.trim().contains('\n') {
        text.lines().map(str::trim).filter(|line| !is_structural(line)).for_each(register_text);
    }
    for captures in EMBEDDED_CREDENTIAL.captures_iter(&text) {
        captures.iter().skip(1).flatten().for_each(|credential| register_text(credential.as_str()));
    }
}

fn is_structural(line: &str) -> bool {
    // The padding of a long base64 line is not the `=` of an assignment.
    let is_base64_line = line.len() >= 16 && line.ends_with('=') && !line.contains(['_', ' ', '.']);
    STRUCTURAL_LINE.is_match(line) && !is_base64_line
}

/// Registers every scalar in `value`, which has the wrong type if the API is about to reject it.
fn register_scalars(value: &Value, is_encoded: bool) {
    match value {
        Value::String(text) => match BASE64_STANDARD.decode(text.trim()) {
            Ok(decoded) if is_encoded => register_value(&decoded),
            _ => register_value(text.as_bytes()),
        },
        Value::Number(number) => register_value(number.to_string().as_bytes()),
        Value::Array(items) => items.iter().for_each(|item| register_scalars(item, is_encoded)),
        Value::Object(fields) => fields.values().for_each(|field| register_scalars(field, is_encoded)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn register_secret_fields(secret: &Value) {
    let namespace = secret["metadata"]["namespace"].as_str().unwrap_or("default");
    let is_bootstrap_token = secret["type"] == "bootstrap.kubernetes.io/token";
    for (field, is_encoded) in [("data", true), ("stringData", false)] {
        let Some(entries) = secret[field].as_object() else {
            register_scalars(&secret[field], is_encoded);
            continue;
        };
        let encode = |text: &str| if is_encoded { BASE64_STANDARD.encode(text) } else { text.into() };
        for (key, value) in entries {
            // A namespace's name is in nearly every message, and is not confidential.
            let is_namespace = [namespace, "default"].into_iter().any(|name| *value == encode(name));
            let is_public =
                (is_namespace && !SENSITIVE_KEY_PATTERN.is_match(key)) || (is_bootstrap_token && key != "token-secret");
            if !is_public {
                register_scalars(value, is_encoded);
            }
        }
    }
}

/// Registers the values of `object` if it is a Secret.
pub(crate) fn register_secret_object(object: &Value) {
    if object["kind"] == "Secret" {
        register_secret_fields(object);
    }
}

/// Registers the values that a request writes to a Secret. The API quotes them if it rejects the request.
pub(crate) fn register_request_body(path: &str, body: &[u8]) {
    if !matches!(path.split('/').collect::<Vec<_>>()[..], ["", "api", "v1", "namespaces", _, "secrets", ..]) {
        return;
    }
    match serde_json::from_slice(body).unwrap_or_default() {
        Value::Array(patch_operations) => {
            for operation in &patch_operations {
                let field = operation["path"].as_str().and_then(|pointer| pointer.split('/').nth(1));
                if let Some(field @ ("data" | "stringData")) = field {
                    register_scalars(&operation["value"], field == "data");
                }
            }
        }
        secret => register_secret_fields(&secret),
    }
}
