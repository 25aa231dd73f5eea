//! The values of fields that the API omits when they are zero, false or empty.
//!
//! OpenAPI does not distinguish a Go value field, which is omitted when zero, from a pointer, which is omitted when
//! unset.

use serde_json::{Value, json};

use super::Schema;

/// The integer and boolean value fields with `omitempty`, by the suffix of their built-in type's name.
const OMITTED_WHEN_ZERO: &[(&str, &[&str])] = &[
    ("Status", &["observedGeneration", "replicas", "availableReplicas", "readyReplicas", "updatedReplicas"]),
    ("Status", &["currentReplicas", "unavailableReplicas", "fullyLabeledReplicas"]),
    ("Condition", &["observedGeneration"]),
    ("Spec", &["minReadySeconds"]),
    (".DaemonSetStatus", &["numberAvailable", "numberUnavailable", "updatedNumberScheduled"]),
    (".JobStatus", &["active", "failed", "succeeded"]),
    (".Event", &["count", "deprecatedCount"]),
    (".EventSeries", &["count"]),
    (".ScaleSpec", &["replicas"]),
    (".DeploymentSpec", &["paused"]),
    (".StatefulSetOrdinals", &["start"]),
    (".NodeSpec", &["unschedulable"]),
    (".PodSpec", &["hostIPC", "hostNetwork", "hostPID"]),
    ("Container", &["stdin", "stdinOnce", "tty"]),
    (".ContainerPort", &["hostPort"]),
    (".ContainerStateTerminated", &["signal"]),
    (".Probe", &["initialDelaySeconds"]),
    (".VolumeMount", &["readOnly"]),
    (".VolumeMountStatus", &["readOnly"]),
    (".PersistentVolumeClaimVolumeSource", &["readOnly"]),
    (".ServiceSpec", &["publishNotReadyAddresses", "healthCheckNodePort"]),
    (".ServicePort", &["nodePort"]),
    (".PriorityClass", &["globalDefault"]),
    (".APIServiceSpec", &["insecureSkipTLSVerify"]),
    (".TokenReviewStatus", &["authenticated"]),
    (".SubjectAccessReviewStatus", &["denied"]),
];

/// The last words of names of integers that identify something, and so are not counters.
const IDENTIFIER_WORDS: &[&str] = &["code", "id", "index", "ordinal", "port", "time", "timestamp"];

/// Whether the built-in type `type_name` omits `field_name` exactly when it is zero or false.
pub(super) fn is_builtin_value_field(type_name: &str, field_name: &str) -> bool {
    OMITTED_WHEN_ZERO.iter().any(|(suffix, names)| type_name.ends_with(suffix) && names.contains(&field_name))
}

/// Whether `field_name` in a custom resource's status names an identifier, such as `exitCode`.
pub(super) fn is_identifier(field_name: &str) -> bool {
    let lowercase = field_name.to_ascii_lowercase();
    let mut word_starts = IDENTIFIER_WORDS.iter().filter_map(|word| lowercase.strip_suffix(word)).map(str::len);
    word_starts.any(|index| index == 0 || field_name.as_bytes()[index].is_ascii_uppercase())
}

/// Returns the value of an omitted field. A scalar has one only if `is_value_field`.
pub(super) fn get_omitted_value(schema: &Schema, is_value_field: bool) -> Option<Value> {
    match schema {
        Schema::Integer if is_value_field => Some(json!(0)),
        Schema::Boolean if is_value_field => Some(json!(false)),
        Schema::List(_) => Some(json!([])),
        _ => schema.is_map().then(|| json!({})),
    }
}
