//! Logs, read from the nodes' own files, so that exited containers and deleted pods count and the API may be down.

mod containers;
mod journal;
mod search;

use std::{collections::HashMap, time::Instant};

use async_trait::async_trait;

pub(crate) use self::containers::start_log_collectors;
use self::{containers::ContainerLogReader, journal::JournalReader, search::Search};
use super::Condition;
use crate::{
    cluster::{Component, Node},
    model::{Error, Names, Pattern, Result, fields},
    redaction::truncate_redacted,
    scenario::{Checker, Context},
    wait::ConditionPoller,
};

const MAX_SHOWN_LINE_BYTES: usize = 500;

fields! {
    /// A line has been logged since the run started.
    Logs {
        /// What the line must match.
        pattern: Pattern,
    } optional {
        /// The component whose logs these are.
        component: Component,
        /// Or the pod's name, in which `*` stands for anything.
        pod: String,
        /// The pod's namespace. By default, `default`.
        namespace: String,
        /// The pod's container. By default, all.
        container: String,
        /// The nodes to look on. By default, all.
        node: Names,
        /// Only lines logged since this step started count.
        fresh: bool,
        /// No such line has been logged. The logs must exist and be complete.
        absent: bool,
    }
}

#[async_trait]
impl Condition for Logs {
    async fn holds(&self, context: &Context) -> Result<()> {
        self.create_poller(context).poll().await
    }

    fn create_poller<'a>(&'a self, context: &'a Context) -> Box<dyn ConditionPoller + 'a> {
        Box::new(LogObserver {
            logs: self,
            context,
            fresh_start: (self.fresh == Some(true)).then(Instant::now),
            search: Search::new(&self.pattern, context.run_state.get_start_time()),
            container_readers: HashMap::new(),
            journal_readers: HashMap::new(),
        })
    }

    fn check(&self, checker: &mut Checker) {
        checker.pattern("pattern", &self.pattern);
        checker.require(
            "pattern",
            !self.pattern.requires_newline(),
            "the regex needs a newline, but logs are searched line by line\nhint: match one line; a YAML block needs `|-`",
        );
        checker.one_of(&[("component", self.component.is_some()), ("pod", self.pod.is_some())]);
        match (&self.node, self.component) {
            (Some(names), Some(component)) => checker.component("node", names, component),
            (Some(names), None) => drop(checker.nodes("node", names)),
            _ => {}
        }
    }
}

/// Reads each line once.
struct LogObserver<'a> {
    logs: &'a Logs,
    context: &'a Context,
    /// With `fresh`, the start of the observation, until a node's clock has converted it to `search.start_time`.
    fresh_start: Option<Instant>,
    search: Search<'a>,
    /// By node name.
    container_readers: HashMap<String, ContainerLogReader>,
    journal_readers: HashMap<String, JournalReader>,
}

impl LogObserver<'_> {
    async fn read_node(&mut self, node: &Node) -> Result<()> {
        if let Some(start) = self.fresh_start {
            let elapsed_seconds = start.elapsed().as_secs_f64();
            self.search.start_time = node.read_clock().await? - elapsed_seconds;
            self.fresh_start = None;
        }
        let Logs { component, pod, namespace, container, .. } = self.logs;
        let glob = match component {
            Some(service) if !service.is_static_pod() => {
                let reader = self.journal_readers.entry(node.name().into()).or_default();
                return reader.read_new_lines(node, *service, &mut self.search).await;
            }
            Some(component) => format!("kube-system_{component}-{}_*/{component}", node.object_name()),
            None => format!(
                "{}_{}_*/{}",
                namespace.as_deref().unwrap_or("default"),
                pod.as_deref().unwrap_or("*"),
                container.as_deref().unwrap_or("*")
            ),
        };
        let reader = self.container_readers.entry(node.name().into()).or_default();
        reader.read_new_lines(node, &glob, &mut self.search).await
    }

    async fn format_line(&self, line: &str) -> String {
        self.context.cluster().refresh_secrets().await;
        truncate_redacted(line, MAX_SHOWN_LINE_BYTES)
    }
}

#[async_trait]
impl ConditionPoller for LogObserver<'_> {
    async fn poll(&mut self) -> Result<()> {
        let Logs { component, pod, node, absent, .. } = self.logs;
        let is_absence_expected = *absent == Some(true);
        let default_nodes = if component.is_some_and(Component::is_static_pod) { "control-planes" } else { "all" };
        let mut read_error = None;
        for node in self.context.cluster().nodes(node.as_ref().unwrap_or(&default_nodes.into())).await? {
            match self.read_node(node).await {
                Err(error) if error.is_failure() => read_error = Some(error),
                other => other?,
            }
        }

        let subject = component
            .map_or_else(|| format!("pod {}", pod.as_deref().unwrap_or_default()), |component| component.to_string());
        let Search { matching_line, gap, has_logs, last_line, .. } = &self.search;
        Err(match (matching_line, gap, read_error) {
            (Some(_), ..) if !is_absence_expected => return Ok(()),
            (Some(line), ..) => Error::failed(format!("{subject} logged: {}", self.format_line(line).await)),
            (None, Some(gap), _) if is_absence_expected => {
                Error::inconclusive(format!("cannot tell whether {subject} logged a matching line: {gap}"))
                    .with_hint("with `fresh: true`, only the lines since the start of the step are needed")
            }
            (None, _, Some(error)) => error.into_unknown(),
            // A later line can still match.
            (None, Some(gap), None) => Error::unknown(format!("no remaining line of {subject} matches, but {gap}")),
            (None, None, None) if !has_logs => Error::unknown(format!("{subject} has no logs"))
                .with_hint("no container with this pod name, `namespace` and `container` has started on these nodes"),
            (None, None, None) if is_absence_expected => return Ok(()),
            (None, None, None) => {
                let error = Error::failed(format!("{subject} has logged no line that matches the pattern"));
                match last_line {
                    Some(line) => {
                        error.append_observed(format!("; its last line is: {}", self.format_line(line).await))
                    }
                    None => error,
                }
            }
        })
    }
}
