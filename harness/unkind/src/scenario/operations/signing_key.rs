//! Replaces the key that signs service account tokens.

use async_trait::async_trait;

use super::{
    PKI_DIRECTORY, WORK_DIRECTORY, commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::{
        Component::{KubeApiserver, KubeControllerManager},
        HARNESS_NAMESPACE,
    },
    model::Result,
    scenario::{
        conditions::{ComponentState, Request},
        steps::{CopyFile, Exec, MakeSigningKey, MarkPods, Run},
    },
};

const START_MARK: &str = "the key's rotation began";

operation! {
    /// Replaces the service account key: `prepare`, `trustBoth`, `signWithNew`, `restartPods`, `trustNew` and `verify`.
    RotateSigningKey {} optional {}
}

phase_ids! {
    SigningKeyPhase {
        Prepare = "prepare",
        TrustBoth = "trustBoth",
        SignWithNew = "signWithNew",
        RestartPods = "restartPods",
        TrustNew = "trustNew",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for RotateSigningKey {
    type Id = SigningKeyPhase;

    async fn build_phase(&self, id: SigningKeyPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let (active, new) = (format!("{PKI_DIRECTORY}/sa"), format!("{WORK_DIRECTORY}/new-sa"));
        let install =
            |extension| CopyFile::new(CONTROL_PLANES, format!("{new}.{extension}"), format!("{active}.{extension}"));
        let create_token = |variable: &str| {
            let command =
                ["kubectl", "--namespace", HARNESS_NAMESPACE, "create", "token", "default", "--duration", "24h"];
            Run::into(Run::new(commands::quote_arguments(&command)), variable)
        };
        let request = |variable: &str| Request::new().node(CONTROL_PLANES).token(format!("${{{variable}}}"));
        Ok(match id {
            SigningKeyPhase::Prepare => Phase {
                before: steps![
                    MarkPods::new(START_MARK),
                    create_token("OLD_TOKEN"),
                    build_assertion("the old key's token is accepted", request("OLD_TOKEN")),
                ],
                ..Phase::from_work(steps![MakeSigningKey::new(&new)])
            },
            SigningKeyPhase::TrustBoth => context.build_phase_with_wait(steps![
                Exec::new(CONTROL_PLANES, commands::append_file(&format!("{new}.pub"), &format!("{active}.pub"))),
                context.build_rolling_restart(KubeApiserver),
            ]),
            // The controller-manager signs legacy tokens, and holds tokens of its own.
            SigningKeyPhase::SignWithNew => context.build_phase_with_wait(steps![
                install("key"),
                context.build_rolling_restart(KubeApiserver),
                context.build_restart(KubeControllerManager)
            ]),
            SigningKeyPhase::TrustNew => {
                context.build_phase_with_wait(steps![install("pub"), context.build_rolling_restart(KubeApiserver)])
            }
            SigningKeyPhase::Verify => Phase::from_work(steps![
                context.build_pod_restart_assertions(START_MARK, &[SigningKeyPhase::RestartPods]),
                context.build_ready(),
                build_assertion("the old key's token is refused", request("OLD_TOKEN").status(401)),
                create_token("NEW_TOKEN"),
                build_assertion("a new token is accepted", request("NEW_TOKEN")),
                build_assertion(
                    "the controller-manager has read the new key",
                    ComponentState::new(KubeControllerManager).started_after(format!("{active}.key"))
                ),
            ]),
            SigningKeyPhase::RestartPods => context.build_pod_restart_phase(id),
        })
    }
}
