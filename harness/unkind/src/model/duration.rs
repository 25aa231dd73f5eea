//! Lengths of time.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A length of time, written like `500ms`, `90s`, `1m30s` or `2 minutes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScenarioDuration(pub Duration);

/// So many seconds.
pub const fn secs(seconds: u64) -> ScenarioDuration {
    ScenarioDuration(Duration::from_secs(seconds))
}

/// So many milliseconds.
pub const fn millis(milliseconds: u64) -> ScenarioDuration {
    ScenarioDuration(Duration::from_millis(milliseconds))
}

impl From<Duration> for ScenarioDuration {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for ScenarioDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(format!("the duration `{text}` needs a unit, such as `{text}s` or `{text}m`"));
        }
        let duration =
            text.to_lowercase().parse::<jiff::SignedDuration>().ok().and_then(|signed| signed.try_into().ok());
        match duration {
            Some(duration) if duration <= LONGEST => Ok(Self(duration)),
            Some(_) => Err(format!("the duration `{text}` is longer than the limit of 100 years")),
            None => Err(format!("`{text}` is not a duration; write it like `500ms`, `90s` or `1m30s`")),
        }
    }
}

impl fmt::Display for ScenarioDuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = if self.0.as_secs() == 0 { 1000.0 } else { 10.0 };
        write!(formatter, "{} s", (self.0.as_secs_f64() * precision).round() / precision)
    }
}

impl Serialize for ScenarioDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}s", self.0.as_secs_f64()))
    }
}

impl<'de> Deserialize<'de> for ScenarioDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}

impl JsonSchema for ScenarioDuration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["500ms", "90s", "1m30s"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree() {
        for text in ["90s", "90 s", "90S", "1m30s", "1.5m", "1 minute 30 seconds", "90000ms", "PT1M30S", " 90 sec "] {
            assert_eq!(text.parse(), Ok(secs(90)), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_absurd_is_refused() {
        for (text, cause) in
            [("90", "needs a unit"), ("-5s", "not a duration"), ("soon", "not a"), ("999999h", "limit")]
        {
            assert!(text.parse::<ScenarioDuration>().unwrap_err().contains(cause), "{text}");
        }
    }
}
