//! One error type. Its kind decides the verdict and the exit code.

use std::fmt::{self, Display};

/// A result whose error is unkind's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ErrorKind {
    /// The system under test did not do what was asked. To a wait, this means "not yet".
    Failed,
    /// The input is wrong.
    Invalid,
    /// The machine or the harness got in the way, so nothing is known about the system under test.
    Inconclusive,
}

/// A part of an error message.
#[derive(Clone, Debug)]
enum Segment {
    /// Text that describes the system under test.
    Observed(String),
    /// Text that the scenario supplied. `symptom`, `fails` and `because` must not match it.
    ScenarioInput(String),
}

/// An error message with its classification and an optional hint.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    kind: ErrorKind,
    segments: Vec<Segment>,
    hint: Option<String>,
    is_unknown: bool,
    is_final: bool,
    /// Independent errors of the same step, such as those of other monitors.
    siblings: Vec<Error>,
    /// The ID of the innermost step that returned this error.
    step_id: Option<usize>,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        let segments = vec![Segment::Observed(message.to_string())];
        Self { kind, segments, hint: None, is_unknown: false, is_final: false, siblings: Vec::new(), step_id: None }
    }

    /// An error of kind [`ErrorKind::Failed`]. From a condition, it means that the condition is false.
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// A condition that cannot be evaluated now. It has kind [`ErrorKind::Failed`], so a wait retries it, but `not`
    /// does not invert it.
    pub fn unknown(message: impl Display) -> Self {
        Self::failed(message).into_unknown()
    }

    /// An error of kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error of kind [`ErrorKind::Inconclusive`].
    pub fn inconclusive(message: impl Display) -> Self {
        Self::new(ErrorKind::Inconclusive, message)
    }

    /// Sets the hint, which tells the user how to fix the error.
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Prefixes the message with `context`, which counts as observed.
    pub fn add_context(mut self, context: impl Display) -> Self {
        self.segments.insert(0, Segment::Observed(format!("{context}: ")));
        self
    }

    /// Prefixes the message with `context`, which the scenario supplied.
    pub fn add_input_context(mut self, context: impl Display) -> Self {
        self.segments.insert(0, Segment::ScenarioInput(format!("{context}: ")));
        self
    }

    /// Appends `text`, which describes the system under test.
    pub fn append_observed(mut self, text: impl Display) -> Self {
        self.segments.push(Segment::Observed(text.to_string()));
        self
    }

    /// Appends `text`, which the scenario supplied, so that `symptom`, `fails` and `because` do not match it.
    pub fn append_input(mut self, text: impl Display) -> Self {
        self.segments.push(Segment::ScenarioInput(text.to_string()));
        self
    }

    /// Appends the message of `other`. The classification stays that of `self`.
    pub fn append_error(mut self, other: &Self) -> Self {
        self.segments.extend_from_slice(&other.segments);
        self.hint = self.hint.or_else(|| other.hint.clone());
        self
    }

    /// Marks a failure as unknown. Other kinds are unchanged.
    pub fn into_unknown(self) -> Self {
        Self { is_unknown: self.is_failure(), ..self }
    }

    /// Marks an unknown result as false, for a condition that the error itself refutes.
    pub fn into_failure(self) -> Self {
        Self { is_unknown: false, ..self }
    }

    /// Marks a failure that retrying cannot change, so that a wait returns it at once.
    pub fn into_final(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// Attributes the error to the step `step_id`, unless an inner step already returned it.
    pub(crate) fn attribute_to_step(self, step_id: usize) -> Self {
        Self { step_id: self.step_id.or(Some(step_id)), ..self }
    }

    /// Removes the attribution, so that the next step to return the error is the one that failed.
    pub(crate) fn clear_step_id(self) -> Self {
        Self { step_id: None, ..self }
    }

    pub(crate) fn get_step_id(&self) -> Option<usize> {
        self.step_id
    }

    /// The classification that decides the verdict.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the error is attributed to the system under test.
    pub fn is_failure(&self) -> bool {
        self.kind == ErrorKind::Failed
    }

    /// Whether a condition could not be evaluated, as opposed to being false.
    pub fn is_unknown(&self) -> bool {
        self.is_unknown
    }

    /// Whether a wait polls again after this error.
    pub(crate) fn is_retryable(&self) -> bool {
        self.is_failure() && !self.is_final
    }

    /// The message without scenario input and hints. It is what `symptom`, `fails` and `because` search.
    pub fn get_observed_message(&self) -> String {
        let own_text = self.segments.iter().filter_map(|segment| match segment {
            Segment::Observed(text) => Some(text.as_str()),
            Segment::ScenarioInput(_) => None,
        });
        let failures = self.siblings.iter().filter(|sibling| sibling.is_failure());
        failures.fold(own_text.collect(), |text: String, sibling| text + "\n" + &sibling.get_observed_message())
    }

    /// Combines independent errors. The result is a failure if any of them is one.
    pub(crate) fn combine(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut errors: Vec<Self> = errors.into_iter().flat_map(Self::split).collect();
        errors.sort_by_key(|error| (!error.is_failure(), error.is_unknown));
        let mut errors = errors.into_iter();
        errors.next().map_or(Ok(()), |first| Err(Self { siblings: errors.collect(), ..first }))
    }

    /// The inverse of [`Error::combine`].
    pub(crate) fn split(mut self) -> Vec<Self> {
        let mut errors = std::mem::take(&mut self.siblings);
        errors.insert(0, self);
        errors
    }

    /// Reclassifies a failure as inconclusive: before the first step, it says nothing about the system under test.
    pub(crate) fn into_setup_error(self) -> Self {
        if self.is_failure() { Self { kind: ErrorKind::Inconclusive, is_unknown: false, ..self } } else { self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Segment::Observed(text) | Segment::ScenarioInput(text) in &self.segments {
            formatter.write_str(text)?;
        }
        self.hint.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))?;
        self.siblings.iter().try_for_each(|sibling| write!(formatter, "\n{sibling}"))
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = &error else {
            return Self::unknown(format!("the API did not answer: {}", get_root_cause(&error)));
        };
        let error = Self::failed(format!("{} ({} {})", status.message, status.code, status.reason));
        // These statuses describe the apiserver or the connection, not the requested object.
        if matches!(status.code, 401 | 408 | 429 | 500..) { error.into_unknown() } else { error }
    }
}

pub(crate) fn get_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Turns foreign errors into unkind's, naming what was being done.
pub(crate) trait ErrorContext<T> {
    /// The machine's fault.
    fn or_inconclusive(self, doing: impl Display) -> Result<T>;
    /// The fault of the system under test.
    fn or_failed(self, doing: impl Display) -> Result<T>;
    /// The input's fault.
    fn or_invalid(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> ErrorContext<T> for Result<T, E> {
    fn or_inconclusive(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::inconclusive(error).add_context(doing))
    }

    fn or_failed(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::failed(error).add_context(doing))
    }

    fn or_invalid(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::invalid(error).add_context(doing))
    }
}

/// Returns a failure with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if $condition {
        } else {
            return Err($crate::Error::failed(format!($($message)+)));
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn observed_message_excludes_scenario_input_and_hints() {
        let error = Error::failed("got 200").append_input(", expected 401").add_input_context("no lost writes");
        let error = error.add_context("node worker").with_hint("retry");
        assert_eq!(error.to_string(), "node worker: no lost writes: got 200, expected 401\nhint: retry");
        assert_eq!(error.get_observed_message(), "node worker: got 200");
    }

    #[test]
    fn combined_error_is_a_failure_if_any_part_is() {
        let error = Error::combine([Error::inconclusive("gap"), Error::failed("a"), Error::failed("b")]).unwrap_err();
        assert!(error.is_failure());
        assert_eq!((error.to_string().as_str(), error.get_observed_message().as_str()), ("a\nb\ngap", "a\nb"));
        assert_eq!(error.split().len(), 3);
        assert!(Error::combine([]).is_ok());
    }
}
