//! How a scenario narrows or widens "ready".

use crate::{
    cluster::Component,
    model::{Error, Names, ScenarioDuration, build_unknown_name_error, fields, suggest_name},
    scenario::{
        Checker,
        conditions::{AnyCondition, rollout::WORKLOAD_KINDS},
    },
};

/// The parts of readiness, each of which rests on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clause {
    Processes,
    Etcd,
    Apiservers,
    /// kube-controller-manager and kube-scheduler, which exit when they lose the API.
    Controllers,
    Write,
    Nodes,
    Pod,
    Workloads,
    Conditions,
}

impl Clause {
    pub(super) const ALL: [Self; 9] = [
        Self::Processes,
        Self::Etcd,
        Self::Apiservers,
        Self::Controllers,
        Self::Write,
        Self::Nodes,
        Self::Pod,
        Self::Workloads,
        Self::Conditions,
    ];

    /// What it asks of the cluster.
    pub(super) fn describe_request(self) -> &'static str {
        match self {
            Self::Processes | Self::Controllers => "a look at the nodes' processes",
            Self::Etcd => "etcd's health check",
            Self::Apiservers => "/readyz",
            Self::Write => "a write",
            Self::Nodes => "a request for the Nodes",
            Self::Pod => "a request for a new Deployment's pod",
            Self::Workloads => "a request for the workloads",
            Self::Conditions => "the scenario's own conditions",
        }
    }

    /// What `except` calls it.
    fn name(self) -> Option<&'static str> {
        match self {
            Self::Processes | Self::Controllers => None,
            Self::Etcd => Some(Component::Etcd.name()),
            Self::Apiservers => Some(Component::KubeApiserver.name()),
            Self::Write => Some("write"),
            Self::Nodes => Some("nodes"),
            Self::Pod => Some("pod"),
            Self::Workloads => Some("workloads"),
            Self::Conditions => Some("conditions"),
        }
    }
}

fields! {
    /// A condition of the user's own that is part of being ready.
    Extra with condition: AnyCondition {} optional {
        /// What messages call it.
        name: String,
    }
}

impl Extra {
    pub(super) fn add_context(&self, error: Error) -> Error {
        match &self.name {
            Some(name) => error.add_input_context(name),
            None => error,
        }
    }
}

fields! {
    /// What "ready" means, in addition to the default clauses.
    ReadyRules {} optional {
        /// How long it must stay true. By default, 1s.
        hold: ScenarioDuration,
        /// What need not be ready: a node, a component, a workload, Job or Pod as `Kind/namespace/name`,
        /// `APIService/name`, or one of the clauses `write`, `nodes`, `pod`, `workloads` and `conditions`.
        except: Names,
        /// Conditions that must hold as well.
        conditions: Vec<Extra>,
    }
}

impl Default for ReadyRules {
    fn default() -> Self {
        Self::new()
    }
}

fn list_reserved_names() -> impl Iterator<Item = &'static str> {
    let components = Component::CONTROL_PLANE.into_iter().skip(2).chain([Component::Kubelet, Component::Containerd]);
    Clause::ALL.into_iter().filter_map(Clause::name).chain(components.map(Component::name))
}

impl ReadyRules {
    /// These rules, on top of the scenario's.
    pub(crate) fn over(self, defaults: Self) -> Self {
        let except = [defaults.except, self.except].into_iter().flatten().flat_map(|names| names.0).collect();
        let conditions = [defaults.conditions, self.conditions].into_iter().flatten().flatten().collect();
        Self { hold: self.hold.or(defaults.hold), except: Some(Names(except)), conditions: Some(conditions) }
    }

    pub(super) fn exceptions(&self) -> &[String] {
        self.except.as_deref().unwrap_or_default()
    }

    pub(super) fn excepts(&self, name: &str) -> bool {
        self.exceptions().iter().any(|exception| exception == name)
    }

    pub(super) fn excepts_clause(&self, clause: Clause) -> bool {
        clause.name().is_some_and(|name| self.excepts(name))
    }

    /// The excepted Deployments, DaemonSets and StatefulSets.
    pub(super) fn list_excepted_workloads(&self) -> impl Iterator<Item = &String> {
        self.exceptions()
            .iter()
            .filter(|name| name.split_once('/').is_some_and(|(kind, _)| WORKLOAD_KINDS.contains(&kind)))
    }

    pub(super) fn list_excepted_nodes(&self) -> Vec<String> {
        self.exceptions()
            .iter()
            .filter(|name| !name.contains('/') && list_reserved_names().all(|fixed| fixed != *name))
            .cloned()
            .collect()
    }

    pub(crate) fn check(&self, checker: &mut Checker) {
        for name in self.list_excepted_nodes() {
            if suggest_name(&name, list_reserved_names()).is_some()
                && !name.starts_with("control")
                && !name.starts_with("work")
                && name != "etcd-leader"
            {
                checker.reject("except", build_unknown_name_error("exception", &name, list_reserved_names()));
            } else {
                checker.nodes("except", &[name]);
            }
        }
        for name in self.exceptions().iter().filter(|name| name.contains('/')) {
            let is_workload = match name.split('/').collect::<Vec<_>>()[..] {
                ["APIService", _] | ["Pod" | "Job", _, _] => true,
                [kind, _, _] => WORKLOAD_KINDS.contains(&kind),
                _ => false,
            };
            checker.require(
                "except",
                is_workload,
                format_args!("`{name}` is no workload; write it like `StatefulSet/default/db`, `Pod/default/web` or `APIService/v1.example.com`"),
            );
        }
        for (index, extra) in self.conditions.iter().flatten().enumerate() {
            checker.at("conditions", |checker| checker.at(index, |checker| extra.condition.check(checker)));
        }
    }
}
