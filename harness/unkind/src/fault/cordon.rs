//! Marks a Node unschedulable.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Fault, FaultContext, FaultStep, StepValidator};
use crate::{
    cluster::Selection,
    model::{FaultTarget, Names, Result, fields},
    require,
};

fields! {
    /// Marks nodes unschedulable.
    Cordon {
        /// The nodes.
        node: Names,
    } optional {}
}

fields! {
    /// Reverts `cordon`, and the cordon of `drain`.
    Uncordon {
        /// The nodes.
        node: Names,
    } optional {}
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeCordon {
    node: String,
}

impl NodeCordon {
    async fn set_unschedulable(&self, context: &FaultContext, is_unschedulable: bool) -> Result<()> {
        let object_name = context.cluster.node(&self.node).await?.object_name();
        let patch = json!({"spec": {"unschedulable": is_unschedulable}});
        context.cluster.api().merge(Selection::all("v1", "Node", "*").named(&object_name), &patch).await.map(drop)
    }

    /// Returns `spec.unschedulable`, or `None` if the Node does not exist.
    async fn read_unschedulable(&self, context: &FaultContext) -> Result<Option<bool>> {
        let node = get_node_api(context).get_opt(&context.cluster.node(&self.node).await?.object_name()).await?;
        Ok(node.map(|node| node.spec.and_then(|spec| spec.unschedulable).unwrap_or(false)))
    }
}

fn get_node_api(context: &FaultContext) -> kube::Api<k8s_openapi::api::core::v1::Node> {
    kube::Api::all(context.cluster.api().client())
}

#[async_trait]
impl Fault for NodeCordon {
    fn describe_injection(&self) -> String {
        format!("cordoned node {}", self.node)
    }

    fn describe_revert(&self) -> String {
        format!("uncordoned node {}", self.node)
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_node(&self.node)]
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()> {
        self.set_unschedulable(context, true).await
    }

    async fn verify_injection(&self, context: &FaultContext) -> Result<()> {
        require!(self.read_unschedulable(context).await? == Some(true), "node {} is still schedulable", self.node);
        Ok(())
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        // A drained Node is often deleted.
        if self.read_unschedulable(context).await? != Some(true) {
            return Ok(());
        }
        self.set_unschedulable(context, false).await?;
        require!(self.read_unschedulable(context).await? != Some(true), "node {} is still unschedulable", self.node);
        Ok(())
    }
}

#[async_trait]
impl FaultStep for Cordon {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        for node in context.cluster.nodes(&self.node).await? {
            context.inject_fault(NodeCordon { node: node.name().into() }).await?;
        }
        Ok(())
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_nodes("node", &self.node);
    }
}

#[async_trait]
impl FaultStep for Uncordon {
    async fn run_step(&self, context: &FaultContext) -> Result<()> {
        for node in context.cluster.nodes(&self.node).await? {
            // Unlike `revertFaults`, this step fails on a Node that does not exist.
            get_node_api(context).get(&node.object_name()).await?;
            context.revert_equivalent_faults(NodeCordon { node: node.name().into() }).await?;
        }
        Ok(())
    }

    fn validate_fields(&self, validator: &mut dyn StepValidator) {
        validator.require_nodes("node", &self.node);
    }
}
