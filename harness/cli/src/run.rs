//! `unkind run`, and the part of it that `qualify` shares.

use std::{path::Path, sync::Arc};

use tokio::sync::Notify;
use unkind::{
    ClusterSource, Error, PlannedRun, Result, Shard, Suite,
    report::{ResultsDirectory, RunReporter, RunResult, Saved, Summary, Terminal},
};

use crate::{Exit, arguments, catalogue, print_stderr, print_stdout, watch};

pub async fn scenarios(arguments: arguments::Run) -> Result<Exit> {
    let mut suite = build_suite(&arguments.suite)?;
    if let Some(name) = &arguments.attach {
        suite.cluster_source = ClusterSource::Kept(name.clone());
    }
    match arguments.watch {
        true => watch::run_on_each_change(suite, &arguments).await,
        false => run_suite(&suite, select_runs(&arguments)?, &arguments.suite).await,
    }
}

pub fn select_runs(arguments: &arguments::Run) -> Result<Vec<PlannedRun>> {
    let mut runs = catalogue::select(&arguments.scenarios, &arguments.tag, arguments.cluster.as_deref())?;
    if let Some(version) = &arguments.suite.provision_options.kubernetes {
        runs.iter_mut()
            .filter_map(|run| run.rerun.as_mut())
            .for_each(|command| *command += &format!(" --kubernetes {version}"));
    }
    if arguments.attach.is_some() && runs.len() > 1 {
        let names = Vec::from_iter(runs.iter().take(3).map(PlannedRun::name)).join(", ");
        return Err(Error::invalid(format!("--attach takes one run, got {}, starting with {names}", runs.len()))
            .with_hint("a run would find the cluster as the previous one left it"));
    }
    Ok(runs)
}

/// Returns a notifier for each line of standard input. After its end, only a signal resumes a paused run.
fn notify_on_input_lines() -> Arc<Notify> {
    let notify = Arc::new(Notify::new());
    let sender = notify.clone();
    // A blocking task of the runtime would delay its shutdown until the next line.
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).for_each(|_| sender.notify_waiters()));
    notify
}

pub fn build_suite(arguments: &arguments::Suite) -> Result<Suite> {
    Ok(Suite {
        settings: arguments.provision_options.settings(arguments.keep)?,
        jobs: arguments.jobs.map_or_else(unkind::default_jobs, |jobs| jobs.get().min(1000)),
        interruption: unkind::interruption(),
        cluster_source: ClusterSource::New,
        resume_after_failure: arguments.pause_on_failure.then(notify_on_input_lines),
    })
}

pub fn open_results_directory(path: &Path, planned: usize, shard: Option<Shard>) -> Result<ResultsDirectory> {
    let (directory, earlier) = ResultsDirectory::create(path, planned, shard)?;
    earlier.inspect(|earlier| print_stderr(format!("the earlier results are now in {}", earlier.display())));
    Ok(directory)
}

pub async fn run_suite(suite: &Suite, once: Vec<PlannedRun>, arguments: &arguments::Suite) -> Result<Exit> {
    PlannedRun::check_unique(&once, &suite.settings)?;
    let repetition = |repeat, run: &PlannedRun| PlannedRun {
        repeat,
        rerun: run.rerun.clone().map(|command| command + &arguments.provision_options.repeated()),
        ..run.clone()
    };
    let mut runs: Vec<PlannedRun> =
        (1..=arguments.repeat).flat_map(|repeat| once.iter().map(move |run| repetition(repeat, run))).collect();
    let mut shard = arguments.shard.clone();
    if let Some(shard) = &mut shard {
        runs = shard.select_runs(runs, &Saved::read(arguments.durations.as_slice())?.results(), &suite.settings);
    }
    let directory = arguments.out.as_deref().map(|path| open_results_directory(path, runs.len(), shard)).transpose()?;
    let terminal = Terminal::new(runs.iter().map(PlannedRun::format_title).collect());
    let reporter: Arc<dyn RunReporter> = match &directory {
        Some(directory) => Arc::new((terminal, directory.clone())),
        None => Arc::new(terminal),
    };

    let records = suite.run(&runs, reporter).await;
    let results: Vec<&RunResult> = records.iter().map(|record| &record.result).collect();
    match results.as_slice() {
        // Nothing ran, for one reason: that is the command's own error.
        [first, ..]
            if results.iter().all(|result| result.cluster_seconds.is_none() && result.message == first.message) =>
        {
            print_stderr(format!("error: {}", first.message.as_deref().unwrap_or_default()));
        }
        _ => print_stdout(format!("\n{}", Summary::new(&results, None).plain())),
    }
    let unwritten = directory
        .and_then(|directory| directory.finish(None).err())
        .inspect(|error| print_stderr(format!("error: {error}")));
    Ok(if suite.interruption.is_cancelled() { Exit::Interrupted } else { Exit::of(&results, unwritten.is_some()) })
}
