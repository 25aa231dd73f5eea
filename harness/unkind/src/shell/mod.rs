//! Users' bash scripts: their syntax check, and the strict mode in which `run` and `exec` evaluate them.

mod rewrite;
mod scanner;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    process::{Command, Stdio},
    sync::LazyLock,
};

use parking_lot::Mutex;

use crate::{
    host::Output,
    model::{Error, ErrorContext, Result, shell_quote},
};

/// Evaluates the variables of [`Script::build_environment`]. The script is not an argument, so that `pgrep -f` and
/// `pkill -f` in it do not match its own shell.
pub(crate) const BASH_ARGUMENTS: [&str; 2] =
    ["-c", r#"eval "$_unkind_prelude"; export -n _unkind_{prelude,script}; eval "$_unkind_script""#];
/// Linux limits an environment variable to 128 KiB, including its name.
const MAX_SCRIPT_BYTES: usize = 127 << 10;
/// bash's exit codes for a command that is not executable, and for one that is not found.
const MISSING_COMMAND_CODES: [i32; 2] = [126, 127];

/// A syntactically valid script, prepared for one or more executions.
pub(crate) struct Script {
    rewritten: String,
    report_prefix: String,
    allows_missing_command: bool,
}

impl Script {
    /// Returns an `Invalid` error if `source` has a syntax error.
    pub fn parse(source: &str, expected_exit_code: i32) -> Result<Self> {
        // Conditions poll the same source, and the syntax check starts two processes.
        static CACHE: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
        let cached = CACHE.lock().get(source).cloned();
        let rewritten = cached.map_or_else(|| validate_and_rewrite(source), Ok)?;
        CACHE.lock().entry(source.into()).or_insert_with(|| rewritten.clone());
        Ok(Self {
            rewritten,
            report_prefix: format!("unkind-{:016x}:", fastrand::u64(..)),
            allows_missing_command: MISSING_COMMAND_CODES.contains(&expected_exit_code),
        })
    }

    /// Returns the variables that [`BASH_ARGUMENTS`] needs. `setup` is a command that runs first.
    pub fn build_environment(&self, setup: &str) -> [(String, String); 2] {
        let prelude = format!(
            "{setup}\n_unkind_report_prefix={} _unkind_allow_missing={}\n{}",
            shell_quote(&self.report_prefix),
            u8::from(self.allows_missing_command),
            include_str!("prelude.bash")
        );
        [("_unkind_prelude".into(), prelude), ("_unkind_script".into(), self.rewritten.clone())]
    }

    /// Removes the prelude's reports from `output`. Returns an error if the exit code says nothing about the system.
    pub fn validate_output(&self, output: &mut Output) -> Result<()> {
        let mut first_report = None;
        while let Some(start) = output.stderr.find(&self.report_prefix) {
            let end = output.stderr[start..].find('\n').map_or(output.stderr.len(), |length| start + length + 1);
            let report: String = output.stderr.drain(start..end).skip(self.report_prefix.len()).collect();
            first_report.get_or_insert(report);
        }
        match first_report.as_deref().and_then(|report| report.split_once(' ')) {
            Some(("sigpipe", _)) => Err(Error::inconclusive(
                "a producer received SIGPIPE in a pipeline that is parsed at run time, so its status is ambiguous",
            )
            .with_hint("move the pipeline out of `eval`, `trap`, backquotes or the sourced file, or into `bash -c`")),
            Some((_, command)) => Err(build_missing_command_error(&format!("`{}`", command.trim()))),
            None if !self.allows_missing_command && MISSING_COMMAND_CODES.contains(&output.code) => {
                Err(build_missing_command_error(&format!("exit code {}", output.code)))
            }
            None => Ok(()),
        }
    }
}

fn build_missing_command_error(detail: &str) -> Error {
    Error::invalid(format!("a command was not found or is not executable ({detail})"))
        .with_hint("test for an optional command with `command -v`, or set `exitCode` to 126 or 127")
}

fn validate_and_rewrite(source: &str) -> Result<String> {
    if source.contains('\0') {
        return Err(Error::invalid("the command contains a NUL character"));
    }
    check_syntax(source)?;
    let hint = "move the script to a file, and run that with bash";
    let rewritten = rewrite::rewrite_script(source).map_err(|line_number| {
        Error::invalid(format!("unsupported bash syntax at line {line_number} of the command")).with_hint(hint)
    })?;
    check_syntax(&rewritten)
        .map_err(|error| error.add_context("the command cannot be rewritten for pipefail").with_hint(hint))
        .map(|()| rewritten)
}

fn check_syntax(script: &str) -> Result<()> {
    if script.len() > MAX_SCRIPT_BYTES {
        return Err(Error::invalid(format!("the command has {} bytes; the limit is {MAX_SCRIPT_BYTES}", script.len())));
    }
    // `-n` does not execute the `shopt` that changes how later lines are parsed.
    let extglob_flag = if script.contains("extglob") { "-O" } else { "+O" };
    let mut bash = Command::new("bash");
    bash.args([extglob_flag, "extglob", "-n", "-c", "--", script]).env("LC_ALL", "C").stdin(Stdio::null());
    let output = bash.output().or_inconclusive("starting bash to check the command's syntax")?;
    // bash exits with 0 after an unterminated here-document, and after some errors in `[[ ]]`.
    match String::from_utf8_lossy(&output.stderr).lines().next() {
        None if output.status.success() => Ok(()),
        message => {
            let message = message.unwrap_or_default().trim_start_matches("bash: ").trim_start_matches("-c: ");
            Err(Error::invalid(format!("the command is not valid bash: {message}")))
        }
    }
}
