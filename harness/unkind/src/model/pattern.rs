//! Regular expressions in plans.

use std::{
    fmt,
    sync::{LazyLock, OnceLock},
};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

/// Lines that have no character in common, and one with all of ASCII. A regex that matches each selects nothing.
static SAMPLE_TEXTS: LazyLock<[String; 4]> =
    LazyLock::new(|| ["q".repeat(20), "7".repeat(20), "Ж".repeat(20), String::from_iter(' '..='~').repeat(100)]);

/// A regular expression, searched for anywhere in a text. `^` and `$` match at each line.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pattern {
    source: String,
    // Compiled on first use, so that a bad one is reported by the check with the plan's other problems.
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl Pattern {
    /// Unlike a failure message, an output or a log line can be as short as these.
    pub(crate) const SHORT_SAMPLES: &[&str] = &["", " ", "q"];

    pub(crate) fn regex(&self) -> Result<&Regex> {
        let compiled = self.compiled.get_or_init(|| RegexBuilder::new(&self.source).multi_line(true).build());
        compiled.as_ref().map_err(|error| {
            // `regex::Error` has only a multi-line rendering of a syntax error.
            let cause = match regex_syntax::parse(&self.source) {
                Err(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
                Err(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
                _ => error.to_string(),
            };
            Error::invalid(format!("bad regex `{}`: {cause}", self.source))
        })
    }

    /// Whether `text` contains a match. A pattern that accepts the empty string, such as `^$`, does not match after the
    /// final newline, nor at a blank line of a text that has other lines.
    /// A line may end in CRLF.
    pub fn is_in(&self, text: &str) -> Result<bool> {
        let strip_carriage_returns = || text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
        Ok(self.search_text(text)? || text.contains('\r') && self.search_text(&strip_carriage_returns())?)
    }

    /// Rejects a pattern that is invalid, or that matches all of `SAMPLE_TEXTS` and `extra_samples`.
    pub(crate) fn require_selective(&self, extra_samples: &[&str]) -> Result<()> {
        let regex = self.regex()?;
        let mut samples = SAMPLE_TEXTS.iter().map(String::as_str).chain(extra_samples.iter().copied());
        if !samples.all(|text| regex.is_match(text)) {
            return Ok(());
        }
        Err(Error::invalid(format!("the regex `{self}` matches any text, so it asserts nothing")).with_hint(
            "name the expected text; check for an empty alternative of `|`, and for `*` or `?` on all of it",
        ))
    }

    /// Whether the pattern, or one of its alternatives, needs a newline to match.
    pub(crate) fn requires_newline(&self) -> bool {
        fn has_newline(node: &Hir) -> bool {
            match node.kind() {
                HirKind::Literal(literal) => literal.0.contains(&b'\n'),
                HirKind::Capture(capture) => has_newline(&capture.sub),
                HirKind::Repetition(repetition) => repetition.min > 0 && has_newline(&repetition.sub),
                HirKind::Concat(parts) => parts.iter().any(has_newline),
                HirKind::Alternation(parts) => parts.iter().all(has_newline),
                HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => false,
            }
        }
        regex_syntax::parse(&self.source).is_ok_and(|root| match root.kind() {
            HirKind::Alternation(parts) => parts.iter().any(has_newline),
            _ => has_newline(&root),
        })
    }

    fn search_text(&self, text: &str) -> Result<bool> {
        let regex = self.regex()?;
        Ok(regex.find_iter(text).any(|found| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let is_after_final_newline = found.start() == text.len() && before.ends_with('\n');
            let is_blank_line = found.as_str().trim().is_empty()
                && (before.is_empty() || before.ends_with('\n'))
                && (after.is_empty() || after.starts_with('\n'));
            !(is_after_final_newline || is_blank_line && !text.trim().is_empty() && regex.is_match(""))
        }))
    }
}

impl From<&str> for Pattern {
    fn from(source: &str) -> Self {
        Self { source: source.into(), compiled: OnceLock::new() }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn pattern_for_empty_text_rejects_other_text() {
        for source in ["^$", r"^\s*$", "^[0-9]*$", "^(none)?$"] {
            let is_match = |text| Pattern::from(source).is_in(text).unwrap();
            assert_eq!(["", "\n"].map(is_match), [true; 2], "{source}");
            assert_eq!(["a", "a\n", "\na", "a\n\n", "a\n\n \nb\n"].map(is_match), [false; 5], "{source}");
        }
    }

    #[test]
    fn syntax_error_is_reported_on_one_line() {
        assert_eq!(Pattern::from("(a").is_in("a").unwrap_err().to_string(), "bad regex `(a`: unclosed group");
    }

    #[test]
    fn line_may_end_in_crlf() {
        for (source, text) in [("^a$", "a\r"), ("^a$", "a\r\nb\r\n"), ("a\r$", "a\r\n")] {
            assert!(Pattern::from(source).is_in(text).unwrap(), "{source}");
        }
        assert!(!Pattern::from("^$").is_in("a\r\n\r\nb\r\n").unwrap());
    }

    #[test]
    fn only_a_mandatory_newline_is_required() {
        let requires_newline = |source| Pattern::from(source).requires_newline();
        assert_eq!([r"panic.*\ngoroutine", "fatal\n", r"a|b\n", r"(\n)+"].map(requires_newline), [true; 4]);
        assert_eq!([r"a[^\n]*", r"a\n?", r"a(\n|$)", r"a\s", r"a\\n"].map(requires_newline), [false; 5]);
    }

    #[test]
    fn other_patterns_match_any_line() {
        for (source, text) in [("^[0-9]*$", "a\n\n12\n"), ("a\n", "a\n"), ("^ +$", "a\n \n"), (".*", "\na"), ("^", "a")]
        {
            assert!(Pattern::from(source).is_in(text).unwrap(), "{source}");
        }
    }
}
