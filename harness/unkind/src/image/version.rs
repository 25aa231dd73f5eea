//! Kubernetes versions.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;

/// The patch release that stands for each minor version. The first is the default.
const RELEASES: [&str; 2] = ["1.34.3", "1.33.4"];

/// A Kubernetes release, written as `1.34`, `1.33` or in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Version(String);

impl Default for Version {
    fn default() -> Self {
        Self(RELEASES[0].into())
    }
}

impl Version {
    /// The release from which the default one is an upgrade.
    pub(crate) fn previous() -> Self {
        Self(RELEASES[1].into())
    }

    pub(crate) fn has_minor_of(&self, other: &Self) -> bool {
        self.0.split('.').take(2).eq(other.0.split('.').take(2))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches('v');
        let parts: Vec<&str> = text.split('.').collect();
        if parts.len() == 3 && parts.iter().all(|part| part.parse::<u16>().is_ok()) {
            return Ok(Self(text.into()));
        }
        let release = RELEASES.iter().find(|release| release.rsplit_once('.').is_some_and(|(minor, _)| minor == text));
        release.map(|&release| Self(release.into())).ok_or_else(|| {
            format!("unknown Kubernetes version `{text}`; choose 1.34 or 1.33, or give a full one such as 1.32.3")
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(D::Error::custom)
    }
}

impl JsonSchema for Version {
    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["1.34", "1.33.4"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minor_versions_stand_for_a_release() {
        assert_eq!("v1.33".parse::<Version>().unwrap().to_string(), "1.33.4");
        assert_eq!("1.32.3".parse::<Version>().unwrap().to_string(), "1.32.3");
        assert!("1.3".parse::<Version>().is_err() && "1.34.x".parse::<Version>().is_err());
    }
}
