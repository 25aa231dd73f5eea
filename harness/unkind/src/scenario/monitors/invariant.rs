//! "Always" and "never" on objects. Every change comes through a watch, so a brief flip is caught.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use tokio::time::{Instant, sleep_until};

use super::{AnySubject, Control, Subject, command_invariant::monitor_command};
use crate::{
    model::{Error, Result, ScenarioDuration},
    scenario::{
        Checker, Context,
        conditions::{
            Condition,
            object::{MAX_STATUS_LAG, Object, ObjectTracker, Progress, Quantifier, StaleStatus},
        },
        steps::Run,
    },
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

/// The timeout of the first reading.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the watch may take, after the stop, to deliver every change up to it.
const SYNC_TIMEOUT: Duration = Duration::from_secs(45);

/// The condition of `always` or `never`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "plans are small")]
pub enum Invariant {
    /// It is evaluated after every change to the objects.
    Object(Object),
    /// It is polled.
    Command(Run),
}

// An untagged enum would not name an unknown key.
impl<'de> Deserialize<'de> for Invariant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = serde_json::Value::deserialize(deserializer)?;
        let invariant = match fields.get("command") {
            Some(_) => Run::deserialize(fields).map(Self::Command),
            None => Object::deserialize(fields).map(Self::Object),
        };
        invariant.map_err(serde::de::Error::custom)
    }
}

impl Invariant {
    fn check(&self, checker: &mut Checker) {
        match self {
            Self::Object(object) => object.check(checker),
            Self::Command(command) => {
                checker.require("into", command.into.is_none(), "a monitor cannot set a variable");
                Condition::check(command, checker);
            }
        }
    }
}

/// An `object` condition is true after every change to the objects, or a command succeeds each time that it runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Always<T = Invariant>(pub T);

/// An `object` condition or a command is never true. It is about `any` of the objects, unless it says otherwise.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Never<T = Invariant>(pub T);

macro_rules! implement_conversions {
    ($($subject:ident<$condition:ident> => $variant:ident),*) => {$(
        impl From<$subject<$condition>> for AnySubject {
            fn from(subject: $subject<$condition>) -> Self {
                $subject(Invariant::$variant(subject.0)).into()
            }
        }
    )*};
}
implement_conversions!(Always<Object> => Object, Always<Run> => Command, Never<Object> => Object, Never<Run> => Command);

#[async_trait]
impl Subject for Always {
    async fn watch(&self, context: &Context, control: Control) -> Result<String> {
        match &self.0 {
            Invariant::Object(object) => monitor_invariant(object, true, context, control).await,
            Invariant::Command(command) => monitor_command(command, true, context, control).await,
        }
    }

    fn check(&self, checker: &mut Checker) {
        self.0.check(checker);
    }
}

#[async_trait]
impl Subject for Never {
    async fn watch(&self, context: &Context, control: Control) -> Result<String> {
        match &self.0 {
            Invariant::Object(object) => {
                let object = Object { of: object.of.or(Some(Quantifier::Any)), ..object.clone() };
                monitor_invariant(&object, false, context, control).await
            }
            Invariant::Command(command) => monitor_command(command, false, context, control).await,
        }
    }

    fn check(&self, checker: &mut Checker) {
        self.0.check(checker);
    }
}

/// The readings of one invariant so far.
#[derive(Default)]
struct Readings {
    count: usize,
    has_seen_object: bool,
    /// The first reading without a truth value, or the first gap. A later violation takes precedence.
    first_unknown: Option<Error>,
    /// The start and the latest error of the current API outage.
    outage: Option<(Instant, Error)>,
    unreadable_duration: Duration,
}

impl Readings {
    /// Records the tracker's current state, and returns an error if its truth value is not `expected`.
    fn record_reading(
        &mut self,
        tracker: &ObjectTracker,
        condition: &Object,
        expected: bool,
        time: &str,
    ) -> Result<()> {
        self.count += 1;
        self.has_seen_object |= tracker.tally.count_objects() > 0;
        match tracker.evaluate_condition(StaleStatus::AsObserved) {
            Err(error) if error.is_unknown() => {
                let hint = "guard optional fields with `has()`";
                self.first_unknown.get_or_insert_with(|| error.add_context(time).into_setup_error().with_hint(hint));
                Ok(())
            }
            Err(reason) if expected => Err(reason.add_context(time)),
            Ok(()) if !expected => {
                let violation = match tracker.tally.get_first_match() {
                    Some(key) => format!("{key} matches"),
                    None => format!("the condition on {} is true", condition.selection()),
                };
                Err(Error::failed(violation).add_context(time))
            }
            _ => Ok(()),
        }
    }
}

/// Requires that `condition` has the truth value `expected` at every revision until `control` stops the monitor.
async fn monitor_invariant(
    condition: &Object,
    expected: bool,
    context: &Context,
    mut control: Control,
) -> Result<String> {
    let (start_time, selection) = (Instant::now(), condition.selection());
    let (mut tracker, mut readings) = (ObjectTracker::start(condition, context)?, Readings::default());
    let (mut deadline, mut is_stopping, mut is_synchronized) = (Some(start_time + START_TIMEOUT), false, false);
    while !is_synchronized || tracker.is_waiting_for_status() {
        let progress = tokio::select! {
            biased;
            () = control.stop.cancelled(), if !is_stopping => {
                tracker.request_sync();
                (deadline, is_stopping) = (Some(Instant::now() + SYNC_TIMEOUT), true);
                continue;
            }
            () = sleep_until(deadline.unwrap_or(start_time)), if deadline.is_some() => break,
            progress = tracker.apply_update() => progress?,
        };
        if let Progress::Unreadable(error) = progress {
            readings.outage = Some((readings.outage.map_or_else(Instant::now, |(since, _)| since), error));
            continue;
        }
        readings.unreadable_duration += readings.outage.take().map(|(since, _)| since.elapsed()).unwrap_or_default();
        match progress {
            Progress::Changed => {
                let time = format!("{} after it started", ScenarioDuration(start_time.elapsed()));
                readings.record_reading(&tracker, condition, expected, &time)?;
                deadline = deadline.filter(|_| is_stopping);
                control.start();
            }
            Progress::Gap(gap) => drop(readings.first_unknown.get_or_insert(gap)),
            Progress::Synchronized if !is_synchronized => {
                (deadline, is_synchronized) = (Some(Instant::now() + MAX_STATUS_LAG), true);
            }
            _ => {}
        }
    }

    if !is_synchronized {
        let lag = || Error::inconclusive(format!("the watch on {selection} did not reach the current revision"));
        return Err(readings.outage.map_or_else(lag, |(_, error)| error.into_setup_error()));
    }
    readings.first_unknown.map_or(Ok(()), Err)?;
    if tracker.is_waiting_for_status() {
        tracker
            .evaluate_condition(StaleStatus::Unknown)
            .map_err(|error| error.add_context("at its end").into_setup_error())?;
    }
    if !readings.has_seen_object {
        retry_with_timeout(SHORT_TIMEOUT, || tracker.verify_namespace()).await.map_err(Error::into_setup_error)?;
        if !expected && (condition.matches.is_some() || condition.cel.is_some()) {
            return Err(Error::inconclusive(format!("it met no {selection}, so no object was evaluated")));
        }
    }
    let polling_note =
        if tracker.is_polled() { "; the kind has no watch, so changes between polls were not observed" } else { "" };
    Ok(format!(
        "held through {} readings; the objects could not be read for {}{polling_note}",
        readings.count,
        ScenarioDuration(readings.unreadable_duration)
    ))
}
