//! Enforces the layout of docs/development.md on the tokens of the library's source, macros and tests included.

use std::{fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module may import only those before it.
const LAYERS: [&str; 19] = [
    "model",
    "pki",
    "redaction",
    "history",
    "verdict",
    "host",
    "shell",
    "report",
    "wait",
    "engine",
    "image",
    "cluster",
    "release",
    "fault",
    "provision",
    "scenario",
    "system",
    "runner",
    "qualify",
];
const ENGINE_CRATES: [&str; 2] = ["bollard", "testcontainers"];
/// An exported macro has no other path than the root.
const ROOT_MACROS: [&str; 1] = ["require"];
/// Syntax that marks a string literal as a shell script.
const SHELL_MARKERS: [&str; 7] = ["\"$1", "\"$@", "[[ ", ">/dev/null", "|| true", "; then", "; do"];
/// This file generates bash from fragments, which shellcheck cannot parse.
const SHELL_GENERATOR: &str = "shell/rewrite.rs";

struct SourceChecker<'a> {
    layer: &'a str,
    violations: Vec<String>,
}

impl SourceChecker<'_> {
    /// `depth` is the number of `super` segments that lead from the enclosing module to the crate root.
    fn check_tokens(&mut self, stream: TokenStream, depth: usize, allows_shell: bool) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let get_text = |index: Option<usize>| match index.and_then(|index| tokens.get(index)) {
            None | Some(TokenTree::Group(_)) => String::new(),
            Some(token) => token.to_string(),
        };
        for (index, token) in tokens.iter().enumerate() {
            let get_previous = |offset| get_text(index.checked_sub(offset));
            match token {
                TokenTree::Group(group) if get_previous(2) == "mod" => {
                    self.check_tokens(group.stream(), depth + 1, allows_shell || get_previous(1) == "tests");
                }
                // An attribute, which may be a doc comment.
                TokenTree::Group(group)
                    if group.delimiter() == Delimiter::Bracket && ["#", "!"].contains(&&*get_previous(1)) => {}
                TokenTree::Group(group) => self.check_tokens(group.stream(), depth, allows_shell),
                TokenTree::Literal(literal) if !allows_shell => self.check_literal(&literal.to_string()),
                TokenTree::Ident(name)
                    if ENGINE_CRATES.iter().any(|engine_crate| name == engine_crate) && self.layer != "engine" =>
                {
                    self.violations.push(format!("uses {name}, which only `engine` may use"));
                }
                TokenTree::Ident(name) if get_text(Some(index + 1)) == ":" => {
                    let super_count = (0..).take_while(|count| get_previous(3 * count) == "super").count();
                    if let Some(path) = tokens.get(index + 3).filter(|_| name == "crate" || super_count == depth) {
                        self.check_root_path(path, get_previous(1) == "$");
                    }
                }
                _ => {}
            }
        }
    }

    /// Checks the segment, or the group of segments, that follows `crate::`.
    fn check_root_path(&mut self, path: &TokenTree, is_in_macro: bool) {
        if let TokenTree::Group(group) = path {
            let tokens: Vec<TokenTree> = group.stream().into_iter().collect();
            let paths = tokens.split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','));
            return paths.filter_map(<[_]>::first).for_each(|path| self.check_root_path(path, is_in_macro));
        }
        let name = path.to_string();
        let get_index = |name: &str| LAYERS.iter().position(|layer| *layer == name);
        match get_index(&name) {
            Some(index) if Some(index) > get_index(self.layer) => {
                self.violations.push(format!("imports `{name}`, a later layer"))
            }
            // An exported macro expands in the user's crate, where only the root's names are public.
            None if !is_in_macro && !ROOT_MACROS.contains(&&*name) => {
                self.violations.push(format!("imports the root re-export `{name}`; import it from its own module"));
            }
            _ => {}
        }
    }

    fn check_literal(&mut self, literal: &str) {
        if let Some(marker) = SHELL_MARKERS.iter().find(|marker| literal.contains(**marker)) {
            self.violations.push(format!("has `{marker}` in {literal:.60}; move the script to a .bash file"));
        }
    }
}

/// `path` is relative to `src`.
fn list_violations(path: &str, source: &str) -> Vec<String> {
    let module_path: Vec<&str> = path.trim_suffix(".rs").trim_suffix("/mod").split('/').collect();
    if !LAYERS.contains(&module_path[0]) {
        return vec![format!("{path} is in no layer; add its module to LAYERS")];
    }
    let mut checker = SourceChecker { layer: module_path[0], violations: Vec::new() };
    checker.check_tokens(
        source.parse().unwrap(),
        module_path.len(),
        path.ends_with("tests.rs") || path == SHELL_GENERATOR,
    );
    checker.violations.into_iter().map(|violation| format!("{path} {violation}")).collect()
}

#[test]
fn library_follows_the_layout() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut violations, mut file_count) = (Vec::new(), 0);
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let relative_path = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if relative_path.ends_with(".rs") && !["lib.rs", "architecture_tests.rs"].contains(&relative_path) {
            violations.extend(list_violations(relative_path, &fs::read_to_string(&path).unwrap()));
            file_count += 1;
        }
    }
    assert!(file_count > LAYERS.len(), "found only {file_count} files in {}", root.display());
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn each_kind_of_violation_is_detected() {
    for (path, source, expected) in [
        ("wait/a.rs", "use crate::{model::{A, B}, scenario::C};", "imports `scenario`"),
        ("wait/a.rs", "fn f() { m!(crate::cluster::g()) }", "imports `cluster`"),
        ("wait/a.rs", "use super::super::fault::A;", "imports `fault`"),
        ("wait/mod.rs", "mod tests { use super::super::fault::A; }", "imports `fault`"),
        ("wait/a.rs", "use crate::Context;", "root re-export `Context`"),
        ("image/a.rs", "use bollard::Docker;", "uses bollard"),
        ("image/a.rs", r##"const A: &str = r#"rm "$1""#;"##, "move the script"),
        ("other.rs", "", "is in no layer"),
    ] {
        let violations = list_violations(path, source);
        assert!(matches!(&violations[..], [violation] if violation.contains(expected)), "{source}: {violations:?}");
    }
    let valid_source = "/// a || b\npub(crate) use crate::{model::A, require}; mod tests { use super::super::B; }";
    assert_eq!(list_violations("wait/a.rs", valid_source), [""; 0]);
}
