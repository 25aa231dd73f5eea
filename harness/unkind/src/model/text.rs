//! Helpers for messages, shells and cache keys.

use std::sync::LazyLock;

use aws_lc_rs::digest::{Context, SHA256};
use regex::{Captures, Regex};

use crate::model::Error;

/// The choice that `typed` was most likely meant to be.
pub fn suggest_name<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |choice: &str| {
        let choice = choice.to_lowercase();
        let contained = typed.len() > 3 && (choice.contains(&typed) || typed.contains(&choice));
        strsim::normalized_damerau_levenshtein(&typed, &choice) + if contained { 0.3 } else { 0.0 }
    };
    let scored = choices.into_iter().map(|choice| (likeness(choice), choice));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// The error for a name that is none of the choices, with the likely one or else all of them.
pub fn build_unknown_name_error<S: AsRef<str>>(what: &str, typed: &str, choices: impl IntoIterator<Item = S>) -> Error {
    let choices: Vec<S> = choices.into_iter().collect();
    let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
    let error = Error::invalid(format!("unknown {what} `{typed}`"));
    match suggest_name(typed, choices.iter().copied()) {
        Some(likely) => error.with_hint(format!("did you mean `{likely}`?")),
        None if choices.is_empty() => error.with_hint("none is defined at this point"),
        None => error.with_hint(format!("choose from {}", choices.join(", "))),
    }
}

/// Escapes control characters and CI workflow commands, so that `text` controls neither a terminal nor a CI job.
///
/// It covers `::name::` at the start of a line and `##[name]` (GitHub), `##vso[` (Azure), `##teamcity[`, and GitLab's
/// section markers. The result is unchanged by a second call.
pub fn escape_control_characters(text: &str) -> String {
    // Format characters are included because .NET's string search, which two of the runners use, ignores them.
    static INVISIBLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u{fffe}\u{ffff}--\n\t]").unwrap());
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?mi)(^[\s--\n]*)(::)|(##[a-z]*)(\[)|(section_(?:start|end))(:)").unwrap());
    let text = INVISIBLE.replace_all(text, |captures: &Captures| captures[0].escape_default().to_string());
    COMMAND.replace_all(&text, r"${1}${3}${5}\${2}${4}${6}").into_owned()
}

pub(crate) fn get_last_lines(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    text.rmatch_indices('\n').nth(count - 1).map_or(text, |(position, _)| &text[position + 1..])
}

/// The text as one word of a shell command.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A hex digest of the parts, in which their boundaries count.
pub(crate) fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.as_ref().len() as u64).to_le_bytes());
        context.update(part.as_ref());
    }
    hex::encode(context.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_get_a_suggestion_and_others_the_list() {
        let choices = ["etcd", "kube-apiserver", "kubelet"];
        assert!(
            build_unknown_name_error("component", "apiserver", choices)
                .to_string()
                .ends_with("did you mean `kube-apiserver`?")
        );
        assert!(build_unknown_name_error("component", "ectd", choices).to_string().ends_with("did you mean `etcd`?"));
        assert!(
            build_unknown_name_error("component", "dns", choices)
                .to_string()
                .ends_with("etcd, kube-apiserver, kubelet")
        );
    }

    #[test]
    fn escape_sequences_are_spelt_out() {
        assert_eq!(escape_control_characters("a\x1b[2J\rb\n"), "a\\u{1b}[2J\\rb\n");
    }

    #[test]
    fn workflow_commands_are_escaped_once() {
        for (text, expected) in [
            ("::error::a\n \t\u{a0}::add-mask::b", "\\::error::a\n \t\u{a0}\\::add-mask::b"),
            ("a\r::error::b\u{2028}::c", r"a\r::error::b\u{2028}::c"),
            ("\u{200b}::error::a #\u{ad}#[error]", r"\u{200b}::error::a #\u{ad}#[error]"),
            ("a ###[error] ##VSO[task.complete] ##teamcity[b]", r"a ###\[error] ##VSO\[task.complete] ##teamcity\[b]"),
            ("section_end:1:a\r\x1b[0K", r"section_end\:1:a\r\u{1b}[0K"),
            ("dial [::1]:443 std::io ## é [a]", "dial [::1]:443 std::io ## é [a]"),
        ] {
            assert_eq!(escape_control_characters(text), expected);
            assert_eq!(escape_control_characters(expected), expected);
        }
    }

    #[test]
    fn quoted_text_reaches_a_shell_unchanged() {
        let text = "it's $(exit 1) `x` \\ \"y\"\n*";
        let script = format!("printf %s {}", shell_quote(text));
        assert_eq!(std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout, text.as_bytes());
    }
}
