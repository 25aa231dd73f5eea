//! Combines the evaluations of single objects in three-valued logic.

use std::collections::{BTreeMap, BTreeSet};

use super::{Object, Quantifier};
use crate::{
    cluster::Selection,
    model::{Error, ObjectKey, Result},
    scenario::conditions::Evaluation,
};

/// The selected objects by evaluation.
#[derive(Default)]
pub(crate) struct Tally {
    matching: BTreeSet<ObjectKey>,
    mismatching: BTreeMap<ObjectKey, Error>,
    unknown: BTreeMap<ObjectKey, Error>,
}

impl Tally {
    pub(super) fn remove_object(&mut self, key: &ObjectKey) {
        self.matching.remove(key);
        self.mismatching.remove(key);
        self.unknown.remove(key);
    }

    pub(super) fn set_evaluation(&mut self, key: ObjectKey, evaluation: &Evaluation) {
        self.remove_object(&key);
        match evaluation {
            Evaluation::Match => drop(self.matching.insert(key)),
            Evaluation::Mismatch(error) => drop(self.mismatching.insert(key, error.clone())),
            Evaluation::Unknown(error) | Evaluation::StaleStatus(error) => {
                drop(self.unknown.insert(key, error.clone()))
            }
        }
    }

    pub(crate) fn count_objects(&self) -> usize {
        self.matching.len() + self.mismatching.len() + self.unknown.len()
    }

    pub(crate) fn get_first_match(&self) -> Option<&ObjectKey> {
        self.matching.first()
    }

    /// Returns the mismatch to report. One that is final takes precedence.
    pub(crate) fn get_first_mismatch(&self) -> Option<(&ObjectKey, &Error)> {
        self.mismatching.iter().find(|(_, error)| !error.is_retryable()).or(self.mismatching.first_key_value())
    }

    /// Returns `Ok` if `condition` is true, and an unknown error if the objects without a value could decide it.
    pub(crate) fn evaluate_condition(&self, condition: &Object) -> Result<()> {
        let (selection, total) = (condition.selection(), self.count_objects());
        let min_matches = self.matching.len();
        let max_matches = total - self.mismatching.len();
        if condition.absent == Some(true) {
            let key = self.get_first_match().or(self.mismatching.keys().chain(self.unknown.keys()).next());
            return key.map_or(Ok(()), |key| Err(Error::failed(format!("{key} exists"))));
        }
        let expected = match (condition.count, condition.of) {
            (Some(count), _) => count as usize..=count as usize,
            (None, Some(Quantifier::AllOrNone)) => total..=total,
            (None, _) if total == 0 => return Err(append_selection(Error::failed("there is no "), selection)),
            (None, Some(Quantifier::Any)) => 1..=total,
            (None, _) => total..=total,
        };
        if expected.contains(&min_matches) && expected.contains(&max_matches) {
            return Ok(());
        }

        let expected_count = condition.count.map(|count| format!(", expected {count}")).unwrap_or_default();
        let summarize = |error| {
            append_selection(error, selection)
                .append_observed(format!(": {min_matches} of {total} match"))
                .append_input(&expected_count)
        };
        if let Some(key) = self.get_first_match().filter(|_| min_matches > *expected.end()) {
            return Err(summarize(Error::failed("")).append_observed(format!("; {key} matches")));
        }
        let is_false = max_matches < *expected.start();
        let example = match is_false {
            true => self.get_first_mismatch().map(|(_, error)| error),
            false => self.unknown.values().next(),
        };
        let error = if is_false { Error::failed("") } else { Error::unknown("") };
        let Some(example) = example else { return Err(summarize(error)) };
        let error =
            if total == 1 && condition.count.is_none() { error } else { summarize(error).append_observed("; ") };
        let error = error.append_error(example);
        Err(if example.is_retryable() { error } else { error.into_final() })
    }
}

/// A selector is the scenario's own text, which `symptom`, `fails` and `because` must not match.
fn append_selection(error: Error, selection: Selection<'_>) -> Error {
    let selector_text = selection.selector.map(|selector| format!(" with {selector}")).unwrap_or_default();
    error.append_observed(Selection { selector: None, ..selection }).append_input(selector_text)
}

/// Maps the result of a condition to true, false or, for `None`, unknown.
pub(crate) fn get_truth_value(result: &Result<()>) -> Option<bool> {
    match result {
        Ok(()) => Some(true),
        Err(error) => (error.is_failure() && !error.is_unknown()).then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One object per character: `t` matches, `f` does not, `u` is unknown and `s` is stale.
    fn build_tally(evaluations: &str) -> Tally {
        let mut tally = Tally::default();
        for (index, symbol) in evaluations.chars().enumerate() {
            let error = Error::failed(format!("Pod {index} differs"));
            let evaluation = match symbol {
                't' => Evaluation::Match,
                'f' => Evaluation::Mismatch(error),
                'u' => Evaluation::Unknown(error),
                _ => Evaluation::StaleStatus(error),
            };
            tally.set_evaluation(ObjectKey::new("v1", "Pod", "", &index.to_string()), &evaluation);
        }
        tally
    }

    #[test]
    fn quantifiers_use_three_valued_logic() {
        let pods = || Object::new("Pod");
        // The objects for which each condition is true, false and unknown.
        let cases: [(Object, [&[&str]; 3]); 6] = [
            (pods(), [&["tt"], &["", "tf", "fu"], &["tu", "s"]]),
            (pods().of(Quantifier::Any), [&["tf", "tu"], &["", "ff"], &["fu", "s"]]),
            (pods().of(Quantifier::AllOrNone), [&["", "t"], &["f"], &["u", "ts"]]),
            (pods().count(0), [&["", "f"], &["t", "tu"], &["u", "fs"]]),
            (pods().count(2), [&["ttf"], &["", "ttt", "uf"], &["tu", "ttu"]]),
            (pods().absent(true), [&[""], &["t", "u", "s"], &[]]),
        ];
        for (condition, inputs) in cases {
            for (expected, inputs) in [Some(true), Some(false), None].into_iter().zip(inputs) {
                for input in inputs {
                    let result = build_tally(input).evaluate_condition(&condition);
                    assert_eq!(get_truth_value(&result), expected, "{input:?} for {condition:?}");
                }
            }
        }
    }

    #[test]
    fn selector_and_expected_count_are_not_observed() {
        let error = build_tally("").evaluate_condition(&Object::new("Pod").selector("app=timeout")).unwrap_err();
        assert_eq!(error.to_string(), "there is no Pod with app=timeout");
        assert_eq!(error.get_observed_message(), "there is no Pod");
        let error = build_tally("t").evaluate_condition(&Object::new("Pod").count(3)).unwrap_err();
        assert_eq!(error.get_observed_message(), "Pod: 1 of 1 match");
    }

    #[test]
    fn a_failure_names_one_mismatch() {
        let error = build_tally("ftt").evaluate_condition(&Object::new("Pod")).unwrap_err();
        assert_eq!(error.to_string(), "Pod: 2 of 3 match; Pod 0 differs");
    }
}
