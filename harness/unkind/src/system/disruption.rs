//! A disruption, and its requirements on the cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Role, Topology},
    model::{Result, fields},
    scenario::{Loader, Source, Step},
};

/// What a cluster must have for a disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Need {
    /// Two workers, as `three` has.
    Workers,
    /// Three control planes, as `ha` has.
    ControlPlanes,
    /// Kubernetes 1.33, from which it can be upgraded.
    PreviousVersion,
}

fields! {
    /// A fault or an operation, and the verification of its effect.
    Disruption {
        /// What `--only` and the results call it.
        name: String,
        /// The steps that disrupt the cluster. A runbook can replace them.
        procedure: Vec<Step>,
    } optional {
        /// What its cluster must have.
        needs: Vec<Need>,
        /// The steps that run before the procedure.
        prepare: Vec<Step>,
        /// The steps that verify the procedure's effect, after the recovery.
        proof: Vec<Step>,
    }
}

impl Disruption {
    /// Sets the source location of each step, and loads its includes.
    pub(super) fn resolve_steps(&mut self, loader: &mut Loader, source: &Source) -> Result<()> {
        loader.resolve_steps(&mut self.procedure, &source.at(["procedure"]))?;
        loader.resolve_steps(self.prepare.as_deref_mut().unwrap_or_default(), &source.at(["prepare"]))?;
        loader.resolve_steps(self.proof.as_deref_mut().unwrap_or_default(), &source.at(["proof"]))
    }

    pub(crate) fn has_need(&self, need: Need) -> bool {
        self.needs.as_ref().is_some_and(|needs| needs.contains(&need))
    }

    /// Returns the description of a requirement that `topology` does not meet.
    pub(crate) fn find_unmet_need(&self, topology: &Topology) -> Option<&'static str> {
        let worker_count = topology.members.iter().filter(|member| member.role == Role::Worker).count();
        if self.has_need(Need::Workers) && worker_count < 2 {
            Some("two workers, as `three` has")
        } else if self.has_need(Need::ControlPlanes) && topology.count_control_planes() != 3 {
            Some("three control planes, as `ha` has")
        } else {
            None
        }
    }
}
