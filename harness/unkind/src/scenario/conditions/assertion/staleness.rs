//! Detects a `status` that describes an older generation, by the rules of `kubectl wait`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::scenario::conditions::expression::References;

const OBSERVED_GENERATION: &str = "observedGeneration";

/// The parts of `status` that an assertion reads.
#[derive(Default)]
pub(super) struct StatusUsage {
    /// The top-level fields of `status`.
    field_names: BTreeSet<String>,
    /// The strings of the assertion that may name a condition's type.
    condition_types: BTreeSet<String>,
    /// An assertion on `observedGeneration` makes its own comparison.
    reads_observed_generation: bool,
}

impl StatusUsage {
    pub(super) fn new(pattern: Option<&Value>, references: Option<&References>) -> Self {
        let mut usage = Self::default();
        if let Some(status) = pattern.map(|pattern| &pattern["status"]) {
            usage.field_names.extend(status.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
            for condition in status["conditions"].as_array().into_iter().flatten() {
                usage.condition_types.extend(condition["type"].as_str().map(String::from));
                usage.reads_observed_generation |= condition.get(OBSERVED_GENERATION).is_some();
            }
            usage.reads_observed_generation |= status.get(OBSERVED_GENERATION).is_some();
        }
        if let Some(references) = references {
            for path in references.list_status_paths() {
                usage.field_names.extend(path.split('.').next().map(String::from));
                usage.reads_observed_generation |= path.ends_with(OBSERVED_GENERATION);
            }
            usage.condition_types.extend(references.strings.iter().cloned());
        }
        usage
    }

    /// Returns why the status that the assertion reads is not current, if it is not.
    pub(super) fn find_stale_reason(&self, object: &Value) -> Option<String> {
        if self.field_names.is_empty() || self.reads_observed_generation {
            return None;
        }
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let generation = metadata["generation"].as_i64()?;
        // A deletion increments the generation without changing the spec, and controllers need not observe that.
        let spec_generation = generation - i64::from(metadata["deletionTimestamp"].is_string());
        // A controller that does not track generations leaves the field unset, or at Go's zero value.
        // Some, such as Argo Rollouts, write it as a string.
        let get_observed = |owner: &Value| {
            let value = &owner[OBSERVED_GENERATION];
            value.as_i64().or_else(|| value.as_str()?.parse().ok()).filter(|observed| *observed != 0)
        };
        let describe_lag = |path: &str, owner: &Value| {
            let observed = get_observed(owner).filter(|observed| *observed < spec_generation)?;
            Some(format!("{path}.{OBSERVED_GENERATION} is {observed}, and metadata.generation is {generation}"))
        };

        // These controllers always set the field, so without it every counter is zero only for lack of a status.
        let is_always_tracked = object["apiVersion"] == "apps/v1"
            || ["ReplicationController", "PodDisruptionBudget"].iter().any(|kind| object["kind"] == *kind);
        if is_always_tracked && get_observed(status).is_none() {
            return Some("its controller has not observed it yet".into());
        }

        let all_conditions = status["conditions"].as_array().filter(|_| self.field_names.contains("conditions"));
        let conditions: Vec<(&str, &Value)> = all_conditions
            .into_iter()
            .flatten()
            .filter_map(|condition| Some((condition["type"].as_str()?, condition)))
            .filter(|(condition_type, _)| self.condition_types.contains(*condition_type))
            .collect();
        // A condition's own observedGeneration takes precedence over that of the status.
        let reads_only_tracked_conditions = self.field_names.len() == 1
            && !conditions.is_empty()
            && conditions.iter().all(|(_, condition)| get_observed(condition).is_some());
        conditions
            .iter()
            .find_map(|(name, condition)| describe_lag(&format!("status.conditions[{name}]"), condition))
            .or_else(|| describe_lag("status", status).filter(|_| !reads_only_tracked_conditions))
    }
}
