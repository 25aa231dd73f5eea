//! Injects and reverts faults, and keeps their records and events consistent with the cluster.

use std::{any::Any, collections::HashSet, sync::Arc};

use futures::future::try_join_all;
use parking_lot::Mutex;

use super::{
    AnyFault, Fault, RecoveryMode,
    active::{ActiveFaults, FaultRecord},
    pending_restarts::PendingRestarts,
};
use crate::{
    cluster::{Cluster, Node, PodContainer},
    history::{EventKind, FaultPhase, Recorder},
    model::{Error, FaultTarget, Result},
    wait::{LONG_TIMEOUT, retry_with_timeout},
};

/// A cluster with its active faults. Clones share their state.
#[derive(Clone)]
pub(crate) struct FaultContext {
    pub cluster: Arc<Cluster>,
    pub recorder: Recorder,
    pub pending_restarts: PendingRestarts,
    /// A pod's status reports these as running until the kubelet has noticed their exit.
    pub killed_container_ids: Arc<Mutex<HashSet<String>>>,
    active_faults: Arc<Mutex<ActiveFaults>>,
    /// The node that `etcd-leader` resolved to at the last injection.
    previous_etcd_leader: Arc<Mutex<Option<String>>>,
}

impl FaultContext {
    /// Loads the faults that are saved for `cluster`.
    pub(crate) fn load(cluster: Arc<Cluster>, recorder: Recorder) -> Result<Self> {
        let active_faults = Arc::new(Mutex::new(ActiveFaults::load(&cluster.directory)?));
        let pending_restarts = PendingRestarts::default();
        Ok(Self {
            cluster,
            recorder,
            pending_restarts,
            killed_container_ids: Arc::default(),
            active_faults,
            previous_etcd_leader: Arc::default(),
        })
    }

    /// Resolves the node names of an injection. `etcd-leader` is the current leader.
    pub(crate) async fn resolve_target_nodes(&self, node_names: &[String]) -> Result<Vec<&Node>> {
        let mut leader = None;
        let nodes = self.cluster.resolve_nodes(node_names, &mut leader).await;
        if leader.is_some() {
            *self.previous_etcd_leader.lock() = leader;
        }
        nodes
    }

    /// Resolves the node names of a revert. `etcd-leader` is the node that it was at the last injection.
    pub(crate) async fn resolve_revert_nodes(&self, node_names: &[String]) -> Result<Vec<&Node>> {
        let mut leader = self.previous_etcd_leader.lock().clone();
        self.cluster.resolve_nodes(node_names, &mut leader).await
    }

    /// Saves, injects and verifies `fault`. It stays active if the injection fails or is cancelled.
    pub(crate) async fn inject_fault(&self, mut fault: impl Fault + Clone + Into<AnyFault>) -> Result<()> {
        fault.prepare_injection(self).await?;
        let fault_id = self.active_faults.lock().add_fault(fault.clone().into())?;
        let (description, targets) = (fault.describe_injection(), fault.list_targets());
        self.recorder.record(EventKind::FaultStarted { fault_id, description, targets });
        fault.inject_fault(self).await?;
        fault.verify_injection(self).await?;
        self.record_effect(fault.describe_injection(), Some(fault_id), FaultPhase::Injected);
        match fault.get_recovery_mode() {
            RecoveryMode::Automatic => self.end_fault(fault_id),
            _ => self.active_faults.lock().mark_verified(fault_id),
        }
    }

    /// Injects `faults` concurrently.
    pub(super) async fn inject_faults<F: Fault + Clone + Into<AnyFault>>(
        &self,
        faults: impl IntoIterator<Item = F>,
    ) -> Result<()> {
        try_join_all(faults.into_iter().map(|fault| self.inject_fault(fault))).await.map(drop)
    }

    /// Keeps `fault` saved during `operation`, so that it is reverted if that fails or is cancelled. It records no event.
    pub(super) async fn run_with_saved_fault(
        &self,
        fault: impl Into<AnyFault>,
        operation: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let fault_id = self.active_faults.lock().add_fault(fault.into())?;
        operation.await?;
        self.active_faults.lock().remove_fault(fault_id)
    }

    /// Returns the active faults of type `F`, the newest first.
    pub(crate) fn list_faults<F: Fault + Clone>(&self) -> Vec<F> {
        let records = self.active_faults.lock().list_records();
        records.iter().filter_map(downcast_fault).cloned().collect()
    }

    /// Returns the IDs of the unverified faults with the type and targets of `fault`.
    pub(super) fn list_unverified_ids<F: Fault>(&self, fault: &F) -> Vec<usize> {
        let is_equivalent = |active: &F| active.list_targets() == fault.list_targets();
        let mut records = self.active_faults.lock().list_records();
        records.retain(|record| !record.is_verified && downcast_fault(record).is_some_and(is_equivalent));
        records.iter().map(|record| record.id).collect()
    }

    /// Marks `fault` and its equivalents as verified before the injection has returned.
    pub(super) fn mark_verified<F: Fault>(&self, fault: &F) -> Result<()> {
        self.list_unverified_ids(fault).into_iter().try_for_each(|id| self.active_faults.lock().mark_verified(id))
    }

    /// Reverts the active faults of type `F` that `is_selected` accepts, the newest first, and returns their count.
    pub(crate) async fn revert_selected_faults<F: Fault>(&self, is_selected: impl Fn(&F) -> bool) -> Result<usize> {
        let mut records = self.active_faults.lock().list_records();
        records.retain(|record| downcast_fault(record).is_some_and(&is_selected));
        for record in &records {
            self.revert_record(record).await?;
        }
        Ok(records.len())
    }

    /// Reverts the active faults with the type and targets of `fault`, or else `fault` itself. A user's command can
    /// have the effect of a fault, as `systemctl stop kubelet` does, and leaves no record.
    pub(crate) async fn revert_equivalent_faults<F: Fault>(&self, fault: F) -> Result<()> {
        if self.revert_selected_faults(|active: &F| active.list_targets() == fault.list_targets()).await? == 0 {
            fault.revert_fault(self).await?;
            self.record_effect(fault.describe_revert(), None, FaultPhase::Reverted);
        }
        Ok(())
    }

    /// Reverts every active fault, the newest first, and returns their count. One that cannot be reverted stays active.
    pub(crate) async fn revert_all_faults(&self) -> Result<usize> {
        let records = self.active_faults.lock().list_records();
        let mut deferred_records = Vec::new();
        for record in &records {
            if self.revert_record(record).await.is_err() {
                deferred_records.push(record);
            }
        }
        // An older fault may have blocked these, or an apiserver may have just started: it first refuses
        // connections, and then answers 403 until it has loaded the RBAC rules.
        let mut errors = Vec::new();
        for record in deferred_records {
            let context = format!("cannot revert the fault `{}`", record.fault.describe_injection());
            errors.extend(
                retry_with_timeout(LONG_TIMEOUT, || self.revert_record(record))
                    .await
                    .err()
                    .map(|error| error.add_context(context)),
            );
        }
        Error::combine(errors).map(|()| records.len())
    }

    /// Ends the faults that were removed by the termination of the processes of `target`.
    pub(crate) fn end_process_faults(&self, target: &FaultTarget) -> Result<()> {
        self.end_selected_faults(|record| {
            record.is_verified
                && record.fault.get_recovery_mode() == RecoveryMode::RevertOrRestart
                && record.fault.list_targets().iter().all(|fault_target| target.contains(fault_target))
        })
    }

    /// Ends the faults that were removed by the exit of `container`.
    pub(super) fn end_container_faults(&self, container: &PodContainer) -> Result<()> {
        self.end_selected_faults(|record| record.fault.get_container() == Some(container))
    }

    /// Whether `container` has an active fault of type `F`.
    pub(super) fn has_container_fault<F: Fault + Clone>(&self, container: &PodContainer) -> bool {
        self.list_faults::<F>().iter().any(|fault| fault.get_container() == Some(container))
    }

    /// Ends the faults whose targets are all among `removed_targets`, which no longer exist.
    pub(crate) fn end_removed_faults(&self, removed_targets: &[FaultTarget]) -> Result<()> {
        self.end_selected_faults(|record| {
            record.fault.list_targets().iter().all(|target| removed_targets.contains(target))
        })
    }

    fn end_selected_faults(&self, is_selected: impl Fn(&FaultRecord) -> bool) -> Result<()> {
        let records = self.active_faults.lock().list_records();
        records.into_iter().filter(is_selected).try_for_each(|record| self.end_fault(record.id))
    }

    /// Records that something was done faster than on a real cluster.
    pub(crate) fn record_shortcut(&self, description: impl ToString) {
        self.recorder.record(EventKind::Shortcut { description: description.to_string() });
    }

    async fn revert_record(&self, record: &FaultRecord) -> Result<()> {
        record.fault.revert_fault(self).await?;
        self.record_effect(record.fault.describe_revert(), Some(record.id), FaultPhase::Reverted);
        self.end_fault(record.id)
    }

    fn record_effect(&self, description: String, fault_id: Option<usize>, phase: FaultPhase) {
        self.recorder.record(EventKind::Fault { description, fault_id, phase: Some(phase) });
    }

    fn end_fault(&self, fault_id: usize) -> Result<()> {
        self.recorder.record(EventKind::FaultEnded { fault_id });
        self.active_faults.lock().remove_fault(fault_id)
    }
}

fn downcast_fault<F: Fault>(record: &FaultRecord) -> Option<&F> {
    (&*record.fault as &dyn Any).downcast_ref()
}
