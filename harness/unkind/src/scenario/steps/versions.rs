//! Installs another Kubernetes release on nodes, and upgrades them with kubeadm.

use async_trait::async_trait;
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::{
    cluster::{Component, Manifest, Node, Role},
    fault::component_restart::replace_manifest,
    image::{NodeImage, Release, Version},
    model::{Names, Result, fields, get_last_lines},
    require,
    scenario::{Action, Checker, Context},
    wait::POLL_INTERVAL,
};

/// A Kubernetes binary that is installed on the node itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the names are Kubernetes' own")]
pub enum Program {
    Kubeadm,
    Kubelet,
    Kubectl,
}

impl Program {
    const ALL: [Self; 3] = [Self::Kubeadm, Self::Kubelet, Self::Kubectl];

    fn get_name(self) -> &'static str {
        match self {
            Self::Kubeadm => "kubeadm",
            Self::Kubelet => "kubelet",
            Self::Kubectl => "kubectl",
        }
    }
}

fields! {
    /// Puts a release's binaries in `/var/opt/kubernetes/VERSION` on nodes, and loads its images. It restarts nothing.
    InstallVersion {
        /// The release. It comes from that version's node image.
        kubernetes: Version,
    } optional {
        /// The nodes. By default, all.
        node: Names,
        /// The binaries that replace the node's own. By default, `kubeadm`.
        programs: Vec<Program>,
        /// `false` leaves the images out.
        images: bool,
    }
}

#[async_trait]
impl Action for InstallVersion {
    async fn run(&self, context: &Context) -> Result<()> {
        let (cluster, version) = (context.cluster(), &self.kubernetes);
        let nodes = cluster.nodes(self.node.as_ref().unwrap_or(&"all".into())).await?;
        let image =
            NodeImage::select_image(&cluster.engine, None, version, cluster.offline, context.recorder()).await?;
        let with_images = self.images != Some(false);
        let release = Release::open(&cluster.engine, &image, with_images).await?;
        let directory = format!("/var/opt/kubernetes/{version}");
        let install = async |node: &Node| {
            node.run_program(&["mkdir", "-p", &directory]).await?;
            if node.run_program(&["ls", &directory]).await?.is_empty() {
                for name in Program::ALL.map(Program::get_name) {
                    node.run_with_input(
                        &["tar", "-xC", &directory],
                        release.download_archive(&format!("/usr/bin/{name}")),
                    )
                    .await?;
                }
            }
            if with_images {
                node.import_release_images(&release).await?;
            }
            for program in self.programs.as_deref().unwrap_or(&[Program::Kubeadm]) {
                let name = program.get_name();
                node.run_program(&["ln", "-sf", &format!("{directory}/{name}"), &format!("/usr/bin/{name}")]).await?;
            }
            context.fault(format_args!("installed Kubernetes {version} on {node}"));
            Ok(())
        };
        let result = try_join_all(nodes.into_iter().map(install)).await.map(drop);
        release.close().await.and(result)
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(names) = &self.node {
            checker.nodes("node", names);
        }
    }
}

fields! {
    /// Runs `kubeadm upgrade node`, or `kubeadm upgrade apply` for the first control plane.
    KubeadmUpgrade {
        /// The node.
        node: String,
    } optional {
        /// The version to apply to the cluster.
        apply: Version,
        /// `fast` replaces each static pod as soon as kubeadm has written its manifest.
        restart: Mode,
    }
}

/// Replaces each static pod as soon as its manifest changes, which skips the kubelet's delays.
async fn replace_changed_static_pods(context: &Context, node: &Node) -> Result<!> {
    let watch = async |component: Component| {
        let read = async || node.read(&Manifest::get_path(component)).await.ok();
        let previous = read().await;
        while read().await.is_none_or(|current| Some(current) == previous) {
            tokio::time::sleep(2 * POLL_INTERVAL).await;
        }
        replace_manifest(&context.faults, node, component, node.read_manifest(component).await?.0).await
    };
    try_join_all(Component::CONTROL_PLANE.map(watch)).await?;
    std::future::pending().await
}

#[async_trait]
impl Action for KubeadmUpgrade {
    async fn run(&self, context: &Context) -> Result<()> {
        let node = context.cluster().node(&self.node).await?;
        let version = self.apply.as_ref().map(|version| format!("v{version}"));
        // As in kind: that check does not apply to a container.
        let mut command = vec!["kubeadm", "upgrade", "--ignore-preflight-errors=SystemVerification"];
        command.splice(2..2, version.as_deref().map_or(vec!["node"], |version| vec!["apply", version, "--yes"]));
        let is_fast = self.restart == Some(Mode::Fast) && node.role() == Role::ControlPlane;
        let output = tokio::select! {
            output = node.exec(&command, &[]) => output.map_err(|error| node.add_error_context(error))?,
            Err(error) = replace_changed_static_pods(context, node), if is_fast => return Err(error),
        };
        require!(
            output.code == 0,
            "kubeadm upgrade on {node} exited with {}: {}",
            output.code,
            get_last_lines(&output.stderr, 8)
        );
        context.fault(format_args!("kubeadm upgraded {node}"));
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.node("node", &self.node);
        if self.apply.is_some() {
            checker.component("node", std::slice::from_ref(&self.node), Component::KubeApiserver);
        }
    }
}
