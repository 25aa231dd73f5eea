//! Distinguishes a crash loop from a restart whose cause has ended.
//!
//! A crash loop looks healthy between two exits. After an exit that no step of the scenario explains, the successor
//! must therefore run longer than the instance that exited. All times are seconds since the epoch, on the nodes' clock.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    time::Instant,
};

use crate::{
    cluster::{Exit, Node, kinds::Pod},
    history::{Event, EventKind},
    model::{Error, FaultTarget, Result, ScenarioDuration, secs},
    scenario::Context,
};

/// The kubelet also resets a container's back-off after this uptime.
const MAX_UPTIME_SECONDS: f64 = 600.0;
/// Covers the delay between an exit and its report in the pod's status.
const STATUS_DELAY_SECONDS: f64 = 5.0;
/// The uptime limit after one exit that a fault probably caused.
const PROBABLE_CAUSE_UPTIME_SECONDS: f64 = 10.0;
/// The uptime limit after an explained exit, if there were more exits than the faults explain.
const REPEATED_EXIT_UPTIME_SECONDS: f64 = 40.0;
/// The upper bound on a lifetime that is carried over to later instances, whose lifetimes may vary.
const MAX_CARRIED_LIFETIME_SECONDS: f64 = 60.0;
/// How long after a fault an exit is attributed to it. Lease renewals and storage connections time out sooner.
pub(super) const FAULT_DELAY_SECONDS: f64 = 30.0;
/// A longer step overlaps an exit by coincidence too often to explain it.
const MAX_COMMAND_SECONDS: f64 = 5.0;

/// How well the scenario explains an exit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Attribution {
    Certain,
    Probable,
    Unexplained,
}

/// What earlier waits of the run have verified.
#[derive(Default)]
struct Baseline {
    /// The restart count of each container or component when it was last found stable.
    restart_counts: HashMap<String, usize>,
    /// The number of events in the run's history when a wait without exceptions last passed.
    event_count: usize,
}

/// The intervals in which the scenario acted on the cluster.
#[derive(Debug, Default)]
pub(super) struct Timeline {
    pub current_time: f64,
    /// From the start of each fault's or undo's step until it took effect.
    faults: Vec<Range<f64>>,
    /// On a kept cluster, the start of the run. The faults of earlier runs are unknown.
    history_start_time: Option<f64>,
    /// The targets of each fault by its ID, from its injection until its end.
    fault_targets: BTreeMap<usize, (Vec<FaultTarget>, Range<f64>)>,
    /// Short steps without a budget, such as an `exec` that kills a process.
    commands: Vec<Range<f64>>,
}

impl Timeline {
    /// Reads the steps since the cluster was last ready, on the clock of `node`.
    pub(super) async fn read(context: &Context, node: &Node) -> Result<Self> {
        let current_time = node.read_clock().await?;
        let run_start_time = current_time - context.recorder().get_elapsed_seconds(Instant::now());
        let (events, first_index) = (context.recorder().events(), context.state::<Baseline>().lock().event_count);
        let history_start_time = context.run_state.is_attached.get().map(|()| run_start_time);
        Ok(Self { history_start_time, ..Self::from_events(&events, first_index, run_start_time, current_time) })
    }

    /// Of the events before `first_index`, only the faults that were still active there count.
    fn from_events(events: &[Event], first_index: usize, run_start_time: f64, current_time: f64) -> Self {
        let mut timeline = Self { current_time, ..Self::default() };
        let mut open_steps = BTreeMap::new();
        for (index, event) in events.iter().enumerate() {
            let time = run_start_time + event.at;
            match event.kind {
                EventKind::FaultStarted { fault_id, ref targets, .. } => {
                    timeline.fault_targets.insert(fault_id, (targets.clone(), time..current_time));
                }
                EventKind::FaultEnded { fault_id } if index < first_index => {
                    drop(timeline.fault_targets.remove(&fault_id))
                }
                EventKind::FaultEnded { fault_id } => {
                    timeline.fault_targets.entry(fault_id).and_modify(|(_, interval)| interval.end = time);
                }
                _ if index < first_index => {}
                EventKind::StepStarted { step, budget_seconds, .. } => {
                    open_steps.insert(step, (time, budget_seconds));
                }
                EventKind::Fault { .. } => {
                    timeline.faults.push(open_steps.values().last().map_or(time, |(start_time, _)| *start_time)..time);
                }
                EventKind::StepFinished { step, .. } => {
                    if let Some((start_time, None)) = open_steps.remove(&step)
                        && time - start_time < MAX_COMMAND_SECONDS
                    {
                        timeline.commands.push(start_time..time);
                    }
                }
                _ => {}
            }
        }
        timeline
    }

    pub(super) fn count_faults(&self) -> usize {
        self.faults.len()
    }

    /// Whether a fault hit the running instance, at most `max_delay_seconds` before its exit.
    pub(super) fn has_fault_before(&self, exit: &Exit, max_delay_seconds: f64) -> bool {
        self.faults.iter().any(|fault| precedes_exit(fault, exit, max_delay_seconds))
    }

    /// Whether the instance ran during a fault of `pod`, and exited during that fault or shortly after it.
    pub(super) fn has_pod_fault_during(&self, pod: &Pod, exit: &Exit) -> bool {
        let target = FaultTarget::from_pod(&pod.metadata.namespace, &pod.metadata.name);
        self.fault_targets.values().any(|(targets, interval)| {
            let exit_times = interval.start.floor()..interval.end + FAULT_DELAY_SECONDS;
            targets.contains(&target) && exit.start_time < interval.end && exit_times.contains(&exit.end_time)
        })
    }

    /// Whether the exit may be due to a fault of an earlier run.
    pub(super) fn precedes_history(&self, exit: &Exit) -> bool {
        self.history_start_time.is_some_and(|start_time| exit.end_time < start_time)
    }

    /// Whether a fault or an undo followed the exit, and so may have removed its cause.
    pub(super) fn has_fault_after(&self, exit: &Exit) -> bool {
        self.faults.iter().any(|fault| fault.start > exit.end_time)
    }

    /// Whether the running instance exited during a short step. systemd takes a second more to replace a process.
    pub(super) fn has_command_during(&self, exit: &Exit) -> bool {
        self.commands.iter().any(|command| precedes_exit(command, exit, 2.0))
    }

    /// Attributes the exit of a control plane component, the kubelet or containerd.
    pub(super) fn attribute_component_exit(&self, exit: &Exit) -> Attribution {
        if exit.is_lost() || self.has_fault_before(exit, FAULT_DELAY_SECONDS) {
            Attribution::Certain
        } else if self.has_fault_after(exit) || self.has_command_during(exit) || self.precedes_history(exit) {
            Attribution::Probable
        } else {
            Attribution::Unexplained
        }
    }
}

/// The API truncates `end_time` to whole seconds.
fn precedes_exit(step: &Range<f64>, exit: &Exit, max_delay_seconds: f64) -> bool {
    (exit.start_time..exit.end_time + 1.0).contains(&step.start) && exit.end_time <= step.end + max_delay_seconds
}

/// A running instance and the exit of its predecessor.
pub(super) struct Restart<'a> {
    /// Identifies the container or component across its restarts.
    pub key: &'a str,
    pub exit: &'a Exit,
    pub attribution: Attribution,
    /// Whether there were more exits since the baseline than the faults explain.
    pub is_repeated: bool,
    pub uptime_seconds: f64,
}

/// Tracks the restarts that one wait observes.
#[derive(Default)]
pub(super) struct RestartTracker {
    restart_counts: HashMap<String, usize>,
    max_lifetimes: HashMap<String, f64>,
}

impl RestartTracker {
    /// Records `restart_count`, and returns the number of exits that no earlier wait has verified.
    pub(super) fn count_new_exits(&mut self, context: &Context, key: &str, restart_count: usize) -> usize {
        self.restart_counts.insert(key.into(), restart_count);
        let verified_count = context.state::<Baseline>().lock().restart_counts.get(key).copied();
        restart_count.saturating_sub(verified_count.unwrap_or(0))
    }

    /// The uptime that the running instance needs, unless it has reached it.
    pub(super) fn get_pending_uptime(&mut self, restart: &Restart) -> Option<ScenarioDuration> {
        let max_lifetime = self.max_lifetimes.entry(restart.key.into()).or_default();
        let lifetime = restart.exit.get_lifetime_seconds().max(*max_lifetime);
        if restart.attribution == Attribution::Unexplained {
            *max_lifetime = lifetime.min(MAX_CARRIED_LIFETIME_SECONDS);
        }
        let limit = match (restart.attribution, restart.is_repeated) {
            (Attribution::Unexplained, _) => MAX_UPTIME_SECONDS,
            (_, true) => REPEATED_EXIT_UPTIME_SECONDS,
            (Attribution::Probable, false) => PROBABLE_CAUSE_UPTIME_SECONDS,
            (Attribution::Certain, false) => return None,
        };
        let required_seconds = (lifetime + (lifetime / 2.0).min(30.0) + STATUS_DELAY_SECONDS).min(limit).ceil();
        (restart.uptime_seconds < required_seconds).then(|| secs(required_seconds as u64))
    }

    /// Marks every recorded restart as verified, so that later waits ignore it.
    pub(super) fn save_baseline(&mut self, context: &Context) {
        context.state::<Baseline>().lock().restart_counts.extend(self.restart_counts.drain());
    }
}

/// Records that the whole cluster is ready, so that earlier faults explain no later exit.
pub(crate) fn expire_faults(context: &Context) {
    context.state::<Baseline>().lock().event_count = context.recorder().events().len();
}

/// An instance that has not yet run long enough to rule out a crash loop.
#[derive(Clone)]
pub(super) struct UnverifiedRestart {
    /// Names the container or component, and describes its last exit.
    pub description: String,
    pub attribution: Attribution,
    pub required_uptime: ScenarioDuration,
}

impl UnverifiedRestart {
    pub(super) fn to_wait_reason(&self) -> Error {
        let Self { description, required_uptime, .. } = self;
        Error::failed(format!("verifying an uptime of {required_uptime} to rule out a crash loop: {description}"))
    }
}

#[cfg(test)]
mod tests {
    use super::{Attribution::*, *};

    fn create_exit(start_time: f64, end_time: f64) -> Exit {
        Exit { start_time, end_time, exit_code: Some(1), reason: "Error".into() }
    }

    fn create_timeline(step_start: f64, step_end: f64, is_fault: bool) -> Timeline {
        let started = EventKind::StepStarted {
            step: 1,
            parent: None,
            name: "step".into(),
            budget_seconds: None,
            source: None,
            is_recovery: false,
        };
        let mut events = vec![Event { at: step_start, kind: started }];
        events.extend(is_fault.then(|| Event {
            at: step_end,
            kind: EventKind::Fault { description: "fault".into(), fault_id: None, phase: None },
        }));
        events.push(Event { at: step_end, kind: EventKind::StepFinished { step: 1, problem: None } });
        Timeline::from_events(&events, 0, 0.0, 1000.0)
    }

    fn get_required_seconds(tracker: &mut RestartTracker, lifetime: f64, cause: (Attribution, bool)) -> u64 {
        let (exit, (attribution, is_repeated)) = (&create_exit(100.0, 100.0 + lifetime), cause);
        let restart = Restart { key: "app", exit, attribution, is_repeated, uptime_seconds: 0.0 };
        tracker.get_pending_uptime(&restart).unwrap_or_default().0.as_secs()
    }

    #[test]
    fn fault_explains_only_an_instance_that_was_running() {
        let attribute =
            |start, end| create_timeline(100.0, 102.0, true).attribute_component_exit(&create_exit(start, end));
        assert_eq!(attribute(10.0, 101.0), Certain);
        assert_eq!(attribute(10.0, 115.0), Certain);
        assert_eq!(attribute(10.0, 50.0), Probable);
        assert_eq!(attribute(10.0, 200.0), Unexplained);
        assert_eq!(attribute(101.0, 107.0), Unexplained);
    }

    #[test]
    fn pod_fault_explains_only_exits_of_its_pod_that_overlap_it() {
        let targets = vec![FaultTarget::from_pod("shop", "web")];
        let events = [
            Event { at: 100.5, kind: EventKind::FaultStarted { fault_id: 0, description: String::new(), targets } },
            Event { at: 160.0, kind: EventKind::FaultEnded { fault_id: 0 } },
        ];
        let is_explained = |name: &str, start_time, end_time| {
            let mut pod = Pod::default();
            (pod.metadata.namespace, pod.metadata.name) = ("shop".into(), name.into());
            Timeline::from_events(&events, 0, 0.0, 1000.0)
                .has_pod_fault_during(&pod, &create_exit(start_time, end_time))
        };
        assert!(is_explained("web", 10.0, 100.0) && is_explained("web", 120.0, 170.0));
        assert!(!is_explained("db", 10.0, 100.0));
        assert!(!is_explained("web", 10.0, 99.0) && !is_explained("web", 161.0, 170.0));
        assert!(!is_explained("web", 10.0, 200.0));
        let count_faults = |first_index| Timeline::from_events(&events, first_index, 0.0, 1000.0).fault_targets.len();
        assert_eq!([1, 2].map(count_faults), [1, 0], "a baseline keeps only the faults that are still active");
    }

    #[test]
    fn only_a_short_command_explains_an_exit() {
        let attribute =
            |start, end| create_timeline(start, end, false).attribute_component_exit(&create_exit(0.0, 100.0));
        assert_eq!(attribute(100.2, 100.4), Probable);
        assert_eq!(attribute(80.0, 110.0), Unexplained);
        assert_eq!(attribute(90.0, 90.2), Unexplained);
    }

    #[test]
    fn required_uptime_depends_on_lifetime_and_attribution() {
        let require = |lifetime, cause| get_required_seconds(&mut RestartTracker::default(), lifetime, cause);
        assert_eq!(
            [0.0, 6.0, 30.0, 180.0, 7200.0].map(|lifetime| require(lifetime, (Unexplained, false))),
            [5, 14, 50, 215, 600]
        );
        assert_eq!(require(180.0, (Certain, false)), 0);
        assert_eq!(require(180.0, (Probable, false)), 10);
        assert_eq!(require(180.0, (Certain, true)), 40);
    }

    #[test]
    fn short_lifetime_does_not_lower_the_required_uptime() {
        let mut tracker = RestartTracker::default();
        assert_eq!(
            [30.0, 1.0].map(|lifetime| get_required_seconds(&mut tracker, lifetime, (Unexplained, true))),
            [50, 50]
        );
    }
}
