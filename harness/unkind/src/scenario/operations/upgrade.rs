//! Upgrades Kubernetes with kubeadm.

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Node as NodeObject;
use serde_json::json;

use super::{
    commands,
    phase_context::{CONTROL_PLANES, PhaseContext, build_assertion},
    phases::{Operation, Phase, operation, phase_ids, steps},
};
use crate::{
    cluster::{Component::Kubelet, Node, Role, Selection},
    image::Version,
    model::{Error, Result},
    scenario::{
        IntoStep, Step,
        conditions::{Object, Request, rollout::list_workloads},
        steps::{Drain, Exec, Group, InstallVersion, KubeadmUpgrade, Program, Restart, Uncordon},
    },
};

operation! {
    /// Upgrades Kubernetes with kubeadm: `prepare`, `controlPlane`, `nodes` and `verify`.
    Upgrade {
        /// The new version.
        to: Version,
    } optional {}
}

/// For each workload from before the upgrade, an assertion that it still exists.
#[derive(Default)]
struct WorkloadAssertions(Vec<Step>);

impl Upgrade {
    async fn record_initial_state(&self, context: &PhaseContext<'_>) -> Result<()> {
        let api = context.scenario.cluster().api();
        let nodes: Vec<NodeObject> = api.list_views(Selection::all("v1", "Node", "*")).await?;
        let mut kubelet_versions = nodes.into_iter().map(|node| Some(node.status?.node_info?.kubelet_version));
        if kubelet_versions.all(|version| version == Some(format!("v{}", self.to))) {
            let error = Error::invalid(format!("the cluster has Kubernetes {} already", self.to));
            return Err(error.with_hint(format!("give the scenario `kubernetes: \"{}\"`", Version::previous())));
        }
        let workloads = list_workloads(api, "*").await?;
        let exists = |found: Selection| {
            let object = Object::new(found.kind).api_version("apps/v1").namespace(found.namespace.unwrap_or_default());
            build_assertion(&format!("{found} is still there"), object.name(found.name.unwrap_or_default()))
        };
        context.scenario.state::<WorkloadAssertions>().lock().0 =
            workloads.iter().map(|workload| exists(workload.get_selection())).collect();
        Ok(())
    }

    fn build_version_condition(&self, node: &Node) -> Object {
        let status = json!({"nodeInfo": {"kubeletVersion": format!("v{}", self.to)}, "conditions": [{"type": "Ready", "status": "True"}]});
        Object::new("Node").name(node.object_name()).matches(json!({"status": status}))
    }

    fn build_kubelet_upgrade(&self, context: &PhaseContext, node: &Node) -> Step {
        let name = node.name();
        let steps = steps![
            // With no other node to move to, a disruption budget could never be met.
            Drain::new(name, context.within)
                .disable_eviction(context.nodes.iter().filter(|node| node.role() != Role::ControlPlane).count() < 2),
            if node.role() == Role::ControlPlane { Vec::new() } else { steps![KubeadmUpgrade::new(name)] },
            InstallVersion::new(self.to.clone())
                .node(name)
                .programs([Program::Kubelet, Program::Kubectl])
                .images(false),
            Restart::component(Kubelet).on(name).mode(context.mode),
            context.build_eventually("it reports the new version", self.build_version_condition(node)),
            Uncordon::new(name),
            // The next drain must not take the last copy of anything.
            context.build_ready(),
        ];
        Group::new(steps).named(name)
    }
}

phase_ids! {
    UpgradePhase {
        Prepare = "prepare",
        ControlPlane = "controlPlane",
        Nodes = "nodes",
        Verify = "verify",
    }
}

#[async_trait]
impl Operation for Upgrade {
    type Id = UpgradePhase;

    async fn build_phase(&self, id: UpgradePhase, context: &PhaseContext<'_>) -> Result<Phase> {
        Ok(match id {
            UpgradePhase::Prepare => {
                self.record_initial_state(context).await?;
                Phase::from_work(steps![InstallVersion::new(self.to.clone()).node(context.list_node_names())])
            }
            UpgradePhase::ControlPlane => {
                let upgrade = |(index, node): (usize, &Node)| {
                    let upgrade = KubeadmUpgrade::new(node.name()).restart(context.mode);
                    KubeadmUpgrade { apply: (index == 0).then(|| self.to.clone()), ..upgrade }.into_step()
                };
                context.build_phase_with_wait(context.list_control_planes().enumerate().map(upgrade).collect())
            }
            UpgradePhase::Nodes => {
                Phase::from_work(context.nodes.iter().map(|node| self.build_kubelet_upgrade(context, node)).collect())
            }
            UpgradePhase::Verify => {
                let workload_assertions = context.scenario.state::<WorkloadAssertions>().lock().0.clone();
                let version = json!({"gitVersion": format!("v{}", self.to)});
                let assert_version = |node: &&Node| {
                    build_assertion(&format!("Node {node} reports it"), self.build_version_condition(node))
                };
                Phase::from_work(steps![
                    context.build_ready(),
                    build_assertion(
                        "the API reports the new version",
                        Request::get("/version").node(CONTROL_PLANES).matches(version)
                    ),
                    context.nodes.iter().map(assert_version).collect::<Vec<_>>(),
                    workload_assertions,
                    Exec::new(context.list_node_names(), commands::require_component_version(&self.to))
                        .named("every component reports it"),
                ])
            }
        })
    }
}
