//! Renews the control plane's certificates with kubeadm.

use async_trait::async_trait;

use super::{
    PKI_DIRECTORY, WORK_DIRECTORY, commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion, build_parallel},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::Component::{Etcd, KubeApiserver, KubeControllerManager, KubeScheduler},
    model::Result,
    scenario::{conditions::ComponentState, steps::Exec},
};

operation! {
    /// Renews the control plane's certificates under the same CAs: `prepare`, `renew`, `restart` and `verify`.
    RenewCertificates {} optional {}
}

phase_ids! {
    RenewalPhase {
        Prepare = "prepare",
        Renew = "renew",
        Restart = "restart",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for RenewCertificates {
    type Id = RenewalPhase;

    async fn build_phase(&self, id: RenewalPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let exec = |command: String| Exec::new(CONTROL_PLANES, command);
        let digest_file = format!("{WORK_DIRECTORY}/before-renewal");
        Ok(match id {
            RenewalPhase::Prepare => {
                Phase { before: steps![exec(commands::record_certificate_digests(&digest_file))], ..Phase::default() }
            }
            RenewalPhase::Renew => Phase::from_work(steps![exec("kubeadm certs renew all".into())]),
            RenewalPhase::Restart => context.build_phase_with_wait(steps![
                context.build_rolling_restart(Etcd),
                context.build_rolling_restart(KubeApiserver),
                build_parallel(
                    "restart the API's clients",
                    steps![context.build_restart(KubeControllerManager), context.build_restart(KubeScheduler)]
                ),
            ]),
            RenewalPhase::Verify => {
                let assert_reloaded = |component, path: String| {
                    build_assertion(
                        &format!("{component} uses its new certificate"),
                        ComponentState::new(component).started_after(path),
                    )
                };
                Phase::from_work(steps![
                    build_assertion(
                        "every certificate is new",
                        exec(commands::require_renewed_certificates(&digest_file))
                    ),
                    context.build_ready(),
                    assert_reloaded(Etcd, format!("{PKI_DIRECTORY}/etcd/peer.crt")),
                    assert_reloaded(KubeApiserver, format!("{PKI_DIRECTORY}/apiserver-etcd-client.crt")),
                    assert_reloaded(KubeControllerManager, "/etc/kubernetes/controller-manager.conf".into()),
                    assert_reloaded(KubeScheduler, "/etc/kubernetes/scheduler.conf".into()),
                    build_assertion(
                        "etcd presents it",
                        ComponentState::new(Etcd).presents(format!("{PKI_DIRECTORY}/etcd/server.crt"))
                    ),
                    build_assertion(
                        "the apiserver presents it",
                        ComponentState::new(KubeApiserver).presents(format!("{PKI_DIRECTORY}/apiserver.crt"))
                    ),
                ])
            }
        })
    }
}
