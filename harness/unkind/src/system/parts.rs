//! The ordered parts of a system.

use std::{borrow::Cow, fmt, path::Path};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        self,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use crate::{
    model::{Error, Result, build_unknown_name_error},
    scenario::steps::Install,
};

/// One release, or a list of releases of which each is ready before the next is installed.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "a system has at most two")]
pub enum Parts {
    /// Its default name is `system`.
    One(Install),
    /// The default name of each is that of its file, directory or chart.
    List(Vec<Install>),
}

impl From<Install> for Parts {
    fn from(part: Install) -> Self {
        Self::One(part)
    }
}

impl<const N: usize> From<[Install; N]> for Parts {
    fn from(parts: [Install; N]) -> Self {
        Self::List(parts.into())
    }
}

// An untagged enum would lose the path to an invalid field.
impl<'de> Deserialize<'de> for Parts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PartsVisitor;
        impl<'de> de::Visitor<'de> for PartsVisitor {
            type Value = Parts;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("the fields of `install`, or a list of them")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Parts, A::Error> {
                Install::deserialize(MapAccessDeserializer::new(map)).map(Parts::One)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Parts, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(Parts::List)
            }
        }
        deserializer.deserialize_any(PartsVisitor)
    }
}

impl JsonSchema for Parts {
    fn schema_name() -> Cow<'static, str> {
        "Parts".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"anyOf": [generator.subschema_for::<Install>(), generator.subschema_for::<Vec<Install>>()]})
    }
}

/// A part with its name set.
#[derive(Clone)]
pub(crate) struct Part {
    pub install: Install,
    /// Its location in the System file, such as `install/1`.
    pub field: String,
}

/// Derives a valid Helm release name from the path or the chart of `install`.
fn derive_name(install: &Install, index: usize) -> String {
    let path = install.chart.as_deref().map_or(install.path.as_path(), Path::new);
    let is_main_file = path.file_stem().is_some_and(|stem| stem == "Chart" || stem == "kustomization");
    let file_name = path.parent().filter(|_| is_main_file).unwrap_or(path).file_name().unwrap_or_default();
    let file_name = file_name.to_string_lossy().to_lowercase();
    // An archive is called NAME-VERSION.tgz, and a chart reference may end with a tag or a digest.
    let stem = file_name.split(['.', ':', '@']).next().unwrap_or_default();
    let stem = stem.rsplit_once('-').filter(|_| file_name.ends_with(".tgz")).map_or(stem, |(name, _)| name);
    let name = stem.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    match name.trim_matches('-') {
        "" => format!("part-{}", index + 1),
        name => name.into(),
    }
}

impl Parts {
    /// Returns the parts in order, each with its name set. `field` is `install` or `from`.
    pub(crate) fn list_named(&self, field: &str) -> Vec<Part> {
        match self {
            Self::One(install) => {
                vec![Part { install: install.clone().name(install.get_release_name()), field: field.into() }]
            }
            Self::List(installs) => Vec::from_iter(installs.iter().enumerate().map(|(index, install)| Part {
                install: install.clone().name(install.name.clone().unwrap_or_else(|| derive_name(install, index))),
                field: format!("{field}/{index}"),
            })),
        }
    }

    /// Returns the part called `name`, or the only one, with its name set.
    pub fn select_part(&mut self, name: Option<&str>) -> Result<&mut Install> {
        let names: Vec<String> = self.list_named("").iter().map(|part| part.get_name().into()).collect();
        let index = match name {
            Some(name) => names
                .iter()
                .position(|other| other == name)
                .ok_or_else(|| build_unknown_name_error("part", name, &names))?,
            None if names.len() == 1 => 0,
            None => {
                return Err(Error::invalid(format!("the system has {} parts: {}", names.len(), names.join(", ")))
                    .with_hint("choose one with --part"));
            }
        };
        let install = match self {
            Self::One(install) => install,
            Self::List(installs) => &mut installs[index],
        };
        install.name = Some(names[index].clone());
        Ok(install)
    }
}

impl Part {
    pub(crate) fn get_name(&self) -> &str {
        self.install.get_release_name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_a_list_are_named_after_their_sources() {
        let paths = ["deps/cert-manager-v1.2.3.tgz", "My_CRs.yaml", "operator/Chart.yaml", "."].map(Install::new);
        let others = [
            Install::from_chart("oci://host:5000/charts/db:1.0"),
            Install::from_command("make"),
            Install::new("a").name("b"),
        ];
        let parts = Parts::List([&paths[..], &others].concat()).list_named("install");
        let names: Vec<&str> = parts.iter().map(Part::get_name).collect();
        assert_eq!(names, ["cert-manager", "my-crs", "operator", "part-4", "db", "part-6", "b"]);
        assert_eq!(Parts::One(Install::new("chart")).list_named("install")[0].get_name(), "system");
    }
}
