//! Runs programs on the host, so that none outlives its caller.

use std::{os::unix::process::ExitStatusExt, path::PathBuf, process::Stdio, time::Duration};

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

use super::{
    Output, Transcript,
    process_tag::{ProcessTag, Termination},
    run_blocking,
};
use crate::model::{Error, ErrorContext, Result};

pub(crate) fn find(program: &str, hint: &str) -> Result<PathBuf> {
    which::which(program).map_err(|_| Error::inconclusive(format!("`{program}` is not on PATH")).with_hint(hint))
}

/// How long one of unkind's own tools may take to remove its mounts and files.
pub(crate) const TOOL_GRACE: Duration = Duration::from_secs(60);

/// The time between SIGTERM and SIGKILL for any other command.
const DEFAULT_GRACE: Duration = Duration::from_secs(2);

/// A process that terminates a command's processes when its standard input closes, so also if unkind gets SIGKILL.
struct Watchdog {
    process: Child,
    group_leader: Option<Pid>,
}

impl Watchdog {
    fn spawn(group: Option<u32>, tag: Option<ProcessTag>, grace: Duration) -> std::io::Result<Self> {
        let first_pid = group.map(|pid| pid.to_string()).unwrap_or_default();
        let mut bash = Command::new("bash");
        // `-p` ignores BASH_ENV and SHELLOPTS. The script is not an argument, which `pkill -f` could match.
        bash.args(["-pc", r#"read -r _; eval "$_unkind_terminate""#]);
        // TMOUT would end the `read`.
        bash.env_remove("TMOUT");
        bash.env("_unkind_terminate", Termination { tag, group, first_pid, grace }.build_script());
        bash.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { process: bash.spawn()?, group_leader: group.and_then(|pid| Pid::from_raw(pid as i32)) })
    }

    /// Terminates what the command left in the background. The caller has reaped the group leader.
    async fn terminate_processes(mut self) {
        self.group_leader = None;
        // `wait` closes standard input first.
        let _ = self.process.wait().await;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.process.stdin = None;
        if !matches!(self.process.try_wait(), Ok(None)) {
            return;
        }
        run_blocking(|| {
            while matches!(self.process.try_wait(), Ok(None)) {
                // The watchdog counts a zombie as a process.
                self.group_leader.take_if(|pid| !matches!(waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None)));
                std::thread::sleep(Duration::from_millis(2));
            }
        });
    }
}

/// Runs `command` until it exits, then terminates its process group. `on_error_output` receives standard error in chunks.
pub(crate) async fn run(command: &mut Command, on_error_output: impl FnMut(&str)) -> Result<Output> {
    run_with_grace(command, DEFAULT_GRACE, on_error_output).await
}

/// As [`run`], with `grace` between SIGTERM and SIGKILL.
pub(crate) async fn run_with_grace(
    command: &mut Command,
    grace: Duration,
    on_error_output: impl FnMut(&str),
) -> Result<Output> {
    run_supervised(command, None, grace, on_error_output).await
}

/// As [`run`], for a command that applies `tag` to itself. Processes that left its process group are terminated too.
pub(crate) async fn run_tagged(
    command: &mut Command,
    tag: ProcessTag,
    on_error_output: impl FnMut(&str),
) -> Result<Output> {
    run_supervised(command, Some(tag), DEFAULT_GRACE, on_error_output).await
}

async fn run_supervised(
    command: &mut Command,
    tag: Option<ProcessTag>,
    grace: Duration,
    on_error_output: impl FnMut(&str),
) -> Result<Output> {
    let program = command.as_std().get_program().display().to_string();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().or_inconclusive(format_args!("starting {program}"))?;
    let watchdog = Watchdog::spawn(child.id(), tag, grace)
        .inspect_err(|_| drop(child.start_kill()))
        .or_inconclusive(format_args!("starting bash to supervise {program}"))?;
    let (stdout, stderr) = (child.stdout.take().expect("piped"), child.stderr.take().expect("piped"));
    let (mut out, mut err) = (Transcript::default(), Transcript::default());
    let status = {
        let reading = async { tokio::join!(drain(stdout, &mut out, |_| ()), drain(stderr, &mut err, on_error_output)) };
        let exiting = async {
            let status = child.wait().await;
            watchdog.terminate_processes().await;
            status
        };
        tokio::pin!(reading, exiting);
        tokio::select! {
            _ = &mut reading => exiting.await,
            status = &mut exiting => {
                // A process that could not be terminated may hold the pipes open.
                let _ = tokio::time::timeout(Duration::from_secs(1), reading).await;
                status
            }
        }
    };
    let status = status.or_inconclusive(format_args!("waiting for {program}"))?;
    Ok(Output::new(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()), out, err))
}

/// Runs one of unkind's own tools, which must succeed.
pub(crate) async fn run_tool(command: &mut Command, on_error_output: impl FnMut(&str)) -> Result<Output> {
    let output = run_with_grace(command, TOOL_GRACE, on_error_output).await?;
    if output.code != 0 {
        let program = command.as_std().get_program().display().to_string();
        return Err(Error::inconclusive(format!("{program} exited with {}:\n{}", output.code, output.summary())));
    }
    Ok(output)
}

async fn drain(mut pipe: impl AsyncRead + Unpin, into: &mut Transcript, mut watch: impl FnMut(&str)) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        into.push(&buffer[..count]);
        watch(&String::from_utf8_lossy(&buffer[..count]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_command_that_is_slow_to_end_holds_up_no_other_task() {
        const ENDS_WHEN_ANSWERED: &str = r#"
            trap ': >asked; until [ -e answered ]; do :; done; : >ended; exit' TERM
            : >began; while :; do :; done"#;
        async fn wait_until_exists(path: PathBuf) {
            while !path.exists() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        let directory = tempfile::tempdir().unwrap();
        let [began, asked, answered, ended] =
            ["began", "asked", "answered", "ended"].map(|name| directory.path().join(name));
        let mut command = Command::new("sh");
        command.args(["-c", ENDS_WHEN_ANSWERED]).current_dir(&directory);
        let given_up = tokio::spawn(async move { run_with_grace(&mut command, Duration::from_secs(20), |_| ()).await });
        let other = tokio::spawn(async move {
            wait_until_exists(asked).await;
            std::fs::write(answered, "").unwrap();
        });
        wait_until_exists(began).await;
        given_up.abort();
        let _ = tokio::join!(given_up, other);
        assert!(ended.exists(), "the other task did not run during the command's grace");
    }

    fn is_running(pid: &str) -> bool {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    }

    async fn run_tagged_script(script: &str, on_error_output: impl FnMut(&str)) -> Output {
        let tag = ProcessTag::generate();
        let script = format!("{}\n{script}", tag.build_apply_command());
        run_tagged(Command::new("bash").args(["-c", &script]), tag, on_error_output).await.unwrap()
    }

    /// Prints the PIDs of five processes, of which four leave the process group.
    const START_BACKGROUND_PROCESSES: &str = r#"
        for launcher in nohup 'timeout 600' setsid 'env -i setsid -f'; do
            read -r pid < <($launcher bash -c 'trap "" TERM; echo $$; exec sleep 600' &)
            pids+=" $pid"
        done
        set -m; sleep 600 &
        echo $pids $! >&2"#;

    #[tokio::test]
    async fn background_children_neither_block_nor_survive() {
        let output = run(Command::new("sh").args(["-c", "sleep 600 & echo $!; exit 3"]), |_| ()).await.unwrap();
        assert_eq!(output.code, 3);
        assert!(!is_running(output.stdout.trim()));
    }

    #[tokio::test]
    async fn tagged_processes_are_terminated_at_exit() {
        let output = run_tagged_script(START_BACKGROUND_PROCESSES, |_| ()).await;
        assert_eq!(output.stderr.split_whitespace().map(is_running).collect::<Vec<_>>(), [false; 5]);
    }

    #[tokio::test]
    async fn cancellation_terminates_only_the_commands_own_processes() {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let script = format!("{START_BACKGROUND_PROCESSES}; wait");
        let task =
            tokio::spawn(async move { run_tagged_script(&script, |text| drop(sender.send(text.to_owned()))).await });
        let pids = receiver.recv().await.unwrap();
        run_tagged_script("setsid sleep 600 &", |_| ()).await;
        assert_eq!(pids.split_whitespace().map(is_running).collect::<Vec<_>>(), [true; 5]);
        task.abort();
        assert!(task.await.is_err());
        assert_eq!(pids.split_whitespace().map(is_running).collect::<Vec<_>>(), [false; 5]);
    }
}
