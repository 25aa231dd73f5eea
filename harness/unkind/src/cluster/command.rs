//! Node commands whose processes end with their caller.

use std::time::Duration;

use super::{Cluster, Node};
use crate::{
    engine::run_with_timeout,
    host::{
        Output,
        process_tag::{ProcessTag, Termination},
    },
    model::Result,
};

/// How long a step waits for the termination of its cancelled commands.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(10);

impl Node {
    /// As `script`, but its processes are killed if the caller drops the future.
    pub(crate) async fn run_long_script(&self, script: &str, arguments: &[&str]) -> Result<String> {
        let tag = ProcessTag::generate();
        self.kill_on_cancel(tag, self.script(&format!("{}\n{script}", tag.build_apply_command()), arguments)).await
    }

    /// Runs a program. Every process that it starts is killed when it exits, or when the caller drops the future.
    /// It times out after 30 engine timeouts, by default 30 minutes.
    pub async fn exec(&self, command: &[&str], environment: &[(String, String)]) -> Result<Output> {
        let call = format!("the command `{}`", command.first().unwrap_or(&""));
        run_with_timeout(call, 3 * self.engine.get_bulk_timeout(), self.exec_until_exit(command, environment)).await?
    }

    /// As [`Node::exec`], for a caller that has its own timeout.
    pub(crate) async fn exec_until_exit(&self, command: &[&str], environment: &[(String, String)]) -> Result<Output> {
        let tag = ProcessTag::generate();
        let termination = Termination { tag: Some(tag), first_pid: "$$".into(), ..Termination::default() };
        // The scripts are not arguments, which `pkill -f` could match.
        let arguments = [&["bash", "-c", r#"eval "$_unkind_supervise""#, "bash"], command].concat();
        let mut variables: Vec<String> = environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        variables.extend([
            format!("_unkind_supervise={}", include_str!("scripts/supervise.bash")),
            format!("_unkind_terminate={}", termination.build_script()),
            format!("_unkind_apply_tag={}", tag.build_apply_command()),
        ]);
        self.kill_on_cancel(tag, async {
            let session = self.engine.start_command(&self.container, &arguments, &variables).await?;
            // The supervisor kills the processes when its input closes, also after a pause or unkind's death.
            tokio::select! {
                output = self.engine.finish_command(session, futures::stream::pending()) => output,
                error = self.engine.wait_until_unresponsive(&self.container) => Err(error),
            }
        })
        .await
    }

    async fn kill_on_cancel<T>(&self, tag: ProcessTag, command: impl Future<Output = T>) -> T {
        let mut guard = CancellationGuard { node: self, tag: Some(tag) };
        let result = command.await;
        guard.tag = None;
        result
    }
}

impl Cluster {
    /// Waits until the processes of cancelled node commands no longer exist.
    pub(crate) async fn wait_for_command_termination(&self) {
        for node in &self.nodes {
            node.termination_tasks.close();
            node.termination_tasks.wait().await;
        }
    }
}

/// Kills the processes with `tag` when it is dropped. The engine's API cannot kill a command.
struct CancellationGuard<'a> {
    node: &'a Node,
    tag: Option<ProcessTag>,
}

impl Drop for CancellationGuard<'_> {
    fn drop(&mut self) {
        let (Some(_), Ok(runtime)) = (self.tag, tokio::runtime::Handle::try_current()) else { return };
        let script = Termination { tag: self.tag, ..Termination::default() }.build_script();
        let node = self.node.clone();
        let terminate = async move { drop(tokio::time::timeout(TERMINATION_TIMEOUT, node.script(&script, &[])).await) };
        self.node.termination_tasks.spawn_on(terminate, &runtime);
    }
}
