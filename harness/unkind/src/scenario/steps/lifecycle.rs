//! The steps that stop, start, kill and pause components, nodes and pods. Each selects a fault to inject or revert.

use async_trait::async_trait;
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Component, Node},
    engine::ContainerState,
    fault::{
        FaultContext, Mode, Pods,
        component_pause::ComponentPause,
        component_restart::{ComponentRestart, Termination},
        component_stop::ComponentStop,
        container_kill::kill_pods,
        container_pause::{pause_pods, resume_pods},
        node_pause::NodePause,
        node_stop::{NodeStop, Shutdown},
        partition::NetworkPartition,
    },
    model::{Error, Names, Result},
    require,
    scenario::{Action, Checker, Context},
};

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Restart,
    Stop,
    Start,
    Kill,
    Pause,
    Resume,
}

macro_rules! verbs {
    ($($(#[$meta:meta])* $name:ident $($mode:ident)? $([$pods:ident: $apply_to_pods:ident])?,)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The nodes, all at once. With a component, by default `control-plane`.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub node: Option<Names>,
            /// The component. Without one, the whole node.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub component: Option<Component>,
            $(
                /// By default, `graceful`.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $mode: Option<Mode>,
            )?
            $(
                /// In place of `node` and `component`: the pods.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $pods: Option<Pods>,
            )?
        }

        impl $name {
            /// Targets a component.
            pub fn component(component: Component) -> Self {
                Self { node: None, component: Some(component), $($mode: None)? $($pods: None)? }
            }

            /// Targets whole nodes.
            pub fn node(node: impl Into<Names>) -> Self {
                Self { node: Some(node.into()), component: None, $($mode: None)? $($pods: None)? }
            }

            $(
                /// Targets the containers of pods.
                pub fn for_pods($pods: Pods) -> Self {
                    Self { node: None, component: None, $pods: Some($pods) }
                }
            )?

            /// Sets `node`.
            pub fn on(mut self, node: impl Into<Names>) -> Self {
                self.node = Some(node.into());
                self
            }

            $(
                /// Sets `mode`.
                pub fn $mode(self, mode: Mode) -> Self {
                    Self { $mode: Some(mode), ..self }
                }
            )?
        }

        #[async_trait]
        impl Action for $name {
            async fn run(&self, context: &Context) -> Result<()> {
                $(if let Some(pods) = &self.$pods {
                    return $apply_to_pods(&context.faults, pods).await;
                })?
                apply_verb(&context.faults, Verb::$name, self.node.as_ref(), self.component, None$(.or(self.$mode))?.unwrap_or_default()).await
            }

            fn check(&self, checker: &mut Checker) {
                $(if let Some(pods) = &self.$pods {
                    let is_only_target = self.node.is_none() && self.component.is_none();
                    checker.require("pods", is_only_target, "`pods` cannot be combined with `node` or `component`");
                    return pods.validate_fields("pods", checker);
                })?
                match (self.component, &self.node) {
                    (Some(component), Some(names)) => checker.component("node", names, component),
                    (None, Some(names)) => drop(checker.nodes("node", names)),
                    (Some(_), None) => {}
                    (None, None) => checker.reject("", "give a `node`, a `component` or both"),
                }
            }
        }
    )*};
}

verbs! {
    /// Terminates a component or a node, which then starts again. It returns when the old process has exited.
    Restart mode,
    /// Terminates a component or a node, and keeps it down until `start`.
    Stop mode,
    /// Reverts `stop`, or the `kill` of a node.
    Start,
    /// Sends SIGKILL. A component or a pod's container restarts by itself, and a node stays down until `start`.
    Kill [pods: kill_pods],
    /// Freezes a component, a node or pods. Their connections stay open, and get no response.
    Pause [pods: pause_pods],
    /// Reverts `pause`.
    Resume [pods: resume_pods],
}

async fn apply_verb(
    context: &FaultContext,
    verb: Verb,
    node_names: Option<&Names>,
    component: Option<Component>,
    mode: Mode,
) -> Result<()> {
    let node_names = node_names.cloned().unwrap_or_else(|| "control-plane".into());
    let nodes = match verb {
        Verb::Start | Verb::Resume => context.resolve_revert_nodes(&node_names).await?,
        Verb::Restart | Verb::Stop | Verb::Kill | Verb::Pause => context.resolve_target_nodes(&node_names).await?,
    };
    let operations = nodes.into_iter().map(async |node| match component {
        Some(component) => apply_to_component(context, verb, node, component, mode).await,
        None => apply_to_node(context, verb, node, mode).await,
    });
    try_join_all(operations).await.map(drop)
}

async fn apply_to_component(
    context: &FaultContext,
    verb: Verb,
    node: &Node,
    component: Component,
    mode: Mode,
) -> Result<()> {
    let stop = ComponentStop { node: node.name().into(), component, mode };
    let pause = ComponentPause { node: node.name().into(), component };
    match verb {
        Verb::Restart => context.inject_fault(ComponentRestart::new(node, component, Termination::Restart(mode))).await,
        Verb::Kill => context.inject_fault(ComponentRestart::new(node, component, Termination::Kill)).await,
        Verb::Stop => context.inject_fault(stop).await,
        Verb::Pause => context.inject_fault(pause).await,
        Verb::Start => {
            node.require_stopped(component).await?;
            require!(
                !component.is_static_pod() || !node.has_manifest(component).await?,
                "{component} on {node} was not stopped"
            );
            context.revert_equivalent_faults(stop).await
        }
        Verb::Resume => {
            require!(node.process(component).await?.paused, "{component} on {node} is not paused");
            context.revert_equivalent_faults(pause).await
        }
    }
}

async fn apply_to_node(context: &FaultContext, verb: Verb, node: &Node, mode: Mode) -> Result<()> {
    let is_partitioned =
        context.list_faults::<NetworkPartition>().iter().any(|partition| partition.has_filter_on(node));
    if is_partitioned && matches!(verb, Verb::Restart | Verb::Start) {
        let message =
            format!("cannot start node {node}: a restart would remove the nftables rules of its active partition");
        return Err(Error::invalid(message).with_hint("`heal` first, and `partition` again afterwards"));
    }
    let build_stop = |shutdown| NodeStop { node: node.name().into(), shutdown };
    let pause = NodePause { node: node.name().into() };
    match verb {
        Verb::Restart => context.inject_fault(build_stop(Shutdown::Restart(mode))).await,
        Verb::Stop => context.inject_fault(build_stop(Shutdown::Stop(mode))).await,
        Verb::Kill => context.inject_fault(build_stop(Shutdown::Kill)).await,
        Verb::Pause => context.inject_fault(pause).await,
        Verb::Start => {
            node.require_state(&[ContainerState::Exited]).await?;
            context.revert_equivalent_faults(build_stop(Shutdown::Kill)).await
        }
        Verb::Resume => {
            node.require_state(&[ContainerState::Paused]).await?;
            context.revert_equivalent_faults(pause).await
        }
    }
}
