//! Runs `etcdctl` on a member's node, with the member's endpoint and credentials.

use async_trait::async_trait;

use super::Exec;
use crate::{
    cluster::{Component, FIND_ETCD_TOOL},
    model::{Names, Pattern, Result, ScenarioDuration, fields, shell_quote},
    scenario::{Action, Checker, Context, conditions::Condition},
};

fields! {
    /// Runs `etcdctl` against etcd members, with their client certificate.
    Etcdctl {
        /// Its arguments, such as `[member, list]`. No shell interprets them.
        arguments: Names,
    } optional {
        /// The members, on each of which it must succeed. By default, `control-plane`.
        node: Names,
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

impl Etcdctl {
    fn build_exec(&self) -> Exec {
        let Self { arguments, node, exit_code, output, into, timeout } = self.clone();
        let arguments = Vec::from_iter(arguments.iter().map(|argument| shell_quote(argument))).join(" ");
        let command =
            format!("set -- etcdctl {arguments}\n{FIND_ETCD_TOOL}{}", include_str!("scripts/run-etcdctl.bash"));
        Exec { node: node.unwrap_or("control-plane".into()), command, exit_code, output, into, timeout }
    }

    fn check_fields(&self, checker: &mut Checker) {
        let exec = self.build_exec();
        checker.require("arguments", !self.arguments.is_empty(), "`arguments` is empty");
        checker.component("node", &exec.node, Component::Etcd);
        Condition::check(&exec, checker);
    }
}

#[async_trait]
impl Action for Etcdctl {
    async fn run(&self, context: &Context) -> Result<()> {
        self.holds(context).await
    }

    fn check(&self, checker: &mut Checker) {
        self.check_fields(checker);
    }
}

#[async_trait]
impl Condition for Etcdctl {
    fn get_timeout(&self) -> Option<ScenarioDuration> {
        self.timeout
    }

    async fn holds(&self, context: &Context) -> Result<()> {
        self.build_exec().holds(context).await
    }

    fn check(&self, checker: &mut Checker) {
        self.check_fields(checker);
    }
}
