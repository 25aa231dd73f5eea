//! Evaluates a label selector in its string form, for use while the API is down.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(!?)\s*([-\w./]+)(?:\s*(!=|==?|<|>)\s*([-\w.]*)|\s+(in|notin)\s*\(([^)]*)\))?").unwrap()
});

/// Whether `labels` satisfy `selector`, which `validate_label_selector` has accepted.
pub(crate) fn matches_labels(selector: &str, labels: &BTreeMap<String, String>) -> bool {
    REQUIREMENT.captures_iter(selector).all(|captures| {
        let get_group = |first, second| captures.get(first).or(captures.get(second)).map_or("", |group| group.as_str());
        let (actual, operator, operand) = (labels.get(&captures[2]), get_group(3, 5), get_group(4, 6));
        let is_listed = actual.is_some_and(|actual| operand.split(',').any(|value| value.trim() == actual));
        let numbers = actual.and_then(|actual| actual.parse::<i64>().ok()).zip(operand.parse::<i64>().ok());
        match operator {
            "" => actual.is_some() == captures[1].is_empty(),
            "!=" | "notin" => !is_listed,
            "<" => numbers.is_some_and(|(actual, limit)| actual < limit),
            ">" => numbers.is_some_and(|(actual, limit)| actual > limit),
            _ => is_listed,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_is_evaluated_as_in_kubernetes() {
        let labels = [("k8s.io/app", "web"), ("shard", "3"), ("empty", "")];
        let labels = BTreeMap::from(labels.map(|(key, value)| (key.into(), value.into())));
        let matching = [
            "",
            "shard",
            "! tier",
            "k8s.io/app == web, shard>2",
            "empty=,shard<4",
            "tier!=a",
            "k8s.io/app in (db, web),tier notin(a)",
        ];
        for selector in matching {
            assert!(matches_labels(selector, &labels), "{selector}");
        }
        for selector in ["tier", "!shard", "shard=3,tier=", "shard!=3", "shard>3", "empty<1", "shard notin (2,3)"] {
            assert!(!matches_labels(selector, &labels), "{selector}");
        }
    }
}
