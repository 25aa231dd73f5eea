//! Runs scenarios concurrently. A run mostly waits, so several share the cores, and the next cluster is provisioned early.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{FutureExt, future::join_all};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{
    Lab, PreparedCluster,
    attach::attach_lab,
    evidence,
    execution::{build_start_event, execute_run},
    interrupt::CLEANUP_TIMEOUT,
};
use crate::{
    cluster::Topology,
    engine::Engine,
    history::{Event, EventKind, RecordedError, Recorder},
    host::{
        directories,
        load::{self, Load},
    },
    model::{Error, Result, ScenarioDuration},
    provision::{Order, Settings},
    redaction::{redact_messages, redact_text},
    report::RunReporter,
    scenario::{Scenario, Variant, steps::SavedFiles},
    system::System,
    verdict::{RunRecord, format_run_title},
};

/// How long the monitors of a failed run get to report their violations.
const MONITOR_STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// One run of a scenario.
#[derive(Clone, Debug)]
pub struct PlannedRun {
    /// The scenario.
    pub scenario: Arc<Scenario>,
    /// Which run of a pair.
    pub variant: Option<Variant>,
    /// Which repetition, from 1.
    pub repeat: u32,
    /// The command that runs it again, for reports.
    pub rerun: Option<String>,
    /// A system to preinstall, in place of the scenario's `system` file.
    pub system: Option<Arc<System>>,
}

impl PlannedRun {
    /// Each run of the scenario, once.
    pub fn list_for_scenario(scenario: Scenario) -> Vec<Self> {
        let scenario = Arc::new(scenario);
        scenario
            .variants()
            .into_iter()
            .map(|variant| Self { scenario: scenario.clone(), variant, repeat: 1, rerun: None, system: None })
            .collect()
    }

    /// Loads and validates the system that the run starts with, if it has one.
    pub fn load_system(&self) -> Result<Option<Arc<System>>> {
        let Some(path) = self.scenario.system.as_ref().filter(|_| self.system.is_none()) else {
            return Ok(self.system.clone());
        };
        let system = System::from_file(self.scenario.directory().join(path))?;
        system.check_snapshot_support().map(|()| Some(Arc::new(system)))
    }

    /// Its name, such as `oidc-flags/fixed`.
    pub fn name(&self) -> String {
        self.scenario.run_name(self.variant)
    }

    /// Returns the name, with the repetition number from the second repetition on.
    pub fn format_title(&self) -> String {
        format_run_title(&self.name(), self.repeat)
    }
}

/// Returns the number of control planes that this host can run concurrently without distorting their timing.
pub fn default_jobs() -> usize {
    const MEMORY_PER_CLUSTER: u64 = 3 << 29;
    const INOTIFY_INSTANCES_PER_CLUSTER: u64 = 40;
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let by_memory = load::read_available_memory().map(|bytes| bytes / MEMORY_PER_CLUSTER);
    let by_inotify =
        load::read_inotify_limit("max_user_instances").map(|instances| instances / INOTIFY_INSTANCES_PER_CLUSTER);
    // One more cluster is provisioned early. An engine has about 30 subnets.
    let limits = [by_memory, by_inotify].into_iter().flatten().map(|limits| limits.saturating_sub(1));
    // An idle control plane takes about a seventh of a core, so more of them would only make each slower.
    limits.fold((2 * cores).min(16), u64::min).max(1) as usize
}

/// Returns the share of `jobs` that a run takes. A worker starts pods and imports images, and so is not free.
fn compute_job_count(topology: &Topology) -> usize {
    let control_plane_count = topology.count_control_planes();
    control_plane_count + (topology.members.len() - control_plane_count) / 2
}

/// The options of a set of runs.
#[derive(Clone)]
pub struct Suite {
    /// How clusters are made.
    pub settings: Settings,
    /// The number of concurrent runs. A run counts once for each control plane, and for each two other nodes.
    pub jobs: usize,
    /// Cancel it to end all runs, with their clusters removed and their results recorded.
    pub interruption: CancellationToken,
    /// Where the runs get their clusters.
    pub cluster_source: ClusterSource,
    /// Keeps the cluster of a run whose steps failed until this is notified, or the suite is interrupted.
    pub resume_after_failure: Option<Arc<Notify>>,
}

/// Where runs get their clusters.
#[derive(Clone, Default)]
pub enum ClusterSource {
    /// Each run provisions its own.
    #[default]
    New,
    /// As `New`, and the cluster of the next run is provisioned in advance.
    Prepared(PreparedCluster),
    /// The kept cluster with this name. It serves one run at a time, and is not reset.
    Kept(String),
}

struct ConcurrencyLimits {
    /// Runs that have a cluster or are getting one.
    admitted: Semaphore,
    /// Clusters that are being provisioned. One of several nodes starts alone on a small host: short of CPU, its
    /// components lose their leases and restart, which adds to the load.
    starting: Semaphore,
    max_starting: u32,
    running: Semaphore,
}

/// The results of one run. They are kept outside its task, which may not finish after an interruption.
struct RunOutput {
    index: usize,
    reporter: Arc<dyn RunReporter>,
    recorder: Recorder,
    evidence: Mutex<evidence::Files>,
    record: OnceLock<RunRecord>,
}

impl RunOutput {
    fn new(index: usize, reporter: Arc<dyn RunReporter>) -> Self {
        let listener = reporter.clone();
        let recorder = Recorder::new(move |event: &Event| listener.event(index, event));
        Self { index, reporter, recorder, evidence: Mutex::default(), record: OnceLock::new() }
    }

    /// Stores the files of `save` steps and, after an `error`, those of the cluster.
    async fn collect_evidence(&self, lab: &Lab, error: Option<&Error>, is_qualifying: bool) {
        let has_saved_files = !lab.state::<SavedFiles>().lock().0.is_empty();
        if has_saved_files {
            lab.cluster().refresh_secrets().await;
        }
        let store_files = |mut files: evidence::Files, lines| {
            let saved_files = std::mem::take(&mut lab.state::<SavedFiles>().lock().0);
            files.extend(saved_files.into_iter().map(|(path, text)| (path, redact_text(&text))));
            if !files.is_empty() {
                self.recorder
                    .record(EventKind::Evidence { files: files.iter().map(|(path, _)| path.clone()).collect(), lines });
                *self.evidence.lock() = files;
            }
        };
        let Some(error) = error else { return store_files(Vec::new(), Vec::new()) };
        let collect_files = async {
            let start_time = is_qualifying.then(|| lab.run_state.fault_start_time.get().copied().unwrap_or_default());
            let (files, system_lines) = Box::pin(evidence::collect(lab, start_time)).await;
            let mut lines = evidence::extract_log_excerpts(&files, &error.to_string());
            let new_lines = Vec::from_iter(system_lines.into_iter().filter(|line| !lines.contains(line)));
            lines.extend(new_lines);
            store_files(files, lines);
        };
        tokio::join!(collect_files, crate::scenario::monitors::record_violations(lab, MONITOR_STOP_TIMEOUT));
    }

    /// Computes the verdict and passes it to the observer. Later calls return the first one's record.
    fn finish(&self, result: Result<()>) -> &RunRecord {
        self.record.get_or_init(|| {
            self.recorder.record(EventKind::RunFinished { problem: result.as_ref().err().map(RecordedError::from) });
            let RunRecord { events, result, .. } = RunRecord::new(self.recorder.get_unredacted_events());
            let evidence = std::mem::take(&mut *self.evidence.lock());
            let record = RunRecord { events: redact_messages(&events), result: redact_messages(&result), evidence };
            self.reporter.finished(self.index, &record);
            RunRecord { evidence: Vec::new(), ..record }
        })
    }
}

impl Suite {
    /// Executes the runs. The records come back in their order, at most 30 s after an interruption.
    pub async fn run(&self, runs: &[PlannedRun], reporter: Arc<dyn RunReporter>) -> Vec<RunRecord> {
        let engine = async {
            let engine = Engine::connect().await?;
            engine.remove_orphans_with_timeout().await;
            Ok(engine)
        };
        let engine = self.catch_interruption(engine).await;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.jobs.max(1);
        let limits = Arc::new(ConcurrencyLimits {
            admitted: Semaphore::new(jobs + 1),
            starting: Semaphore::new(cores.min(jobs)),
            max_starting: cores.min(jobs) as u32,
            running: Semaphore::new(jobs),
        });

        let (mut states, mut tasks) = (Vec::new(), Vec::new());
        for (index, run) in runs.iter().cloned().enumerate() {
            let weight = run.scenario.topology().map_or(1, |topology| compute_job_count(&topology)).min(jobs) as u32;
            // Admission happens here, in order, and a run's clock starts with it.
            if let Some(permits) = self.interruption.run_until_cancelled(limits.admitted.acquire_many(weight)).await {
                permits.expect("it is never closed").forget();
            }
            let state = Arc::new(RunOutput::new(index, reporter.clone()));
            states.push(state.clone());
            let (suite, engine, limits) = (self.clone(), engine.clone(), limits.clone());
            tasks.push(tokio::spawn(async move {
                let result = suite.run_on_cluster(&run, engine, &limits, weight, &state).await;
                limits.admitted.add_permits(weight as usize);
                state.finish(result);
            }));
        }
        let cleanup_deadline = self.interruption.cancelled().then(|()| tokio::time::sleep(CLEANUP_TIMEOUT));
        tokio::select! {
            results = join_all(tasks) => results.into_iter().for_each(|result| result.expect("a run's panic is caught")),
            () = cleanup_deadline => {}
        }
        let abandoned = Error::inconclusive(format!(
            "interrupted, and cleanup did not finish within {}",
            ScenarioDuration(CLEANUP_TIMEOUT)
        ))
        .with_hint("check the container engine, then run `unkind clean`");
        states.iter().map(|state| state.finish(Err(abandoned.clone())).clone()).collect()
    }

    async fn run_on_cluster(
        &self,
        run: &PlannedRun,
        engine: Result<Engine>,
        limits: &ConcurrencyLimits,
        weight: u32,
        state: &RunOutput,
    ) -> Result<()> {
        let (scenario, recorder) = (&run.scenario, &state.recorder);
        let settings = Settings {
            kubernetes: scenario.kubernetes.clone().or(self.settings.kubernetes.clone()),
            ..self.settings.clone()
        };
        let system = run.load_system();
        recorder.record(build_start_event(run, &settings, system.as_ref().ok().and_then(Option::as_deref)));
        scenario.check()?;
        let system = system?;
        let (engine, order) =
            (engine?, Order { topology: scenario.topology()?, egress: scenario.egress.unwrap_or_default(), settings });

        // Only one cluster at a time can have a port of the host, whichever process makes it.
        let _ports = match order.topology.list_fixed_ports().is_empty() {
            true => None,
            false => Some(
                self.catch_interruption(directories::acquire_lock("host-ports", || {
                    recorder.progress("waiting for the host's ports")
                }))
                .await?,
            ),
        };
        let prepare = async {
            let _starting = limits.starting.acquire_many(weight.min(limits.max_starting)).await;
            match &self.cluster_source {
                ClusterSource::New => Lab::provision(&engine, &order, system.as_deref(), recorder).await,
                ClusterSource::Prepared(prepared) => {
                    prepared.provision_lab(&engine, &order, system.as_ref(), recorder).await
                }
                ClusterSource::Kept(name) => attach_lab(&engine, name, scenario, &order, recorder).await,
            }
        };
        let lab = self.catch_interruption(Box::pin(prepare)).await?;
        let steps = async {
            let _running = limits.running.acquire_many(weight).await;
            lab.start_run().await.map_err(|error| match &self.cluster_source {
                ClusterSource::Kept(name) => error.with_hint(format!(
                    "a run needs every node and the API to start; try `unkind cluster revert-faults {name}`"
                )),
                _ => error,
            })?;
            tokio::select! {
                result = execute_run(run, &lab) => lab.attribute_failure(result).await,
                never = sample_pressure(recorder) => never,
            }
        };
        let result = self.catch_interruption(Box::pin(steps)).await;
        evidence::record_restarts(&lab).await;
        state.collect_evidence(&lab, result.as_ref().err(), scenario.qualifying.is_some()).await;
        if let Err(error) = &result {
            self.pause_after_failure(&lab, error).await;
        }
        if order.settings.keep {
            let message = format!(
                "kept {0}: KUBECONFIG={1}; remove it with `unkind cluster down {0}`",
                lab.cluster().name(),
                lab.cluster().kubeconfig().display()
            );
            recorder.record(EventKind::Progress { message, kept_cluster: Some(lab.cluster().name().into()) });
        }
        // A cluster that cannot be removed means that the engine broke, and that may have caused the failure too.
        match (lab.remove().await, result) {
            (Err(removal_error), Err(error)) => {
                Err(error.into_setup_error().append_observed("\nThen: ").append_error(&removal_error))
            }
            (removal, result) => removal.and(result),
        }
    }

    async fn pause_after_failure(&self, lab: &Lab, error: &Error) {
        let Some(resume) = self.resume_after_failure.as_ref().filter(|_| !self.interruption.is_cancelled()) else {
            return;
        };
        let (notification, kubeconfig) = (resume.notified(), lab.cluster().kubeconfig().display().to_string());
        lab.recorder().record(EventKind::Paused { message: error.to_string(), kubeconfig });
        self.interruption.run_until_cancelled(notification).await;
    }

    /// Turns an interruption or a panic into an error.
    async fn catch_interruption<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        match self.interruption.run_until_cancelled(AssertUnwindSafe(operation).catch_unwind()).await {
            Some(Ok(Err(_))) | None if self.interruption.is_cancelled() => Err(Error::inconclusive("interrupted")),
            Some(Ok(result)) => result,
            Some(Err(panic)) => {
                let message =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(Error::inconclusive(format!("panicked: {}", message.unwrap_or("no message"))))
            }
            None => unreachable!("only a cancellation gives none"),
        }
    }
}

async fn sample_pressure(recorder: &Recorder) -> ! {
    let mut previous = Load::now();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let now = Load::now();
        if let Some((now, previous)) = now.zip(previous) {
            recorder.record(EventKind::Pressure {
                share: (now.compute_pressure_since(&previous) * 100.0).round().min(100.0) / 100.0,
            });
        }
        previous = now;
    }
}
