//! What a step can access: the cluster, the run's history, and the state of earlier steps.

use std::{
    any::{Any, TypeId},
    collections::{BTreeMap, HashMap},
    fmt::Display,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::{Variant, conditions::ReadyRules};
use crate::{
    cluster::{Cluster, Topology},
    fault::FaultContext,
    history::{EventKind, Recorder},
    model::{Result, ScenarioDuration},
    wait::{Budget, ConditionPoller, Waiter},
};

/// A step's view of its run. Clones share the run's state.
#[derive(Clone)]
pub struct Context {
    pub(crate) faults: FaultContext,
    pub(crate) waiter: Waiter,
    pub(crate) run_state: Arc<RunState>,
    pub(crate) variant: Option<Variant>,
    /// The directory of the step's source file.
    pub(crate) directory: PathBuf,
}

/// The state that all steps of a run share.
#[derive(Default)]
pub(crate) struct RunState {
    pub step_count: Mutex<usize>,
    /// The scenario's `ready` field.
    pub ready_rules: Mutex<ReadyRules>,
    /// The start of the run on the nodes' clock, in seconds since the epoch.
    pub start_time: OnceLock<f64>,
    /// The start of the disruption, on the same clock, if the run qualifies a system.
    pub fault_start_time: OnceLock<f64>,
    /// Set if the run uses a kept cluster.
    pub is_attached: OnceLock<()>,
    variables: Mutex<BTreeMap<String, Value>>,
    /// The values of [`Context::state`].
    extensions: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl RunState {
    pub(crate) fn get_start_time(&self) -> f64 {
        self.start_time.get().copied().unwrap_or_default()
    }
}

impl Context {
    pub(crate) fn new(cluster: Arc<Cluster>, recorder: Recorder) -> Result<Self> {
        Ok(Self {
            waiter: Waiter::new(recorder.clone(), Arc::new(cluster.clone())),
            faults: FaultContext::load(cluster, recorder)?,
            run_state: Arc::default(),
            variant: None,
            directory: ".".into(),
        })
    }

    /// Returns a context for the same cluster and faults, whose events and state belong to no run.
    pub(crate) fn fork_unrecorded(&self) -> Self {
        let mut faults = self.faults.clone();
        (faults.recorder, faults.pending_restarts) = Default::default();
        let waiter = Waiter::new(faults.recorder.clone(), Arc::new(faults.cluster.clone()));
        Self { faults, waiter, run_state: Arc::default(), ..self.clone() }
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.faults.cluster
    }

    /// An administrator's client, which keeps working across a CA rotation.
    pub fn client(&self) -> kube::Client {
        self.cluster().api().client()
    }

    /// The run's history.
    pub fn recorder(&self) -> &Recorder {
        &self.faults.recorder
    }

    /// The run's one value of this type, for steps that share state.
    pub fn state<T: Default + Send + 'static>(&self) -> Arc<Mutex<T>> {
        let entry = self
            .run_state
            .extensions
            .lock()
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(Mutex::new(T::default())))
            .clone();
        entry.downcast().expect("it is stored under its own type")
    }

    /// Drops the values of [`Context::state`], so that their tasks and containers end before the cluster is removed.
    pub(crate) fn clear_state(&self) {
        let state = std::mem::take(&mut *self.run_state.extensions.lock());
        drop(state);
    }

    /// Sets a variable for later steps.
    pub fn set(&self, name: &str, value: impl Into<String>) {
        self.set_typed_variable(name, Value::String(value.into()));
    }

    /// Sets a variable to a string, a number or a boolean.
    pub(crate) fn set_typed_variable(&self, name: &str, value: Value) {
        self.run_state.variables.lock().insert(name.into(), value);
    }

    /// Every variable, as text.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.get_typed_variables()
            .into_iter()
            .map(|(name, value)| (name, crate::scenario::format_variable(&value)))
            .collect()
    }

    /// Returns every variable, with the type that it was captured with.
    pub(crate) fn get_typed_variables(&self) -> BTreeMap<String, Value> {
        self.run_state.variables.lock().clone()
    }

    /// A path from the scenario, which is relative to the step's own file.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.directory.join(path)
    }

    /// Records that a change to the cluster took effect. `revertFaults` does not revert it.
    pub fn fault(&self, description: impl Display) {
        self.recorder().record(EventKind::Fault { description: description.to_string(), fault_id: None, phase: None });
    }

    /// Runs `operation`, which must succeed within the budget `within`. It is cancelled at `give_up`, if that is given.
    pub async fn within(
        &self,
        within: ScenarioDuration,
        give_up: Option<ScenarioDuration>,
        operation: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.waiter.run_with_budget(Budget { within, give_up, ..Budget::default() }, operation).await
    }

    /// Waits until the condition of `poller` has been true for `budget.hold`. A timeout reads `not GOAL within ...`.
    pub async fn wait(&self, goal: &str, budget: Budget, poller: &mut dyn ConditionPoller) -> Result<()> {
        self.waiter.wait_for_condition(goal, budget, poller).await
    }
}

/// The variables that describe a cluster's nodes.
pub(crate) fn list_node_variables(topology: &Topology) -> impl Iterator<Item = (String, String)> {
    topology.members.iter().flat_map(|member| {
        let suffix = member.get_variable_suffix();
        [(format!("NODE_{suffix}"), member.hostname()), (format!("ADDRESS_{suffix}"), topology.get_address(member))]
    })
}

/// The other variables that every run has.
pub(crate) const RUN_VARIABLES: [&str; 3] = ["CLUSTER", "GATEWAY", "SCRATCH"];
