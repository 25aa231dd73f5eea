//! The built-in scenarios, and finding the ones that a command line means.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use std::sync::Arc;
use unkind::{
    Error, PlannedRun, Result, Scenario, Settings, build_unknown_name_error, json, suggest_name, system::System,
};

use crate::{arguments::word, print_stdout, print_verbatim};

fn built_in() -> Result<Vec<Scenario>> {
    let areas = [
        unkind_scenarios_apiserver::scenarios()?,
        unkind_scenarios_etcd::scenarios()?,
        unkind_scenarios_nodes::scenarios()?,
        unkind_scenarios_pki::scenarios()?,
        unkind_scenarios_workloads::scenarios()?,
    ];
    let mut all: Vec<Scenario> = areas.into_iter().flatten().collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

fn tags(scenario: &Scenario) -> &[String] {
    scenario.tags.as_deref().unwrap_or_default()
}

/// A tag that finds nothing is a usage error, not an empty success.
fn tagged<T>(mut items: Vec<T>, selected_tags: &[String], scenario: impl Fn(&T) -> &Scenario) -> Result<Vec<T>> {
    let known: BTreeSet<&String> = items.iter().flat_map(|item| tags(scenario(item))).collect();
    if let Some(tag) = selected_tags.iter().find(|tag| !known.contains(tag)) {
        return Err(build_unknown_name_error("tag", tag, known));
    }
    items.retain(|item| selected_tags.is_empty() || tags(scenario(item)).iter().any(|tag| selected_tags.contains(tag)));
    Ok(items)
}

fn build_unknown_scenario_error(name: &str, all: &[Scenario]) -> Error {
    let error = build_unknown_name_error("scenario", name, all.iter().map(|scenario| &scenario.name));
    if suggest_name(name, all.iter().map(|scenario| scenario.name.as_str())).is_some() {
        error
    } else {
        error.with_hint("`unkind list` shows the built-in ones; a file or a directory works too")
    }
}

pub fn list(selected_tags: &[String], as_json: bool) -> Result<()> {
    let scenarios = tagged(built_in()?, selected_tags, |scenario| scenario)?;
    let cluster = |scenario: &Scenario| scenario.cluster.clone().unwrap_or("single".into());
    if as_json {
        let entry = |scenario: &Scenario| {
            let runs: Vec<String> = scenario.variants().into_iter().map(|variant| scenario.run_name(variant)).collect();
            let report = scenario.reproduces.as_ref().and_then(|bug| bug.report.as_ref());
            json!({"name": scenario.name, "tags": tags(scenario), "cluster": cluster(scenario), "runs": runs, "description": scenario.description, "report": report})
        };
        print_stdout(format!("{:#}", scenarios.iter().map(entry).collect::<serde_json::Value>()));
        return Ok(());
    }
    let width = scenarios.iter().map(|scenario| scenario.name.len()).max().unwrap_or_default();
    for scenario in &scenarios {
        let summary = scenario.description.as_deref().and_then(|text| text.lines().next()).unwrap_or_default();
        print_stdout(format!(
            "{:width$}  {:7} {:6}  {summary}",
            scenario.name,
            tags(scenario).join(","),
            cluster(scenario)
        ));
    }
    Ok(())
}

pub fn table(selected_tags: &[String]) -> Result<()> {
    print_stdout("| Bug | Symptom | Fix | Command | Profile |\n|---|---|---|---|---|");
    for scenario in tagged(built_in()?, selected_tags, |scenario| scenario)? {
        let Some(bug) = &scenario.reproduces else { continue };
        let (link, fix) = (bug.report.as_deref().unwrap_or_default(), bug.fix.as_deref().unwrap_or_default());
        let title = match link.split('/').collect::<Vec<_>>()[..] {
            [_, _, "github.com", _, project, _, number] => format!("{project} {number}"),
            _ => link.rsplit(['/', '=']).next().unwrap_or_default().into(),
        };
        let symptom = scenario.description.as_deref().and_then(|text| text.lines().next()).unwrap_or_default();
        let cluster = scenario.cluster.as_deref().unwrap_or("single");
        print_stdout(format!("| [{title}]({link}) | {symptom} | {fix} | `unkind run {}` | {cluster} |", scenario.name));
    }
    Ok(())
}

pub fn show(name: &str) -> Result<()> {
    let all = built_in()?;
    let scenario = all.iter().find(|scenario| name.split('/').next() == Some(&scenario.name));
    let scenario = scenario.ok_or_else(|| build_unknown_scenario_error(name, &all))?;
    print_verbatim(&scenario.get_source_text().map_or_else(|| scenario.to_yaml(), String::from));
    Ok(())
}

/// Every problem at once, so that one edit can fix them all.
fn collect_results<T>(outcomes: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(value) => values.push(value),
            Err(error) => problems.push(error.to_string()),
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(Error::invalid(problems.join("\n"))) }
}

fn checked(path: &Path) -> Result<Vec<Scenario>> {
    collect_results(Scenario::from_path(path)?.into_iter().map(|scenario| scenario.check().map(|()| scenario)))
}

pub fn check(files: &[PathBuf]) -> Result<()> {
    let (systems, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| System::is_system_file(file));
    for file in systems {
        let runs = System::from_file(file)?.plan(&[])?.runs;
        print_stdout(format!("ok: {}", runs.iter().map(PlannedRun::name).collect::<Vec<_>>().join(", ")));
    }
    let mut scenarios = collect_results(files.iter().map(|file| checked(file)))?.concat();
    // A file that two arguments cover is no duplicate.
    let mut seen_files = BTreeSet::new();
    scenarios.retain(|scenario| {
        let path = Path::new(scenario.file().unwrap_or_default());
        let directory = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
        seen_files.insert((directory, path.file_name().map(ToOwned::to_owned)))
    });
    let runs: Vec<PlannedRun> = scenarios.iter().cloned().flat_map(PlannedRun::list_for_scenario).collect();
    PlannedRun::check_unique(&runs, &Settings::from_environment()?)?;
    collect_results(runs.iter().map(PlannedRun::load_system))?;
    for scenario in &scenarios {
        let runs: Vec<String> = scenario.variants().into_iter().map(|variant| scenario.run_name(variant)).collect();
        print_stdout(format!("ok: {}", runs.join(", ")));
    }
    Ok(())
}

/// Returns whether `path` is a file, or a directory with a valid or invalid scenario. A directory of results has none.
fn has_scenarios(path: &Path) -> bool {
    path.symlink_metadata().is_ok() && !Scenario::discover(path).is_ok_and(|scenarios| scenarios.is_empty())
}

/// The runs that these arguments stand for, all of them checked.
pub fn select(arguments: &[String], selected_tags: &[String], cluster: Option<&str>) -> Result<Vec<PlannedRun>> {
    // No built-in name contains a dot, so a run of files does not need them parsed.
    let needs_built_ins = arguments.is_empty() || arguments.iter().any(|argument| !argument.contains('.'));
    let all = if needs_built_ins { built_in()? } else { Vec::new() };
    let runs_of =
        |scenarios: Vec<Scenario>| scenarios.into_iter().flat_map(PlannedRun::list_for_scenario).collect::<Vec<_>>();
    let resolve = |argument: &String| {
        let mut named = runs_of(all.clone());
        named.retain(|run| run.scenario.name == *argument || run.name() == *argument);
        let is_path = Path::new(argument).exists()
            || argument.contains('.')
            || argument.starts_with('/')
            || argument.ends_with('/');
        match named.is_empty() {
            false if has_scenarios(Path::new(argument)) => Err(Error::invalid(format!(
                "`{argument}` is both a built-in scenario and a path"
            ))
            .with_hint(format!("write ./{argument} for the path, or run the built-in one from another directory"))),
            false => Ok(named),
            true if is_path => {
                let mut runs = runs_of(Scenario::from_path(argument)?);
                runs.iter_mut().for_each(|run| run.rerun = run.scenario.file().map(word));
                Ok(runs)
            }
            true => Err(build_unknown_scenario_error(argument, &all)),
        }
    };
    let mut seen = BTreeSet::new();
    let distinct = arguments.iter().filter(|argument| seen.insert(*argument));
    let runs =
        if arguments.is_empty() { runs_of(all.clone()) } else { collect_results(distinct.map(resolve))?.concat() };
    let mut runs = tagged(runs, selected_tags, |run| &run.scenario)?;
    for run in &mut runs {
        let mut command = format!("unkind run {}", run.rerun.take().unwrap_or_else(|| run.name()));
        if let Some(cluster) = cluster.filter(|_| run.scenario.cluster.is_none()) {
            Arc::make_mut(&mut run.scenario).cluster = Some(cluster.into());
            command += &format!(" --cluster {cluster}");
        }
        run.rerun = Some(command);
    }
    collect_results(
        runs.iter()
            .filter(|run| run.variant != Some(unkind::Variant::Fixed))
            .map(|run| run.scenario.check().and_then(|()| run.load_system())),
    )?;
    Ok(runs)
}
