//! The traits that a fault type and its steps implement.

use std::any::Any;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FaultContext;
use crate::{
    cluster::{Component, PodContainer, Selection},
    model::{FaultTarget, Result, ScenarioDuration, secs},
};

/// The time that Kubernetes gives a static pod to exit. A node gets the same to shut down.
pub(crate) const GRACE_PERIOD: ScenarioDuration = secs(30);

/// How a process is terminated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// As on a real cluster: SIGTERM, then the grace period.
    #[default]
    Graceful,
    /// SIGKILL, and the delays of the kubelet and of leader election are skipped. Reports show this as a shortcut.
    Fast,
}

/// What ends a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecoveryMode {
    /// Only [`Fault::revert_fault`].
    ExplicitRevert,
    /// [`Fault::revert_fault`], or the termination of the target's processes.
    RevertOrRestart,
    /// The cluster recovers after the injection. The fault is reverted only if its injection was incomplete.
    Automatic,
}

/// A change to a cluster, with all the data that its revert needs.
#[async_trait]
pub(crate) trait Fault: Any + Send + Sync {
    /// Describes the injection in the past tense, such as `paused node worker`.
    fn describe_injection(&self) -> String;

    /// Describes the revert in the past tense.
    fn describe_revert(&self) -> String;

    fn list_targets(&self) -> Vec<FaultTarget>;

    /// Returns the container whose exit ends the fault.
    fn get_container(&self) -> Option<&PodContainer> {
        None
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        RecoveryMode::ExplicitRevert
    }

    /// Checks the preconditions, and captures the state that the revert needs. It must not change the cluster.
    async fn prepare_injection(&mut self, _context: &FaultContext) -> Result<()> {
        Ok(())
    }

    async fn inject_fault(&self, context: &FaultContext) -> Result<()>;

    /// Returns once the effect of the injection has been observed.
    async fn verify_injection(&self, context: &FaultContext) -> Result<()>;

    /// Removes the fault and verifies its removal. It must succeed after a partial injection and after an earlier revert.
    async fn revert_fault(&self, context: &FaultContext) -> Result<()>;
}

/// A step that injects or reverts faults. It is this layer's equivalent of `Action`.
#[async_trait]
pub(crate) trait FaultStep {
    async fn run_step(&self, context: &FaultContext) -> Result<()>;

    /// Validates the fields, before there is a cluster.
    fn validate_fields(&self, _validator: &mut dyn StepValidator) {}
}

/// Collects the validation errors of a [`FaultStep`]. `field` is a YAML key, or empty for the whole step.
pub(crate) trait StepValidator {
    /// Rejects `field` with `message` unless `condition` is true.
    fn require_valid(&mut self, field: &str, condition: bool, message: &str);

    /// Requires that exactly one of the named fields is set.
    fn require_one_of(&mut self, fields: &[(&str, bool)]);

    /// Requires that the nodes exist, and returns their count, or 0 if it is not known yet.
    fn require_nodes(&mut self, field: &str, node_names: &[String]) -> usize;

    /// Requires that the namespace, the name and the selector in `field` are well-formed.
    fn require_selection(&mut self, field: &str, selection: Selection<'_>);

    /// Requires that the nodes exist and run `component`.
    fn require_component(&mut self, field: &str, node_names: &[String], component: Component);
}
