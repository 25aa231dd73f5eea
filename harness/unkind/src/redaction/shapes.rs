//! Finds credentials by their syntax, for those that are in no Secret that unkind has seen.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)-----END [A-Z ]*PRIVATE KEY-----",
        // The start of a key whose end was cut off. A log that only mentions the header keeps its later lines.
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*(?:\n.*[A-Za-z0-9+/]{40}.*)*(?:\n.*\z)?",
        // The rest of a key whose start was cut off.
        r"(?:[A-Za-z0-9+/=]{4,}\s+)+-----END [A-Z ]*PRIVATE KEY-----",
        r"LS0tLS1CRUdJTi[A-Za-z0-9+/=]+",   // PEM in base64, as in a kubeconfig
        r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", // a JWT
        r"(?-u:\b)[a-z0-9]{6}\.[a-z0-9]{16}(?-u:\b)", // a bootstrap token
        r"Bearer [\w.~+/=-]{8,}",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
});

/// The apiserver and kubectl quote a Secret that they reject, in JSON or in Go's syntax, on a line that has one of these.
static SECRET_MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"Kind=Secret|kind\\*"?:\\*"?Secret|stringData"#).expect("the pattern is valid"));
static QUOTED_DATA: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:stringData|\bdata)(?:\\*"?:\s*(\{.*\}|map\[.*\])|\.[\w.-]+: expected \w+, got (.*))"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Returns the byte range of each credential in `text`.
pub(super) fn find_credentials(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = CREDENTIAL.find_iter(text).map(|credential| credential.range()).collect();
    let mut line_end = 0;
    while let Some(marker) = SECRET_MARKER.find_at(text, line_end) {
        let line_start = text[..marker.start()].rfind('\n').map_or(0, |index| index + 1);
        line_end = text[marker.end()..].find('\n').map_or(text.len(), |index| marker.end() + index);
        for captures in QUOTED_DATA.captures_iter(&text[line_start..line_end]) {
            let values = captures.iter().skip(1).flatten();
            ranges.extend(values.map(|value| line_start + value.start()..line_start + value.end()));
        }
    }
    ranges
}
