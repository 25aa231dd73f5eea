//! Finds valid YAML that drops or changes what its author wrote: tags, anchors, comments, nulls and decimal file modes.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, Tag};

use crate::model::Error;

/// Keys whose value is text that an assertion compares or searches for.
const ASSERTION_KEYS: [&str; 7] = ["output", "pattern", "symptom", "because", "fails", "content", "value"];
/// Keys that hold the user's own data, in which `null` has a meaning.
const DATA_KEYS: [&str; 10] =
    ["set", "matches", "merge", "strategic", "json", "flags", "objects", "body", "claims", "values"];
/// Keys whose absence weakens no assertion.
const NULLABLE_KEYS: [&str; 7] = ["description", "tags", "report", "fix", "services", "images", "except"];
const STANDARD_TAGS: [&str; 10] = ["str", "int", "float", "bool", "null", "map", "seq", "binary", "timestamp", "merge"];
const QUOTE_HINT: &str = "put the whole value in quotes";

/// A validation error at a byte offset of the file.
pub(super) type Finding = (usize, Error);

/// A collection that the parser has entered and not left.
enum Collection {
    Sequence,
    /// `key` is set, with the offset of its end, while its value is being parsed.
    Mapping {
        key: Option<(String, usize)>,
    },
}

struct Linter<'a> {
    text: &'a str,
    collections: Vec<Collection>,
    /// The values of anchored scalars, by anchor ID.
    anchored_scalars: BTreeMap<usize, String>,
    /// Findings that apply unless an alias refers to the anchor, by anchor ID.
    unused_anchors: BTreeMap<usize, Finding>,
    findings: Vec<Finding>,
}

/// Returns the findings in `text`, which has no byte order mark. Syntax errors are left to the deserializer.
pub(super) fn lint_source(text: &str) -> Vec<Finding> {
    let mut linter = Linter {
        text,
        collections: Vec::new(),
        anchored_scalars: BTreeMap::new(),
        unused_anchors: BTreeMap::new(),
        findings: Vec::new(),
    };
    for parsed in Parser::new_from_str(text) {
        let Ok((event, span)) = parsed else { return linter.findings };
        linter.visit_event(&event, span);
    }
    linter.findings.extend(linter.unused_anchors.into_values());
    linter.findings.sort_by_key(|(offset, _)| *offset);
    linter.findings
}

fn parse_octal_mode(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0o").or(text.starts_with('0').then_some(text))?;
    u32::from_str_radix(digits, 8).ok()
}

/// Returns whether `keys`, from the root of the document, lead to the `mode` of a `writeFile` step.
fn is_file_mode(keys: &[&str]) -> bool {
    keys.ends_with(&["writeFile", "mode"]) && !keys.iter().any(|key| DATA_KEYS.contains(key))
}

/// Returns whether `comment`, which follows the unquoted `value` after `padding`, is likely the rest of that value.
fn is_value_remainder(keys: &[&str], value: &str, padding: &str, comment: &str) -> bool {
    let key = keys.last().copied().unwrap_or_default();
    if key == "command" && comment.contains(['"', '\'']) && shlex::split(value).is_none() {
        return true;
    }
    let is_text = value.contains(' ') || !value.starts_with(|first: char| first.is_ascii_digit());
    let is_asserted = ASSERTION_KEYS.contains(&key) || keys.contains(&"matches");
    match comment.trim_start_matches('#').chars().next() {
        Some(first) if first.is_ascii_digit() => is_text || ASSERTION_KEYS.contains(&key),
        Some(first) if !first.is_whitespace() => is_asserted && is_text && padding == " " && !value.ends_with('$'),
        _ => false,
    }
}

impl Linter<'_> {
    fn list_keys(&self) -> Vec<&str> {
        let keys = self.collections.iter().filter_map(|collection| match collection {
            Collection::Mapping { key: Some((key, _)) } if key != "<<" => Some(key.as_str()),
            _ => None,
        });
        keys.collect()
    }

    fn visit_event(&mut self, event: &Event, span: Span) {
        let range = span.byte_range().unwrap_or_default();
        if let Some(tag) = event.tag() {
            self.check_tag(tag, span.tag_start().and_then(|start| start.byte_offset()).unwrap_or(range.start));
        }
        let is_key = matches!(self.collections.last(), Some(Collection::Mapping { key: None }));
        let value = match event {
            Event::MappingStart { .. } => return self.collections.push(Collection::Mapping { key: None }),
            Event::SequenceStart { .. } => return self.collections.push(Collection::Sequence),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                self.collections.pop();
                None
            }
            Event::Alias { anchor_id, .. } => {
                self.unused_anchors.remove(anchor_id);
                self.anchored_scalars.get(anchor_id).cloned()
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                if *anchor_id != 0 {
                    self.anchored_scalars.insert(*anchor_id, value.to_string());
                }
                match style {
                    ScalarStyle::Plain { implicit: true, .. } if !is_key => self.check_omitted_value(),
                    ScalarStyle::Plain { .. } if !is_key => {
                        self.check_trailing_comment(value, range.end);
                        self.check_anchor(*anchor_id, range.start);
                    }
                    _ => {}
                }
                Some(value.to_string())
            }
            _ => return,
        };
        if let Some(value) = value.as_deref().filter(|_| !is_key) {
            self.check_file_mode(value, range.start);
        }
        if let Some(Collection::Mapping { key }) = self.collections.last_mut() {
            *key = key.is_none().then(|| (value.unwrap_or_default(), range.end));
        }
    }

    /// The message leaves out `text` where it may be part of a credential.
    fn describe_dropped_text(&self, text: &str, syntax: &str) -> Error {
        let is_sensitive = self.list_keys().iter().any(|key| ["data", "stringData", "token"].contains(key));
        let subject = if is_sensitive { "the text here".into() } else { format!("`{text}`") };
        Error::invalid(format!("YAML parses {subject} as {syntax}, and drops it from the value"))
    }

    fn check_tag(&mut self, tag: &Tag, offset: usize) {
        let suffix = tag.suffix_in_namespace("tag:yaml.org,2002:");
        if suffix.is_none_or(|suffix| !STANDARD_TAGS.contains(&suffix.as_ref())) {
            let token = self.text[offset..].split_whitespace().next().unwrap_or_default();
            let error = self.describe_dropped_text(token, "a tag");
            self.findings.push((offset, error.with_hint(QUOTE_HINT)));
        }
    }

    fn check_anchor(&mut self, anchor_id: usize, value_start: usize) {
        if anchor_id == 0 {
            return;
        }
        let prefix = self.text[..value_start].trim_end();
        let token = prefix.rsplit([' ', '\t', '\n']).next().unwrap_or_default();
        let Some(name) = token.strip_prefix('&') else { return };
        let is_identifier = name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
        if !is_identifier || self.list_keys().last().is_some_and(|key| ASSERTION_KEYS.contains(key)) {
            let error = self
                .describe_dropped_text(token, "an anchor")
                .with_hint(format!("{QUOTE_HINT}, or remove the unused anchor"));
            self.unused_anchors.insert(anchor_id, (prefix.len() - token.len(), error));
        }
    }

    fn check_trailing_comment(&mut self, value: &str, value_end: usize) {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([ \t]+)(#[^\r\n]*)").unwrap());
        if let Some(captures) = COMMENT.captures(&self.text[value_end..])
            && is_value_remainder(&self.list_keys(), value, &captures[1], &captures[2])
        {
            self.report_comment(value_end + captures[1].len(), &captures[2]);
        }
    }

    fn check_omitted_value(&mut self) {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([ \t]*:[ \t]+)(#+[^#\s][^\r\n]*)").unwrap());
        let Some(Collection::Mapping { key: Some((key, key_end)) }) = self.collections.last() else { return };
        let remainder = &self.text[*key_end..];
        if let Some(captures) = COMMENT.captures(remainder) {
            self.report_comment(key_end + captures[1].len(), &captures[2]);
        } else if remainder.trim_start().starts_with([',', '}']) && self.list_keys().contains(&"matches") {
            let error = Error::invalid(format!("YAML parses `{key}` as a key without a value"))
                .with_hint(format!("a comma ends an unquoted value; {QUOTE_HINT}, or write `{key}: null`"));
            self.findings.push((key_end.saturating_sub(key.len()), error));
        }
    }

    fn report_comment(&mut self, offset: usize, comment: &str) {
        let error = self
            .describe_dropped_text(comment, "a comment")
            .with_hint(format!("{QUOTE_HINT}, or put a space after the `#` of a comment"));
        self.findings.push((offset, error));
    }

    fn check_file_mode(&mut self, value: &str, offset: usize) {
        if is_file_mode(&self.list_keys()) && parse_octal_mode(value).is_none() {
            let error = Error::invalid(format!("`mode` must be octal with a leading zero, got `{value}`"))
                .with_hint("a number without the zero is decimal; write a mode such as `0600`, or `\"0600\"` in JSON");
            self.findings.push((offset, error));
        }
    }
}

/// Calls `visit` with the path and value of each field of `value`, except those inside the user's own data.
fn visit_fields(value: &mut Value, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &mut Value)) {
    let children: Vec<(String, &mut Value)> = match value {
        Value::Array(items) => items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(entries) => entries.iter_mut().map(|(key, child)| (key.clone(), child)).collect(),
        _ => return,
    };
    for (key, child) in children {
        let is_data = DATA_KEYS.contains(&key.as_str());
        path.push(key);
        visit(path, child);
        if !is_data {
            visit_fields(child, path, visit);
        }
        path.pop();
    }
}

/// Converts each quoted octal `mode` to its number, because JSON has no octal literals.
pub(super) fn convert_quoted_modes(document: &mut Value) {
    visit_fields(document, &mut Vec::new(), &mut |path, value| {
        if let Some(mode) = value.as_str().and_then(parse_octal_mode)
            && is_file_mode(&Vec::from_iter(path.iter().map(String::as_str)))
        {
            *value = mode.into();
        }
    });
}

/// The inverse of [`convert_quoted_modes`], because a decimal `mode` is rejected.
pub(super) fn quote_modes(mut document: Value) -> Value {
    visit_fields(&mut document, &mut Vec::new(), &mut |path, value| {
        if let Some(mode) = value.as_u64()
            && is_file_mode(&Vec::from_iter(path.iter().map(String::as_str)))
        {
            *value = format!("0{mode:o}").into();
        }
    });
    document
}

/// Returns the paths of the null fields that the deserializer would treat as omitted.
pub(super) fn find_null_fields(document: &mut Value) -> Vec<Vec<String>> {
    let mut null_paths = Vec::new();
    visit_fields(document, &mut Vec::new(), &mut |path, value| {
        if value.is_null() && path.last().is_some_and(|key| !NULLABLE_KEYS.contains(&key.as_str())) {
            null_paths.push(path.to_vec());
        }
    });
    null_paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_text_is_reported_at_its_offset() {
        for (text, expected_remainder) in [
            ("command: ! kubectl get pods", "! kubectl get pods"),
            ("é: ü\ncommand: !test -e x", "!test -e x"),
            ("selector: !canary\n", "!canary\n"),
            ("cel: !has(object.a) == true", "!has(object.a) == true"),
            ("args: [a, !b c]", "!b c]"),
            ("command: !!last word", "!!last word"),
            ("output: &amp more", "&amp more"),
            ("command: &>/dev/null true", "&>/dev/null true"),
            ("output: #1", "#1"),
            ("output: #1\r\nnext: a", "#1\r\nnext: a"),
            ("symptom: error #42", "#42"),
            ("name: issue  #42", "#42"),
            ("pattern: joined #general", "#general"),
            ("command: grep ' # ' file", "# ' file"),
            ("matches:\n  color: #fff\n  size: 1", "#fff\n  size: 1"),
            ("matches: {message: one, two}", "two}"),
            ("writeFile: {mode: 400}", "400}"),
            ("writeFile: {mode: 0x1ff}", "0x1ff}"),
            ("writeFile: {mode: 0408}", "0408}"),
            ("writeFile: {<<: {mode: 400}}", "400}}"),
            ("a: &m 400\nwriteFile: {mode: *m}", "*m}"),
        ] {
            let remainders: Vec<&str> = lint_source(text).iter().map(|(offset, _)| &text[*offset..]).collect();
            assert_eq!(remainders, [expected_remainder], "{text}");
        }
    }

    #[test]
    fn dropped_secret_value_is_not_quoted() {
        for value in ["!c0ffee", "&c0ffee! text", "#c0ffee"] {
            let findings = lint_source(&format!("stringData:\n  password: {value}\n"));
            assert!(findings.len() == 1 && !findings[0].1.to_string().contains("c0ffee"), "{findings:?}");
        }
    }

    #[test]
    fn ordinary_yaml_has_no_findings() {
        for text in [
            "command: '! kubectl get pods' #1",
            "command: |\n  ! true #1\n",
            "command: test ! -e x # it's gone",
            "command: kubectl get pods #all of them",
            "output: !!str 42",
            "output: a#1",
            "output: ready # the last line",
            "output: ready ## the last line",
            "output: ^ready$ #anchored",
            "output: &text ready\npattern: *text",
            "within: &unused 60s #2x the p95",
            "steps: #1\n  - a",
            "matches:\n  a: # absent\n  b: null\n  c: ~\n  d: 3 #replicas",
            "writeFile: {mode: 0400}\nrestart: {mode: fast}",
            "writeFile: {mode: 0o600}",
            "writeFile: {mode: 0}",
            "objects: [{writeFile: {mode: 420}}]",
        ] {
            assert!(lint_source(text).is_empty(), "{text}: {:?}", lint_source(text));
        }
    }

    #[test]
    fn null_is_reported_only_where_it_omits_a_field() {
        let mut document = serde_json::json!({"description": null, "steps": [
            {"object": {"matches": null}}, {"object": {"matches": {"output": null}}}, {"setFlags": {"flags": {"v": null}}},
        ]});
        assert_eq!(find_null_fields(&mut document), [["steps", "0", "object", "matches"]]);
    }
}
