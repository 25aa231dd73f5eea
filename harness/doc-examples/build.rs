//! Generates a module for each Rust code block of `README.md` and `docs/`, named after its page and line.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

fn list_pages(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| list_pages(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|extension| extension == "md").then(|| path.into()))
    }
}

/// Returns the line number and the code of each Rust block of `markdown`.
fn list_rust_blocks(markdown: &str) -> Vec<(usize, String)> {
    let (mut lines, mut blocks) = (markdown.lines().zip(1..), Vec::new());
    while let Some((line, line_number)) = lines.next() {
        let Some(fence) = ["```", "~~~"].into_iter().find(|fence| line.trim_start().starts_with(fence)) else {
            continue;
        };
        let indentation = &line[..line.len() - line.trim_start().len()];
        let code_lines = lines.by_ref().map(|(line, _)| line).take_while(|line| !line.trim_start().starts_with(fence));
        let code: Vec<&str> = code_lines.map(|line| line.trim_prefix(indentation)).collect();
        let language = line.trim_start_matches(['`', '~', ' ']).split([',', ' ']).next().unwrap_or_default();
        if ["rust", "rs"].contains(&language.to_lowercase().as_str()) {
            blocks.push((line_number, code.join("\n")));
        }
    }
    blocks
}

/// Returns the name of the top-level function that `line` declares.
fn parse_function_name(line: &str) -> Option<&str> {
    line.trim_prefix("pub ").trim_prefix("async ").strip_prefix("fn ")?.split(['(', '<']).next()
}

/// An example may call the functions of previous examples of its page. One without items may omit the prelude.
fn generate_modules(page_name: &str, markdown: &str) -> String {
    let (mut output, mut modules_by_function) = (String::new(), BTreeMap::<String, String>::new());
    for (line_number, code) in list_rust_blocks(markdown) {
        let module = format!("{page_name}_line_{line_number}");
        let functions: Vec<&str> = code.lines().filter_map(parse_function_name).collect();
        output += &format!("mod {module} {{\n");
        for (function, previous_module) in &modules_by_function {
            if code.contains(&format!("{function}(")) && !functions.contains(&function.as_str()) {
                output += &format!("#[allow(unused_imports)]\nuse super::{previous_module}::{function};\n");
            }
        }
        if functions.is_empty() && !code.lines().any(|line| line.starts_with("impl ")) {
            output += "#[allow(unused_imports)]\nuse unkind::prelude::*;\n";
            output += &format!("fn evaluate_example() -> impl Sized {{\n{code}\n}}\n");
        } else {
            for line in code.lines() {
                let is_private_function = parse_function_name(line).is_some() && !line.starts_with("pub ");
                // As a test, the function would run and start a cluster.
                let line = line.replace("#[tokio::test", "#[tokio::main").replace("#[test]", "");
                output += &format!("{}{line}\n", if is_private_function { "pub(super) " } else { "" });
            }
        }
        output += "}\n";
        modules_by_function.extend(functions.into_iter().map(|function| (function.into(), module.clone())));
    }
    output
}

fn main() {
    let repository = Path::new("../..");
    let mut output = String::new();
    for path in ["README.md", "docs"].map(|name| repository.join(name)) {
        println!("cargo::rerun-if-changed={}", path.display());
        for page in list_pages(&path) {
            let page_name = page.strip_prefix(repository).unwrap().with_extension("").to_string_lossy().to_lowercase();
            let page_name = page_name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            output += &generate_modules(&page_name, &fs::read_to_string(&page).unwrap());
        }
    }
    assert!(!output.is_empty(), "found no Rust code block in README.md or docs/");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("examples.rs"), output).unwrap();
}
