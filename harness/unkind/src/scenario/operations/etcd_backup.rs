//! Takes a backup of etcd, and restores it.

use async_trait::async_trait;
use serde_json::json;

use super::{
    commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion, build_parallel},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::{
        Component::{Etcd, KubeApiserver},
        HARNESS_NAMESPACE,
    },
    model::Result,
    scenario::{
        conditions::{Logs, Request},
        fixtures::ApiClient,
        steps::{Apply, Delete, EtcdRestore, EtcdSnapshot, Start, Stop},
    },
};

const MARKER: &str = "backup-marker";
const WATCHER: &str = "backup-watcher";

/// Whether the data has changed since the backup. Only then is a restore detectable.
#[derive(Default)]
struct HasChangedSinceBackup(bool);

operation! {
    /// Backs etcd up and restores it: `prepare`, `backUp`, `stop`, `restore`, `start` and `verify`.
    RestoreBackup {} optional {}
}

phase_ids! {
    BackupPhase {
        Prepare = "prepare",
        BackUp = "backUp",
        Stop = "stop",
        Restore = "restore",
        Start = "start",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for RestoreBackup {
    type Id = BackupPhase;

    async fn build_phase(&self, id: BackupPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let write_marker = |state: &str| {
            let marker = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": MARKER}, "data": {"state": state}});
            Apply::new().objects([marker]).namespace(HARNESS_NAMESPACE)
        };
        // Each state is new, so that a line from a previous restore cannot match.
        let verify_watch = |title: &str| {
            let state = format!("{:08x}", fastrand::u32(..));
            let logs = Logs::new(format!("^view: .*{state}").as_str())
                .pod(format!("{WATCHER}-*"))
                .namespace(HARNESS_NAMESPACE);
            steps![write_marker(&state), context.build_eventually(title, logs)]
        };
        let stop = |component| Stop::component(component).on(CONTROL_PLANES).mode(context.mode);
        let start = |component| Start::component(component).on(CONTROL_PLANES);
        let has_changed = context.scenario.state::<HasChangedSinceBackup>();
        if matches!(id, BackupPhase::Prepare | BackupPhase::BackUp) {
            has_changed.lock().0 = id == BackupPhase::BackUp;
        }
        Ok(match id {
            BackupPhase::Verify if !has_changed.lock().0 => {
                return Err(crate::model::Error::invalid("a restore can be verified only after the phase `backUp`"));
            }
            BackupPhase::Prepare => Phase {
                before: steps![
                    write_marker("backed up"),
                    ApiClient::new().name(WATCHER).namespace(HARNESS_NAMESPACE).watch(MARKER)
                ],
                ..Phase::default()
            },
            BackupPhase::BackUp => Phase {
                after: verify_watch("a watcher sees a change that the backup lacks"),
                ..Phase::from_work(steps![EtcdSnapshot::new()])
            },
            BackupPhase::Stop => Phase::from_work(steps![stop(KubeApiserver), stop(Etcd)]),
            BackupPhase::Restore => Phase::from_work(steps![EtcdRestore::new()]),
            BackupPhase::Start => context.build_phase_with_wait(steps![build_parallel(
                "start etcd and the apiservers",
                steps![start(Etcd), start(KubeApiserver)]
            )]),
            BackupPhase::Verify => Phase::from_work(steps![
                build_assertion(
                    "the data is that of the backup",
                    Request::get(&format!("/api/v1/namespaces/{HARNESS_NAMESPACE}/configmaps/{MARKER}"))
                        .node(CONTROL_PLANES)
                        .matches(json!({"data": {"state": "backed up"}}))
                ),
                context.build_eventually(
                    "the watcher sees the backup's data",
                    crate::scenario::steps::Run::new(commands::read_last_view(HARNESS_NAMESPACE, WATCHER))
                        .output("backed up")
                ),
                verify_watch("the watcher recovers"),
                Delete::new("Deployment").namespace(HARNESS_NAMESPACE).name(WATCHER),
                context.build_ready(),
            ]),
        })
    }
}
