//! Scenarios as tests of `cargo nextest` or `cargo test`: one test for each run.
//!
//! Give the test target `harness = false`, and this as its whole source:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     unkind::testing::main(unkind::Scenario::from_path("tests/scenarios"))
//! }
//! ```

use std::{process::ExitCode, sync::Arc};

use libtest_mimic::{Arguments, Failed, Trial};

use super::{PlannedRun, Suite, identity::check_unique_keys, interruption};
use crate::{
    model::{Result, escape_control_characters},
    provision::Settings,
    report::Terminal,
    scenario::Scenario,
};

/// Runs the tests that the command line asks for. An unreadable scenario or a duplicate name fails the whole target.
pub fn main(scenarios: Result<Vec<Scenario>>) -> ExitCode {
    match scenarios.and_then(build_trials) {
        Ok(trials) => libtest_mimic::run(&Arguments::from_args(), trials).exit_code(),
        Err(error) => {
            eprintln!("{}", escape_control_characters(&format!("error: {error}")));
            ExitCode::from(2)
        }
    }
}

fn build_trials(scenarios: Vec<Scenario>) -> Result<Vec<Trial>> {
    let runs: Vec<PlannedRun> = scenarios.into_iter().flat_map(PlannedRun::list_for_scenario).collect();
    // nextest selects a test by its name alone.
    check_unique_keys(&runs, PlannedRun::name)?;
    let build_trial = |run: PlannedRun| {
        Trial::test(escape_control_characters(&run.name()), move || {
            test(run).map_err(|failure| escape_control_characters(failure.message().unwrap_or_default()).into())
        })
    };
    Ok(runs.into_iter().map(build_trial).collect())
}

/// As [`main`], for the scenarios that have this tag.
pub fn tagged(tag: &str, scenarios: Result<Vec<Scenario>>) -> ExitCode {
    let has_it = |scenario: &Scenario| scenario.tags.iter().flatten().any(|own| own == tag);
    main(scenarios.and_then(|all| {
        let chosen: Vec<Scenario> = all.into_iter().filter(has_it).collect();
        if chosen.is_empty() {
            Err(crate::model::Error::invalid(format!("no scenario has the tag `{tag}`")))
        } else {
            Ok(chosen)
        }
    }))
}

fn test(run: PlannedRun) -> Result<(), Failed> {
    let settings = Settings::from_environment()?;
    let terminal = Arc::new(Terminal::without_status_lines(vec![run.format_title()]));
    let records = tokio::runtime::Runtime::new()?.block_on(async {
        let cluster_source = super::ClusterSource::New;
        let suite =
            Suite { settings, jobs: 1, interruption: interruption(), cluster_source, resume_after_failure: None };
        suite.run(&[run], terminal).await
    });
    let result = &records[0].result;
    if result.verdict.is_expected() {
        Ok(())
    } else {
        Err(format!("{}: {}", result.verdict, result.message.as_deref().unwrap_or_default()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicate_test_names_are_rejected_on_any_cluster() {
        let error = build_trials(vec![Scenario::new("a"), Scenario::new("a").cluster("ha")]).unwrap_err();
        assert!(error.to_string().contains("duplicate run name `a`"), "{error}");
        assert_eq!(build_trials(vec![Scenario::new("a"), Scenario::new("b")]).unwrap().len(), 2);
    }
}
