//! `unkind qualify`.

use unkind::{
    Result,
    qualify::{RELEASE_ROLLBACK, RELEASE_UPGRADE, add_implied_upgrade},
    report::ResultsDirectory,
    steps::Mode,
    system::{Matrix, System},
};

use crate::{
    Exit,
    arguments::{Qualify, word},
    housekeeping::progress,
    print_stderr, run,
};

fn command(arguments: &Qualify, disruption: &str) -> String {
    let from = arguments.from.clone().filter(|_| [RELEASE_UPGRADE, RELEASE_ROLLBACK].contains(&disruption));
    let mut command = String::from("unkind qualify");
    for (option, path) in [("", &arguments.file), ("--install ", &arguments.install), ("--from ", &from)] {
        command.extend(path.as_ref().map(|path| format!(" {option}{}", word(&path.to_string_lossy()))));
    }
    command.extend(
        [arguments.snapshot.then_some(" --snapshot"), arguments.fast.then_some(" --fast")].into_iter().flatten(),
    );
    command.extend(
        arguments.suite.provision_options.kubernetes.as_ref().map(|version| format!(" --kubernetes {version}")),
    );
    format!("{command}{} --only {disruption}", arguments.chart_options.format_options())
}

pub async fn system(arguments: Qualify) -> Result<Exit> {
    let settings = arguments.suite.provision_options.settings(false)?;
    let mut system = arguments.file.as_ref().map_or(Ok(System::new()), System::from_file)?;
    let chart_options = &arguments.chart_options;
    chart_options.apply_sources(&mut system, arguments.install.as_deref(), arguments.from.as_deref())?;
    // They follow `--from`, so that `--set image.tag=...` does not apply to the previous release.
    chart_options.apply_values(system.install.as_mut())?;
    system.snapshot = arguments.snapshot.then_some(true).or(system.snapshot);
    system.restart = arguments.fast.then_some(Mode::Fast).or(system.restart);
    // Naming the default version changes nothing, and an upgrade still starts from the one before it.
    let has_versions = system.matrix.as_ref().is_some_and(|matrix| matrix.kubernetes.is_some());
    if let Some(version) =
        settings.kubernetes.as_ref().filter(|version| has_versions || **version != Default::default())
    {
        system.matrix = Some(system.matrix.unwrap_or(Matrix::new()).kubernetes([version.clone()]));
    }
    let only = if arguments.from.is_some() { add_implied_upgrade(&arguments.only) } else { arguments.only.clone() };
    let mut qualification = system.plan(&only)?;
    // Fetching can take minutes, so an unusable --out is rejected first.
    arguments.suite.out.as_deref().map_or(Ok(()), ResultsDirectory::check_ownership)?;
    qualification.skipped_cells.iter().for_each(|reason| print_stderr(format!("note: {reason}")));
    match unkind::interruption().run_until_cancelled(qualification.fetch(&settings, &progress())).await {
        Some(outcome) => outcome?,
        None => return Ok(Exit::Interrupted),
    }
    for run in &mut qualification.runs {
        run.rerun = Some(command(&arguments, &run.name()));
    }
    run::run_suite(&run::build_suite(&arguments.suite)?, qualification.runs, &arguments.suite).await
}
