//! Tests of the order in which faults are saved, injected and reverted, on paused time.

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{AnyFault, Fault, FaultContext, RecoveryMode};
use crate::{
    cluster::Cluster,
    history::{EventKind, FaultPhase, Recorder},
    model::{Error, FaultTarget, Result},
    require,
    verdict::RunRecord,
};

/// A fault that changes nothing. Its injection and its revert each take a second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ScriptedFault {
    node: String,
    is_automatic: bool,
    fails_precondition: bool,
    fails_verification: bool,
    /// The revert fails while a fault on this node is active.
    blocking_node: Option<String>,
}

impl From<ScriptedFault> for AnyFault {
    fn from(fault: ScriptedFault) -> Self {
        Self::Scripted(fault)
    }
}

#[async_trait]
impl Fault for ScriptedFault {
    fn describe_injection(&self) -> String {
        self.node.clone()
    }

    fn describe_revert(&self) -> String {
        self.node.clone()
    }

    fn list_targets(&self) -> Vec<FaultTarget> {
        vec![FaultTarget::from_component(&self.node, "kubelet")]
    }

    fn get_recovery_mode(&self) -> RecoveryMode {
        if self.is_automatic { RecoveryMode::Automatic } else { RecoveryMode::RevertOrRestart }
    }

    async fn prepare_injection(&mut self, _context: &FaultContext) -> Result<()> {
        require!(!self.fails_precondition, "precondition");
        Ok(())
    }

    async fn inject_fault(&self, _context: &FaultContext) -> Result<()> {
        sleep(Duration::from_secs(1)).await;
        Ok(())
    }

    async fn verify_injection(&self, _context: &FaultContext) -> Result<()> {
        require!(!self.fails_verification, "no effect");
        Ok(())
    }

    async fn revert_fault(&self, context: &FaultContext) -> Result<()> {
        sleep(Duration::from_secs(1)).await;
        match &self.blocking_node {
            Some(node) if list_active_nodes(context).contains(node) => Err(Error::failed(format!("blocked by {node}"))),
            _ => Ok(()),
        }
    }
}

fn build_fault(node: &str) -> ScriptedFault {
    ScriptedFault { node: node.into(), ..Default::default() }
}

/// Shares only `directory` with earlier contexts, as another process does.
fn load_context(directory: &Path) -> FaultContext {
    FaultContext::load(Cluster::build_disconnected(directory), Recorder::default()).unwrap()
}

fn list_active_nodes(context: &FaultContext) -> Vec<String> {
    context.list_faults::<ScriptedFault>().into_iter().map(|fault| fault.node).collect()
}

fn list_reverted_nodes(context: &FaultContext) -> Vec<String> {
    let get_node = |kind| match kind {
        EventKind::Fault { description, phase: Some(FaultPhase::Reverted), .. } => Some(description),
        _ => None,
    };
    context.recorder.events().into_iter().filter_map(|event| get_node(event.kind)).collect()
}

#[tokio::test(start_paused = true)]
async fn another_process_reverts_faults_in_reverse_order() {
    let directory = tempfile::tempdir().unwrap();
    let context = load_context(directory.path());
    for node in ["a", "b", "c"] {
        context.inject_fault(build_fault(node)).await.unwrap();
    }
    let attached = load_context(directory.path());
    assert_eq!(attached.revert_all_faults().await.unwrap(), 3);
    assert_eq!(list_reverted_nodes(&attached), ["c", "b", "a"]);
    assert_eq!(load_context(directory.path()).revert_all_faults().await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn fault_stays_saved_if_and_only_if_it_may_be_in_effect() {
    let directory = tempfile::tempdir().unwrap();
    let context = load_context(directory.path());
    context.inject_fault(ScriptedFault { fails_precondition: true, ..build_fault("rejected") }).await.unwrap_err();
    context.inject_fault(ScriptedFault { is_automatic: true, ..build_fault("recovered") }).await.unwrap();
    context.inject_fault(ScriptedFault { fails_verification: true, ..build_fault("unverified") }).await.unwrap_err();
    let cancelled = context.inject_fault(ScriptedFault { is_automatic: true, ..build_fault("cancelled") });
    timeout(Duration::from_millis(500), cancelled).await.unwrap_err();
    timeout(Duration::from_millis(500), context.revert_all_faults()).await.unwrap_err();
    assert_eq!(list_active_nodes(&load_context(directory.path())), ["cancelled", "unverified"]);
}

#[tokio::test(start_paused = true)]
async fn fault_is_not_injected_if_it_cannot_be_saved() {
    let directory = tempfile::tempdir().unwrap();
    let context = load_context(directory.path());
    directory.close().unwrap();
    assert!(context.inject_fault(build_fault("a")).await.unwrap_err().to_string().contains("faults.json"));
    assert!(context.recorder.events().is_empty() && list_active_nodes(&context).is_empty());
}

#[tokio::test(start_paused = true)]
async fn blocked_revert_is_retried_after_the_others_and_stays_active_if_it_fails() {
    let directory = tempfile::tempdir().unwrap();
    let context = load_context(directory.path());
    for (node, blocking_node) in [("a", None), ("b", Some("a")), ("c", Some("c"))] {
        context
            .inject_fault(ScriptedFault { blocking_node: blocking_node.map(String::from), ..build_fault(node) })
            .await
            .unwrap();
    }
    assert_eq!(
        context.revert_all_faults().await.unwrap_err().to_string(),
        "cannot revert the fault `c`: after 180 s: blocked by c"
    );
    assert_eq!(list_reverted_nodes(&context), ["a", "b"]);
    assert_eq!(list_active_nodes(&load_context(directory.path())), ["c"]);
}

#[tokio::test(start_paused = true)]
async fn interval_lasts_from_the_injection_to_the_revert_or_restart() {
    let directory = tempfile::tempdir().unwrap();
    let context = load_context(directory.path());
    for node in ["reverted", "restarted", "active"] {
        context.inject_fault(build_fault(node)).await.unwrap();
    }
    context.revert_equivalent_faults(build_fault("reverted")).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    context.end_process_faults(&FaultTarget::from_node("restarted")).unwrap();
    let faults = RunRecord::new(context.recorder.events()).result.faults;
    let intervals: Vec<_> = faults.iter().map(|fault| (fault.start_seconds, fault.end_seconds)).collect();
    assert_eq!(intervals, [(0.0, Some(4.0)), (1.0, Some(9.0)), (2.0, None)]);
}

#[test]
fn corrupt_file_is_an_error_that_names_it() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("faults.json"), r#"{"faults": [{"fault": {"type": "FromANewerRelease"}}]}"#)
        .unwrap();
    let error = FaultContext::load(Cluster::build_disconnected(directory.path()), Recorder::default()).err().unwrap();
    assert!(error.to_string().contains("faults.json: unknown variant `FromANewerRelease`"), "{error}");
}
