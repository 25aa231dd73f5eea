//! Timeouts of engine calls. An engine that hangs must give an error that names the call.

use std::{fmt::Display, time::Duration};

use bollard::errors::Error as EngineError;
use futures::{FutureExt, Stream, StreamExt};

use super::Engine;
use crate::model::{Error, Result, ScenarioDuration, get_root_cause};

const TIMEOUT_VARIABLE: &str = "UNKIND_ENGINE_TIMEOUT";
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Calls that copy or unpack a whole image get this multiple of the request timeout.
const BULK_FACTOR: u32 = 10;

/// Reads the request timeout from the environment.
pub(super) fn read_request_timeout() -> Result<Duration> {
    let Some(text) = std::env::var(TIMEOUT_VARIABLE).ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_REQUEST_TIMEOUT);
    };
    match text.parse::<ScenarioDuration>() {
        Ok(ScenarioDuration(timeout)) if !timeout.is_zero() => Ok(timeout),
        Ok(_) => Err(Error::invalid(format!("{TIMEOUT_VARIABLE} must be greater than 0s, got {text}"))),
        Err(message) => Err(Error::invalid(message).add_context(TIMEOUT_VARIABLE)),
    }
}

/// Awaits `work`, or returns an inconclusive error that names `call` after `timeout`.
pub(crate) fn run_with_timeout<T>(
    call: impl Display,
    timeout: Duration,
    work: impl Future<Output = T>,
) -> impl Future<Output = Result<T>> {
    // An `async fn` stores a future argument twice. Nested wrappers would overflow a 2 MB stack in debug builds.
    let work = Box::pin(work);
    async move {
        tokio::time::timeout(timeout, work).await.map_err(|_| {
            Error::inconclusive(format!("{call} did not finish within {}", ScenarioDuration(timeout)))
                .with_hint(format!("`unkind doctor` checks the engine; on a slow host, raise {TIMEOUT_VARIABLE}"))
        })
    }
}

/// Converts the error of the engine call `call`.
pub(super) fn convert_error(call: impl Display, error: EngineError) -> Error {
    let message = match error {
        EngineError::DockerResponseServerError { message, .. } => {
            format!("the container engine rejected `{call}`: {message}")
        }
        other => format!("the container engine did not respond to `{call}`: {}", get_root_cause(&other)),
    };
    Error::inconclusive(message).with_hint("`unkind doctor` checks the engine")
}

pub(super) fn has_status(error: &EngineError, status: u16) -> bool {
    matches!(error, EngineError::DockerResponseServerError { status_code, .. } if *status_code == status)
}

impl Engine {
    /// The timeout of a call that copies or unpacks a whole image.
    pub(crate) fn get_bulk_timeout(&self) -> Duration {
        self.request_timeout * BULK_FACTOR
    }

    /// Awaits `request`. The outer error is a timeout, and the inner one is left for the caller to classify.
    pub(super) fn try_call<T>(
        &self,
        call: &str,
        timeout: Duration,
        request: impl Future<Output = T>,
    ) -> impl Future<Output = Result<T>> {
        run_with_timeout(format!("the container engine's call `{call}`"), timeout, request)
    }

    pub(super) fn call_with_timeout<T>(
        &self,
        call: &str,
        timeout: Duration,
        request: impl Future<Output = Result<T, EngineError>>,
    ) -> impl Future<Output = Result<T>> {
        self.try_call(call, timeout, request).map(move |response| response?.map_err(|error| convert_error(call, error)))
    }

    /// Awaits `request` for the request timeout.
    pub(super) fn call<T>(
        &self,
        call: &str,
        request: impl Future<Output = Result<T, EngineError>>,
    ) -> impl Future<Output = Result<T>> {
        self.call_with_timeout(call, self.request_timeout, request)
    }

    /// As [`Engine::call`], but returns `None` if the engine responds with one of `statuses`.
    pub(super) fn call_unless_status<T>(
        &self,
        call: &str,
        statuses: &[u16],
        request: impl Future<Output = Result<T, EngineError>>,
    ) -> impl Future<Output = Result<Option<T>>> {
        self.try_call(call, self.request_timeout, request).map(move |response| match response? {
            Err(error) if statuses.iter().any(|&status| has_status(&error, status)) => Ok(None),
            response => response.map(Some).map_err(|error| convert_error(call, error)),
        })
    }

    /// Fails the stream if no item arrives within the bulk timeout.
    pub(super) fn call_streaming<T, S: Stream<Item = Result<T, EngineError>>>(
        &self,
        call: String,
        items: S,
    ) -> impl Stream<Item = Result<T>> + use<T, S> {
        futures::stream::try_unfold((Box::pin(items), self.clone(), call), |(mut items, engine, call)| async move {
            let next = async { items.next().await.transpose() };
            let item = engine.call_with_timeout(&call, engine.get_bulk_timeout(), next).await?;
            Ok(item.map(|item| (item, (items, engine, call))))
        })
    }
}
