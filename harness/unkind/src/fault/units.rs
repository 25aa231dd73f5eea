//! Parses percentages and data rates. A spelling that other tools read in different ways is rejected.

use std::sync::LazyLock;

use regex::Regex;

use super::StepValidator;
use crate::model::{Error, Result};

static RATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*([0-9]+(?:\.[0-9]+)?)\s*(?:([kKmMgG])(i?))?(bits?(?:/s)?|b/s|bps|B/s)\s*$").unwrap()
});

/// Parses a rate such as `10Mbit` or `512KiB/s` into bytes per second.
pub(super) fn parse_data_rate(text: &str) -> Result<f64> {
    let hint = "write bits as `800kbit` or `10Mbit`, and bytes as `100kB/s` or `1MiB/s`";
    let build_error = |problem: &str| Error::invalid(format!("`{text}` {problem}")).with_hint(hint);
    let captures = RATE.captures(text).ok_or_else(|| build_error("is not a number with a unit of data rate"))?;
    let (prefix, unit) = (captures.get(2).map_or("", |group| group.as_str()), &captures[4]);
    if unit == "bps" && !prefix.starts_with(char::is_uppercase) {
        return Err(build_error("is ambiguous: tc and Chaos Mesh read it as bytes, and most other tools as bits"));
    }
    let base: f64 = if captures.get(3).is_some_and(|group| !group.is_empty()) { 1024.0 } else { 1000.0 };
    let exponent = ["", "k", "m", "g"].iter().position(|known| known.eq_ignore_ascii_case(prefix)).unwrap_or(0);
    let number: f64 = captures[1].parse().map_err(Error::invalid)?;
    Ok(number * base.powi(exponent as i32) / if unit == "B/s" { 1.0 } else { 8.0 })
}

/// Parses a percentage above 0 and up to 100 into a fraction.
pub(super) fn parse_percentage(text: &str) -> Result<f64> {
    let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let fraction = number.filter(|number| *number > 0.0 && *number <= 100.0).map(|number| number / 100.0);
    fraction.ok_or_else(|| {
        Error::invalid(format!("expected a percentage above 0% and up to 100%, such as `5%`, got `{text}`"))
    })
}

/// Reports the error of `parse`, unless `text` has a variable.
pub(super) fn validate_text<T>(
    validator: &mut dyn StepValidator,
    field: &str,
    text: Option<&String>,
    parse: impl Fn(&str) -> Result<T>,
) {
    if let Some(Err(error)) = text.filter(|text| !text.contains("${")).map(|text| parse(text)) {
        validator.require_valid(field, false, &error.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_rates_are_converted_to_bytes() {
        for text in ["8Mbit", "8mbit", "8 Mbit/s", "8Mbps", "8000kb/s", "1MB/s", "1000000B/s", "0.008Gbit"] {
            assert_eq!(parse_data_rate(text).unwrap().round(), 1e6, "{text}");
        }
        assert_eq!(parse_data_rate("1.5KiB/s").unwrap(), 1536.0);
    }

    #[test]
    fn ambiguous_or_malformed_rates_are_rejected() {
        assert!(parse_data_rate("1mbps").unwrap_err().to_string().contains("ambiguous"));
        for text in ["", "10", "10M", "10Mi", "1MB", "-1Mbit", "Mbit", "1Tbit"] {
            assert!(parse_data_rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn percentage_requires_its_sign_and_range() {
        assert_eq!(["50%", " 100 % "].map(|text| parse_percentage(text).unwrap()), [0.5, 1.0]);
        for text in ["0.1", "10", "0%", "101%", "NaN%", "%"] {
            assert!(parse_percentage(text).is_err(), "{text}");
        }
    }
}
