//! Replaces the cluster's root CA.

use async_trait::async_trait;

use super::{
    PKI_DIRECTORY, WORK_DIRECTORY, commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion, build_key_pair_copy, build_parallel},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::Component::{KubeApiserver, KubeControllerManager, KubeScheduler, Kubelet},
    model::Result,
    scenario::{
        IntoStep, Step,
        conditions::{ComponentState, Request, Trusts},
        steps::{
            CLUSTER_CA, Exec, MakeBundle, MakeCa, MakeCertificate, MakeKubeconfig, MarkPods, PublishCa, Run, SetFlags,
        },
    },
};

const START_MARK: &str = "the rotation began";
const KUBELET_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

operation! {
    /// Replaces the root CA: `prepare`, `trustBoth`, `restartPods`, `updateCertificates`, `trustNew`,
    /// `restartPodsAgain` and `verify`.
    RotateCa {} optional {}
}

phase_ids! {
    RootCaPhase {
        Prepare = "prepare",
        TrustBoth = "trustBoth",
        RestartPods = "restartPods",
        UpdateCertificates = "updateCertificates",
        TrustNew = "trustNew",
        RestartPodsAgain = "restartPodsAgain",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for RotateCa {
    type Id = RootCaPhase;

    async fn build_phase(&self, id: RootCaPhase, context: &PhaseContext<'_>) -> Result<Phase> {
        let (old, new, bundle_path) =
            (format!("{WORK_DIRECTORY}/old-ca"), format!("{WORK_DIRECTORY}/new-ca"), format!("{CLUSTER_CA}.crt"));
        let client = |age: &str| format!("{WORK_DIRECTORY}/{age}-client");
        let make_client = |age, ca: &str| MakeCertificate::new(client(age)).ca(ca).common_name(format!("{age}-client"));
        let request = |age| Request::new().node(CONTROL_PLANES).certificate(client(age));
        let new_client_works =
            context.build_eventually("the new CA's client is accepted", request("new").username("new-client"));
        let old_client_is_rejected =
            context.build_eventually("the old CA's client is refused", request("old").status(401));
        // Pods get the CA from `kube-root-ca.crt`, so none may be restarted before every namespace has the new one.
        let published = context.build_eventually("the trusted CAs are published", Trusts::new());
        Ok(match id {
            RootCaPhase::Prepare => Phase {
                before: steps![
                    build_key_pair_copy(context.list_node_names(), CLUSTER_CA, &old, "crt"),
                    MarkPods::new(START_MARK)
                ],
                work: steps![MakeCa::new(&new).node(context.list_node_names())],
                after: steps![make_client("old", &old), make_client("new", &new)],
            },
            RootCaPhase::TrustBoth => context
                .build_phase_with_wait(steps![
                    MakeBundle::new(&bundle_path, [format!("{old}.crt"), format!("{new}.crt")])
                        .node(context.list_node_names()),
                    new_client_works,
                    build_kubeconfig_updates(context, &bundle_path).await?,
                    // It cannot sign with a file that holds two CAs.
                    build_client_restarts(context, build_signer_change(context, &new)),
                    PublishCa::new(),
                ])
                .append_step(published),
            RootCaPhase::UpdateCertificates => context.build_phase_with_wait(steps![
                build_certificate_reissue(context, &new).await?,
                // It reloads its files, but open connections would hide the clients that lack the new CA.
                context.build_rolling_restart(KubeApiserver),
                build_client_restarts(context, context.build_restart(KubeControllerManager)),
            ]),
            RootCaPhase::TrustNew => context
                .build_phase_with_wait(steps![
                    build_key_pair_copy(context.list_node_names(), &new, CLUSTER_CA, "crt"),
                    build_kubeconfig_updates(context, &bundle_path).await?,
                    old_client_is_rejected,
                    build_client_restarts(context, build_signer_change(context, CLUSTER_CA)),
                    PublishCa::new(),
                ])
                .append_step(published),
            RootCaPhase::Verify => Phase::from_work(steps![
                context.build_pod_restart_assertions(
                    START_MARK,
                    &[RootCaPhase::RestartPods, RootCaPhase::RestartPodsAgain]
                ),
                context.build_eventually("only the new CA is trusted", Trusts::new().ca(format!("{new}.crt"))),
                old_client_is_rejected,
                new_client_works,
                build_credential_assertions(context, &new).await?,
                build_assertion(
                    "the kubelets have read the new CA",
                    ComponentState::new(Kubelet).node(context.list_node_names()).started_after(bundle_path)
                ),
                build_parallel(
                    "the cluster works",
                    steps![
                        context.build_ready(),
                        context.build_eventually(
                            "logs and exec work",
                            Run::new(commands::request_logs_and_exec()).output("Kubernetes v")
                        ),
                    ]
                ),
            ]),
            RootCaPhase::RestartPods | RootCaPhase::RestartPodsAgain => context.build_pod_restart_phase(id),
        })
    }
}

fn build_signer_change(context: &PhaseContext, ca: &str) -> Step {
    let flags = [("cluster-signing-cert-file", format!("{ca}.crt")), ("cluster-signing-key-file", format!("{ca}.key"))];
    SetFlags::new(KubeControllerManager, flags).restart(context.mode).into_step()
}

/// The kubelet comes last, as it is what starts the others.
fn build_client_restarts(context: &PhaseContext, controller_manager: Step) -> Vec<Step> {
    steps![
        build_parallel("restart the API's clients", steps![controller_manager, context.build_restart(KubeScheduler)]),
        context.build_restart(Kubelet)
    ]
}

/// A kubeconfig or a signer that is left on the old CA breaks only later, when it is next used.
async fn build_credential_assertions(context: &PhaseContext<'_>, ca: &str) -> Result<Vec<Step>> {
    let mut assertions = Vec::new();
    for node in context.list_control_planes() {
        let works = |path: String| {
            build_assertion(&format!("{path} on {node} works"), Request::new().node(node.name()).kubeconfig(path))
        };
        assertions.extend(node.kubeconfigs().await?.into_iter().map(works));
        let signer = node
            .read_manifest(KubeControllerManager)
            .await?
            .0
            .get_flag("cluster-signing-cert-file")
            .unwrap_or_default();
        let verify = Exec::new(
            node.name(),
            commands::quote_arguments(&["openssl", "verify", "-CAfile", &format!("{ca}.crt"), &signer]),
        );
        assertions.push(build_assertion("the controller-manager signs with the new CA", verify));
    }
    Ok(assertions)
}

async fn build_kubeconfig_updates(context: &PhaseContext<'_>, bundle_path: &str) -> Result<Step> {
    let mut edits = Vec::new();
    for node in &context.nodes {
        let edit = |path| MakeKubeconfig::new(path).node(node.name()).trust(bundle_path).into_step();
        edits.extend(node.kubeconfigs().await?.into_iter().map(edit));
    }
    Ok(build_parallel("update the kubeconfigs", edits))
}

async fn build_certificate_reissue(context: &PhaseContext<'_>, ca: &str) -> Result<Step> {
    let leaves =
        ["apiserver", "apiserver-kubelet-client"].map(|name| MakeCertificate::new(format!("{PKI_DIRECTORY}/{name}")));
    let mut certificates = Vec::from(leaves);
    for node in &context.nodes {
        for path in node.kubeconfigs().await? {
            let path = if path.ends_with("/kubelet.conf") { KUBELET_CERTIFICATE.into() } else { path };
            certificates.push(MakeCertificate::new(path).node(node.name()));
        }
    }
    Ok(build_parallel(
        "issue certificates",
        certificates.into_iter().map(|certificate| certificate.ca(ca).into_step()).collect(),
    ))
}
