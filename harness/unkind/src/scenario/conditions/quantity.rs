//! Kubernetes resource quantities, such as `1500m` and `1.5Gi`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub(super) const NANOS_PER_UNIT: i128 = 1_000_000_000;

static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?[0-9]+))?$").unwrap()
});

/// A quantity in units of 10^-9, which is the precision that the API keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Quantity(pub i128);

impl Quantity {
    /// Parses `text`. As in the API, a fraction of the smallest unit is rounded away from zero.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let captures = SYNTAX.captures(text)?;
        let get_group = |index| captures.get(index).map(|group| group.as_str());
        let fraction = get_group(3).unwrap_or_default();
        let mut mantissa: u128 = format!("{}{fraction}", &captures[2]).parse().ok()?;
        if let Some(prefix) = get_group(4) {
            mantissa = mantissa.checked_mul(1024_u128.pow("KMGTPE".find(prefix)? as u32 + 1))?;
        }
        let suffix_exponent = match (get_group(5), get_group(6)) {
            (Some(prefix), _) => 3 * "num kMGTPE".find(prefix)? as i64 - 9,
            (_, Some(exponent)) => exponent.parse::<i32>().ok()?.into(),
            _ => 0,
        };
        let exponent = suffix_exponent + 9 - fraction.len() as i64;
        let scale = 10_u128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
        let nanos = if exponent < 0 { mantissa.div_ceil(scale) } else { mantissa.checked_mul(scale)? };
        i128::try_from(nanos).ok().map(|nanos| Self(if &captures[1] == "-" { -nanos } else { nanos }))
    }

    /// Parses a JSON string or number.
    pub(super) fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notations_of_one_value_are_equal() {
        let pairs =
            [("1", "1000m"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), (".5", "500m"), ("1E", "1e18"), ("-0.1n", "-1n")];
        for (left, right) in pairs {
            assert_eq!(Quantity::parse(left).unwrap(), Quantity::parse(right).unwrap(), "{left}");
        }
        assert!(Quantity::parse("1G") < Quantity::parse("1Gi"));
    }

    #[test]
    fn malformed_text_is_rejected() {
        for text in ["", "m", ".", "1K", "1GB", "1 Gi", "1e", "1e999999999"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
