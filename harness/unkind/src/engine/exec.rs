//! Commands in containers.

use std::pin::Pin;

use bollard::{
    container::LogOutput,
    errors::Error as EngineError,
    exec::{CreateExecOptions, StartExecResults},
    query_parameters::LogsOptions,
};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::io::StreamReader;

use super::{Engine, timeout::convert_error};
use crate::{
    host::{Output, Transcript},
    model::{Error, Result},
};

type InputStream = Pin<Box<dyn AsyncWrite + Send>>;

/// A running command.
pub(crate) struct Session {
    id: String,
    pub(super) input: InputStream,
    pub(super) output: Pin<Box<dyn Stream<Item = Result<LogOutput, EngineError>> + Send>>,
}

impl Session {
    /// Returns the command's standard input, and its standard output interleaved with its standard error.
    pub(crate) fn into_streams(self) -> (InputStream, impl AsyncRead + Send + Unpin) {
        (self.input, StreamReader::new(self.output.map_ok(LogOutput::into_bytes).map_err(std::io::Error::other)))
    }
}

impl Engine {
    /// Starts `command`. A stopped or paused container is a failure, because the scenario may have caused that state.
    pub(crate) async fn start_command(&self, container: &str, command: &[&str], env: &[String]) -> Result<Session> {
        let options = CreateExecOptions {
            cmd: Some(command.to_vec()),
            env: Some(env.iter().map(String::as_str).collect()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let start = async {
            let id = self.docker.create_exec(container, options).await?.id;
            self.docker.start_exec(&id, None).await.map(|started| (id, started))
        };
        let call = format!("exec {container} {}", command.first().unwrap_or(&""));
        match self.try_call(&call, self.request_timeout, start).await? {
            Ok((id, StartExecResults::Attached { input, output })) => Ok(Session { id, input, output }),
            Ok((_, StartExecResults::Detached)) => unreachable!("the request does not set `detach`"),
            Err(error) => self.require_running(container).await.and(Err(convert_error(call, error))),
        }
    }

    /// Writes `input_chunks` to the command, and collects its output and its exit code. The caller sets its timeout.
    pub(crate) async fn finish_command(
        &self,
        session: Session,
        input_chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Output> {
        let Session { id, mut input, output } = session;
        let write_input = async {
            tokio::pin!(input_chunks);
            // If the command stops reading, its exit code and output give the reason.
            while let Some(chunk) = input_chunks.try_next().await?
                && input.write_all(&chunk).await.is_ok()
            {}
            let _ = input.shutdown().await;
            std::future::pending::<Result<!>>().await
        };
        // Unread input causes a connection reset. The next call detects an engine that has gone down.
        let output_chunks = output.take_while(|chunk| std::future::ready(chunk.is_ok()));
        let (stdout, stderr) = tokio::select! {
            transcripts = collect_output(output_chunks) => transcripts.map_err(|error| convert_error("exec", error))?,
            Err(error) = write_input => return Err(error),
        };
        let wait_for_exit_code = async {
            loop {
                // The engine closes the stream a moment before it records the exit.
                let state = self.docker.inspect_exec(&id).await?;
                if let (Some(false), Some(code)) = (state.running, state.exit_code) {
                    return Ok(code as i32);
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        Ok(Output::new(self.call(&format!("exec inspect {id:.12}"), wait_for_exit_code).await?, stdout, stderr))
    }

    /// Runs a created container until it exits, which must be with code 0.
    pub(crate) async fn run_container(&self, container: &str) -> Result<()> {
        self.start_container(container).await?;
        self.wait_for_success(container).await
    }

    pub(super) async fn wait_for_success(&self, container: &str) -> Result<()> {
        let (call, request) = (format!("wait {container}"), self.docker.wait_container(container, None));
        match self.try_call(&call, self.get_bulk_timeout(), request.try_collect::<Vec<_>>()).await? {
            Err(EngineError::DockerContainerWaitError { code, .. }) => {
                Err(Error::inconclusive(format!("exit {code}:\n{}", self.logs(container).await?.summary())))
            }
            response => response.map(drop).map_err(|error| convert_error(call, error)),
        }
    }

    pub(crate) async fn logs(&self, container: &str) -> Result<Output> {
        let options = LogsOptions { stdout: true, stderr: true, ..Default::default() };
        let request = collect_output(self.docker.logs(container, Some(options)));
        let (stdout, stderr) = self.call(&format!("logs {container}"), request).await?;
        Ok(Output::new(0, stdout, stderr))
    }
}

async fn collect_output(
    output_chunks: impl Stream<Item = Result<LogOutput, EngineError>>,
) -> Result<(Transcript, Transcript), EngineError> {
    let (mut stdout, mut stderr) = (Transcript::default(), Transcript::default());
    tokio::pin!(output_chunks);
    while let Some(chunk) = output_chunks.next().await {
        match chunk? {
            LogOutput::StdErr { message } => stderr.push(&message),
            other => stdout.push(other.as_ref()),
        }
    }
    Ok((stdout, stderr))
}
