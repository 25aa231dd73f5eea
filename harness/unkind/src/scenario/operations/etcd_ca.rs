//! Replaces etcd's CA, and the certificates that it signed.

use async_trait::async_trait;
use serde_json::json;

use super::{
    PKI_DIRECTORY, WORK_DIRECTORY, commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion, build_key_pair_copy, build_parallel},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::{
        Component::{Etcd, KubeApiserver},
        HARNESS_NAMESPACE,
    },
    model::Result,
    scenario::{
        IntoStep,
        conditions::{ComponentState, Not, Object},
        steps::{Apply, Exec, MakeBundle, MakeCa, MakeCertificate},
    },
};

const LEAVES: [&str; 4] = ["etcd/server", "etcd/peer", "etcd/healthcheck-client", "apiserver-etcd-client"];
const MARKER: &str = "before-etcd-ca-rotation";

operation! {
    /// Replaces etcd's CA and certificates: `prepare`, `trustBoth`, `updateCertificates`, `trustNew` and `verify`.
    RotateEtcdCa {} optional {}
}

phase_ids! {
    EtcdCaPhase {
        Prepare = "prepare",
        TrustBoth = "trustBoth",
        UpdateCertificates = "updateCertificates",
        TrustNew = "trustNew",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for RotateEtcdCa {
    type Id = EtcdCaPhase;

    async fn build_phase(&self, id: EtcdCaPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let (ca, old, new) = (
            format!("{PKI_DIRECTORY}/etcd/ca"),
            format!("{WORK_DIRECTORY}/old-etcd-ca"),
            format!("{WORK_DIRECTORY}/new-etcd-ca"),
        );
        let (bundle_path, old_client) = (format!("{ca}.crt"), format!("{WORK_DIRECTORY}/old-etcd-client"));
        let request_as =
            |node: &str, client: &str| Exec::new(node, commands::request_etcd_version(&format!("{new}.crt"), client));
        let rejects_old_client = |node: &crate::cluster::Node| {
            build_assertion(
                &format!("etcd on {node} refuses the old CA's client"),
                Not::new("alert|reset by peer", request_as(node.name(), &old_client)),
            )
        };
        // Both read their CAs only when they start, and their own certificates at each handshake.
        let reload = || steps![context.build_rolling_restart(Etcd), context.build_rolling_restart(KubeApiserver)];
        let marker = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": MARKER}});
        Ok(match id {
            EtcdCaPhase::Prepare => Phase {
                before: steps![
                    build_key_pair_copy(CONTROL_PLANES, &ca, &old, "crt"),
                    MakeCertificate::new(&old_client).ca(&old).common_name("old-client"),
                    Apply::new().objects([marker]).namespace(HARNESS_NAMESPACE),
                ],
                ..Phase::from_work(steps![MakeCa::new(&new)])
            },
            EtcdCaPhase::TrustBoth => context.build_phase_with_wait(steps![
                MakeBundle::new(bundle_path, [format!("{old}.crt"), format!("{new}.crt")]),
                reload()
            ]),
            EtcdCaPhase::UpdateCertificates => {
                let issue = |leaf| MakeCertificate::new(format!("{PKI_DIRECTORY}/{leaf}")).ca(&new).into_step();
                context.build_phase_with_wait(steps![build_parallel("issue certificates", LEAVES.map(issue).into())])
            }
            EtcdCaPhase::TrustNew => {
                context.build_phase_with_wait(steps![build_key_pair_copy(CONTROL_PLANES, &new, &ca, "crt"), reload()])
            }
            EtcdCaPhase::Verify => Phase::from_work(steps![
                context.build_ready(),
                build_assertion(
                    "etcd accepts the apiserver's certificate",
                    request_as(CONTROL_PLANES, &format!("{PKI_DIRECTORY}/apiserver-etcd-client"))
                ),
                context.list_control_planes().map(rejects_old_client).collect::<Vec<_>>(),
                build_assertion(
                    "the apiserver has read etcd's new CA",
                    ComponentState::new(KubeApiserver).started_after(bundle_path)
                ),
                build_assertion(
                    "the data is still there",
                    Object::new("ConfigMap").namespace(HARNESS_NAMESPACE).name(MARKER)
                ),
            ]),
        })
    }
}
