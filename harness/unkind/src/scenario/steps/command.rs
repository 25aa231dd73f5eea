//! The user's own commands, on the host and on nodes. Each is an action and a condition.

use std::time::Duration;

use async_trait::async_trait;
use tokio::process::Command;

use crate::{
    host::{Output, process, process_tag::ProcessTag},
    model::{Error, ErrorContext, Names, Pattern, Result, ScenarioDuration, fields},
    release::{CLUSTER_VARIABLE_PREFIXES, remove_variables},
    scenario::{Action, Checker, Context, conditions::Condition},
    shell::{BASH_ARGUMENTS, Script},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// The most that Linux lets one environment variable hold, with room for its name.
const MAX_VARIABLE: usize = 120 << 10;

fields! {
    /// A bash command on the host, in the scenario's directory, with `KUBECONFIG` set and a matching `kubectl` on `PATH`.
    Run {
        /// The command. Variables are in its environment.
        command: String,
    } optional {
        /// The exit code that it must have. By default, 0.
        exit_code: i32,
        /// What its standard output or standard error must match.
        output: Pattern,
        /// A variable for its standard output, less the last line break.
        into: String,
        /// When it is killed, and fails. By default, 10m.
        timeout: ScenarioDuration,
    }
}

fields! {
    /// A bash command on nodes, as root, with the node's own environment.
    Exec {
        /// The nodes, on each of which it must succeed.
        node: Names,
        /// The command. Variables are in its environment.
        command: String,
    } optional {
        /// The exit code that it must have. By default, 0.
        exit_code: i32,
        /// What its standard output or standard error must match.
        output: Pattern,
        /// A variable for its standard output, less the last line break.
        into: String,
        /// When it is killed, and fails. By default, 10m.
        timeout: ScenarioDuration,
    }
}

struct Expectation<'a> {
    command: &'a str,
    exit_code: Option<i32>,
    output: &'a Option<Pattern>,
    into: &'a Option<String>,
    timeout: Option<ScenarioDuration>,
}

impl Expectation<'_> {
    fn parse_script(&self) -> Result<Script> {
        Script::parse(self.command, self.exit_code.unwrap_or(0))
    }

    async fn wait_for_output(&self, execution: impl Future<Output = Result<Output>>) -> Result<Output> {
        let timeout = self.timeout.unwrap_or(ScenarioDuration(DEFAULT_TIMEOUT));
        tokio::time::timeout(timeout.0, execution)
            .await
            .map_err(|_| Error::unknown(format!("the command did not end in {timeout}")))?
            .map_err(Error::into_unknown)
    }

    /// Awaits `execution`, which runs `script`, and evaluates its result.
    async fn evaluate_execution(
        &self,
        context: &Context,
        script: &Script,
        execution: impl Future<Output = Result<Output>>,
    ) -> Result<()> {
        let mut output = self.wait_for_output(execution).await?;
        if let Err(error) = script.validate_output(&mut output).and_then(|()| self.compare_output(&output)) {
            // The command may have created a Secret and printed it.
            context.cluster().refresh_secrets().await;
            return Err(error.append_observed(format_args!(": {}", output.summary())));
        }
        let value = output.stdout.strip_suffix('\n').unwrap_or(&output.stdout);
        self.into.as_ref().map_or(Ok(()), |name| context.capture(name, value))
    }

    fn compare_output(&self, output: &Output) -> Result<()> {
        if output.code != self.exit_code.unwrap_or(0) {
            let error = Error::failed(format!("the command exited with {}", output.code));
            return Err(match self.exit_code {
                Some(expected) => error.append_input(format_args!(", expected {expected}")),
                None => error.append_observed(", expected 0"),
            });
        }
        let Some(pattern) = self.output else { return Ok(()) };
        // A blank standard error must not satisfy `^$` beside a standard output with text.
        if pattern.is_in(&output.stdout)? || !output.stderr.trim().is_empty() && pattern.is_in(&output.stderr)? {
            return Ok(());
        }
        let message = "the command's output does not match";
        Err(match output.shortened {
            true => Error::inconclusive(message)
                .with_hint("only the first and last 512 KiB were searched; filter the output"),
            false => Error::failed(message).append_input(format_args!(" `{pattern}`")),
        })
    }

    fn check(&self, checker: &mut Checker) {
        checker.asserts();
        checker.require("command", !self.command.trim().is_empty(), "the command is empty");
        checker.accept("command", self.parse_script());
        checker.require(
            "exitCode",
            self.exit_code.is_none_or(|code| (0..256).contains(&code)),
            "an exit code is from 0 to 255",
        );
        checker.pattern("output", self.output);
        checker.variable("into", self.into);
    }
}

impl Context {
    /// Sets a variable to a value that was read from somewhere.
    pub(crate) fn capture(&self, name: &str, value: &str) -> Result<()> {
        if value.len() > MAX_VARIABLE || value.contains('\0') {
            return Err(Error::invalid(format!("the value for {name} is not text of up to 120 KiB"))
                .with_hint("write it to a file in $SCRATCH"));
        }
        self.set(name, value);
        Ok(())
    }

    /// A program on the host, set up to reach this cluster and no other.
    pub(crate) fn build_host_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Result<Command> {
        let cluster = self.cluster();
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        // The node's kubectl is a Linux program.
        let ours = cfg!(target_os = "linux").then(|| cluster.image.tools.clone());
        let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .envs(self.variables())
            .env("PATH", path.or_inconclusive("putting kubectl on PATH")?);
        command.env("KUBECONFIG", cluster.kubeconfig()).env("KUBECACHEDIR", cluster.directory.join("kubectl-cache"));
        remove_variables(&mut command, &CLUSTER_VARIABLE_PREFIXES);
        Ok(command)
    }

    /// Updates the kubeconfig to the cluster's current CA. A frozen control plane must not delay the caller.
    pub(crate) async fn reload_kubeconfig(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(200), self.cluster().api().reload()).await;
    }
}

macro_rules! commands {
    ($($name:ident),*) => {$(
        impl $name {
            fn expectation(&self) -> Expectation<'_> {
                Expectation { command: &self.command, exit_code: self.exit_code, output: &self.output, into: &self.into, timeout: self.timeout }
            }
        }

        #[async_trait]
        impl Action for $name {
            async fn run(&self, context: &Context) -> Result<()> {
                self.holds(context).await
            }

            fn check(&self, checker: &mut Checker) {
                Condition::check(self, checker);
            }
        }
    )*};
}
commands!(Run, Exec);

#[async_trait]
impl Condition for Run {
    fn get_timeout(&self) -> Option<ScenarioDuration> {
        self.timeout
    }

    async fn holds(&self, context: &Context) -> Result<()> {
        let expectation = self.expectation();
        let script = expectation.parse_script()?;
        let outcome = expectation.evaluate_execution(context, &script, execute_on_host(context, &script)).await;
        outcome.inspect(|()| drop(context.waiter.take_reason()))
    }

    fn check(&self, checker: &mut Checker) {
        self.expectation().check(checker);
    }
}

impl Run {
    /// Returns the command's output if the condition is true, and `None` if it is false. With `output`, any other exit
    /// code than the expected one is an error. Without it, a silent exit with 1 is false, as for `test` and `grep`.
    pub(crate) async fn find_match(&self, context: &Context) -> Result<Option<String>> {
        let expectation = self.expectation();
        let script = expectation.parse_script()?;
        let mut output = expectation.wait_for_output(execute_on_host(context, &script)).await?;
        script.validate_output(&mut output)?;
        // kubectl exits with 1 on any error, and explains that on standard error.
        let is_false = self.output.is_none() && output.code <= 1 && output.stderr.trim().is_empty();
        let has_truth_value = output.code == self.exit_code.unwrap_or(0) || is_false;
        match expectation.compare_output(&output) {
            Ok(()) => Ok(Some(output.summary())),
            Err(error) if has_truth_value && error.is_failure() => Ok(None),
            Err(error) => Err(error.append_observed(format_args!(": {}", output.summary())).into_unknown()),
        }
    }
}

async fn execute_on_host(context: &Context, script: &Script) -> Result<Output> {
    context.reload_kubeconfig().await;
    let (mut command, tag) = (context.build_host_command("bash")?, ProcessTag::generate());
    command.args(BASH_ARGUMENTS).envs(script.build_environment(&tag.build_apply_command()));
    // kubectl retries for most of a minute, and prints the cause long before it exits.
    let mut lines = LineBuffer::default();
    let record_reason = |chunk: &str| {
        if let Some(line) = lines.push_chunk(chunk) {
            context.waiter.replace_reason(Error::unknown(format!("the command has said: {line}")));
        }
    };
    process::run_tagged(&mut command, tag, record_reason).await
}

/// Assembles lines from chunks. A partial line could end inside a secret, which redaction would then not recognize.
#[derive(Default)]
struct LineBuffer {
    partial_line: String,
}

impl LineBuffer {
    const MAX_LINE_BYTES: usize = 64 << 10;

    /// Returns the last non-blank line that `chunk` completes, unless it is longer than `MAX_LINE_BYTES`.
    fn push_chunk(&mut self, chunk: &str) -> Option<String> {
        let mut last_line = None;
        for part in chunk.split_inclusive('\n') {
            if self.partial_line.len() <= Self::MAX_LINE_BYTES {
                self.partial_line.push_str(part);
            }
            if part.ends_with('\n') {
                let line = std::mem::take(&mut self.partial_line);
                if line.len() <= Self::MAX_LINE_BYTES && !line.trim().is_empty() {
                    last_line = Some(line.trim_end().to_owned());
                }
            }
        }
        last_line
    }
}

#[async_trait]
impl Condition for Exec {
    fn get_timeout(&self) -> Option<ScenarioDuration> {
        self.timeout
    }

    async fn holds(&self, context: &Context) -> Result<()> {
        let expectation = self.expectation();
        let script = expectation.parse_script()?;
        let environment: Vec<_> = context.variables().into_iter().chain(script.build_environment("")).collect();
        let arguments = [&["bash"][..], &BASH_ARGUMENTS].concat();
        for node in context.cluster().nodes(&self.node).await? {
            expectation
                .evaluate_execution(context, &script, node.exec_until_exit(&arguments, &environment))
                .await
                .map_err(|error| node.add_error_context(error))?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        let count = checker.nodes("node", &self.node).len();
        checker.require("into", self.into.is_none() || count <= 1, "`into` needs one node");
        self.expectation().check(checker);
    }
}

#[cfg(test)]
mod tests {
    use super::LineBuffer;

    #[test]
    fn line_buffer_returns_only_complete_lines() {
        let (mut lines, long_chunk) = (LineBuffer::default(), "x".repeat(100_000));
        let actual = ["one\ntwo\n\npass", "word", "\n", &long_chunk, "end\n"].map(|chunk| lines.push_chunk(chunk));
        assert_eq!(actual, [Some("two".into()), None, Some("password".into()), None, None]);
    }
}
