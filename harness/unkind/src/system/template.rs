//! Generates the System file of `unkind init`.

use std::path::Path;

use serde_json::Value;

use super::System;
use crate::{
    host::{list_files, read_manifests, yaml},
    model::{Error, ObjectKey, Result},
    release::Format,
};

const TEMPLATE: &str = include_str!("template.yaml");
const CHART_VALUES: &str = "  # values: [ci-values.yaml]\n  # set: {image.tag: dev}\n";

/// A JSON string is a valid YAML scalar.
fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

fn has_test_hooks(chart_directory: &Path) -> bool {
    let templates = list_files(&chart_directory.join("templates"), &["yaml", "yml"], true).unwrap_or_default();
    let is_test_annotation =
        |line: &str| line.split_once("helm.sh/hook").is_some_and(|(_, value)| value.contains("test"));
    templates.iter().filter_map(|path| yaml::read(path).ok()).any(|text| text.lines().any(is_test_annotation))
}

impl System {
    /// Returns a commented System file for the release at `path`, which the file refers to as `relative_path`.
    pub fn generate_file(path: &Path, relative_path: &Path) -> Result<String> {
        let absolute_path =
            path.canonicalize().map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
        let (format, root) = Format::detect(&absolute_path);
        let objects = if format == Format::Manifests { read_manifests(path, true)? } else { Vec::new() };
        let service = objects.iter().map(ObjectKey::from_object).find(|key| key.has_kind("", "Service"));
        let service = service.map_or("name: SERVICE".into(), |key| match key.namespace.as_str() {
            "" => format!("name: {}", quote(&key.name)),
            namespace => format!("name: {}, namespace: {}", quote(&key.name), quote(namespace)),
        });
        let is_chart = format == Format::Chart;
        let replace_placeholder = |(index, segment): (usize, &str)| match segment {
            _ if index % 2 == 0 => segment.to_owned(),
            "NAME" => quote(&root.file_stem().unwrap_or_default().to_string_lossy()),
            "PATH" => quote(&relative_path.to_string_lossy()),
            "VALUES" if is_chart => CHART_VALUES.into(),
            "PROBE" if is_chart && has_test_hooks(root) => "probe:\n  - helmTest: {}".into(),
            "PROBE" => "# probe:".into(),
            "SERVICE" => service.clone(),
            _ => String::new(),
        };
        Ok(TEMPLATE.split('@').enumerate().map(replace_placeholder).collect())
    }
}
