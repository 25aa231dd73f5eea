//! Long-lived shells in a container. A fresh `exec` costs tens of milliseconds, which is too much for a poll.

use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use super::{Engine, exec::Session, run_with_timeout};
use crate::{
    model::{Error, Result, get_last_lines, shell_quote},
    require,
};

const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// A script gets this multiple of the engine's request timeout.
const SCRIPT_TIMEOUT_FACTOR: u32 = 5;
const EXIT_CODE_DIGITS: usize = 3;

/// The idle shells of one container.
#[derive(Default)]
pub(crate) struct Shells(Mutex<Vec<Session>>);

/// How an exchange with a shell ended.
enum Response {
    Finished(Result<Vec<u8>>),
    /// The shell exited, so the script ran in part or not at all.
    Disconnected {
        has_started: bool,
    },
}

impl Shells {
    /// Runs a bash script with positional arguments, and returns its standard output. A non-zero exit is a failure,
    /// whose message is standard error alone, as the output may be a key. `handle-request.bash` defines the functions
    /// `fail` and `read_file` for it.
    pub(crate) async fn run(
        &self,
        engine: &Engine,
        container: &str,
        script: &str,
        arguments: &[&str],
    ) -> Result<Vec<u8>> {
        let marker = format!("{:032x}", fastrand::u128(..));
        let request = build_request(script, arguments, &marker);
        // The arguments are left out, as they may hold a key.
        let first_line = script.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("#!"));
        let call = format!("the script `{:.80}`", first_line.unwrap_or_default().trim_prefix("# "));
        let timeout = engine.request_timeout * SCRIPT_TIMEOUT_FACTOR;
        run_with_timeout(call, timeout, self.send_request(engine, container, &request, &marker)).await?
    }

    async fn send_request(&self, engine: &Engine, container: &str, request: &str, marker: &str) -> Result<Vec<u8>> {
        loop {
            let idle_session = self.0.lock().pop();
            let is_new = idle_session.is_none();
            let mut session = match idle_session {
                Some(session) => session,
                None => engine.start_command(container, &["bash"], &[]).await?,
            };
            let request = if is_new { build_handler_definition() + request } else { request.into() };
            let response = tokio::select! {
                response = exchange_messages(&mut session, &request, marker) => response?,
                error = wait_until_not_running(engine, container) => return Err(error),
            };
            match response {
                Response::Finished(result) => {
                    // A shell whose caller was cancelled never gets here, so no caller reads another's response.
                    self.0.lock().push(session);
                    return result;
                }
                // It exited while idle, as shells do when their node restarts. A script is not idempotent in general.
                Response::Disconnected { has_started: false } if !is_new => {}
                Response::Disconnected { .. } => {
                    return engine.require_running(container).await.and(Err(Error::unknown("its shell ended")));
                }
            }
        }
    }
}

/// A shell reads its input byte by byte, so the handler is sent only once. It is a variable, not a function, so that
/// scripts run at the top level.
fn build_handler_definition() -> String {
    format!("_unkind_handler={}\n", shell_quote(include_str!("scripts/handle-request.bash")))
}

fn build_request(script: &str, arguments: &[&str], marker: &str) -> String {
    let arguments: Vec<String> = arguments.iter().map(|argument| shell_quote(argument)).collect();
    let (script, arguments) = (shell_quote(script), arguments.join(" "));
    format!("_unkind_marker={marker} _unkind_script={script}; set -- {arguments}; eval \"$_unkind_handler\"\n")
}

/// Sends `request`, and parses the output of `handle-request.bash`.
async fn exchange_messages(session: &mut Session, request: &str, marker: &str) -> Result<Response> {
    if session.input.write_all(request.as_bytes()).await.is_err() {
        return Ok(Response::Disconnected { has_started: false });
    }
    let (marker, mut output) = (marker.as_bytes(), Vec::new());
    while let Some(Ok(chunk)) = session.output.next().await {
        output.extend_from_slice(chunk.as_ref());
        require!(output.len() <= MAX_OUTPUT_BYTES, "the output is larger than the limit of 256 MiB");
        let Some((body, exit_code)) = output.split_last_chunk::<EXIT_CODE_DIGITS>() else { continue };
        let Some(body) = body.strip_suffix(marker) else { continue };
        let is_marker = |window: &[u8]| window == marker;
        let first = body.windows(marker.len()).position(is_marker);
        let last = body.windows(marker.len()).rposition(is_marker);
        let Some((first, last)) = first.zip(last).filter(|(first, last)| first < last) else { continue };
        let stderr = String::from_utf8_lossy(&body[last + marker.len()..]);
        return Ok(Response::Finished(match exit_code {
            b"000" => Ok(body[first + marker.len()..last].to_vec()),
            // A program is missing from the node image, or is not executable.
            b"126" | b"127" => Err(Error::inconclusive(get_last_lines(&stderr, 20))),
            _ => Err(Error::failed(get_last_lines(&stderr, 20))),
        }));
    }
    Ok(Response::Disconnected { has_started: !output.is_empty() })
}

async fn wait_until_not_running(engine: &Engine, container: &str) -> Error {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if let Err(error) = engine.require_running(container).await {
            return error;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Seek, Write},
        process::Command,
    };

    use super::*;

    fn run_requests(requests: &[String]) -> String {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all((build_handler_definition() + &requests.concat()).as_bytes()).unwrap();
        input.rewind().unwrap();
        String::from_utf8(Command::new("bash").stdin(input).output().unwrap().stdout).unwrap()
    }

    #[test]
    fn one_shell_handles_consecutive_requests_independently() {
        let requests = [
            build_request(r#"printf '[%s]' "$@"; value=1"#, &["a 'b'", "", "-e"], "M"),
            build_request("echo $# $value; false | cat; echo unreachable", &[], "M"),
            build_request("cat; fail no luck", &[], "M"),
        ];
        assert_eq!(run_requests(&requests), "M[a 'b'][][-e]MM000M0\nMM001MMno luckM001");
    }

    #[test]
    fn missing_file_does_not_end_the_script_or_keep_the_previous_value() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, " a\nb").unwrap();
        let script = r#"for path; do read_file text "$path" || printf missing; printf '[%s]' "$text"; done"#;
        let request = build_request(script, &[file.path().to_str().unwrap(), "/nonexistent"], "M");
        assert_eq!(run_requests(&[request]), "M[ a\nb]missing[]MM000");
    }
}
