//! The output directory, shards and baselines. No engine is reachable, so each run is an `error` at once.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::PathBuf};

use assert_cmd::assert::Assert;
use predicates::{prelude::PredicateBooleanExt, str::contains};
use serde_json::{Value, json};

use crate::{NO_ENGINE, READY_STEPS, support::TestWorkspace};

const REPORT_FILES: [&str; 4] = ["report.json", "junit.xml", "summary.md", "index.html"];

pub fn run_command(workspace: &TestWorkspace, arguments: &str) -> Assert {
    workspace.unkind(arguments).envs([NO_ENGINE]).assert()
}

pub fn read_file(workspace: &TestWorkspace, name: &str) -> String {
    fs::read_to_string(workspace.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Returns the content of each file under `directory`, or the target of a symlink.
fn read_tree(directory: PathBuf) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(directory).into_iter().map(|entry| entry.unwrap().into_path());
    let read_entry = |path: PathBuf| {
        let target = path.read_link().map(|target| target.display().to_string());
        (path.clone(), target.or_else(|_| fs::read_to_string(&path)).unwrap_or_default())
    };
    entries.map(read_entry).collect()
}

fn edit_report(workspace: &TestWorkspace, directory: &str, edit: impl FnOnce(&mut Value)) {
    let name = format!("{directory}/report.json");
    let mut report = serde_json::from_str(&read_file(workspace, &name)).unwrap();
    edit(&mut report);
    workspace.write(&name, &report.to_string());
}

/// Writes results with one evidence file to `out`, and returns the run's directory relative to `out`.
fn create_results(workspace: &TestWorkspace) -> String {
    run_command(workspace.scenario("a", READY_STEPS), "run a.yaml --out out").code(3);
    let entry = fs::read_dir(workspace.path("out/runs")).unwrap().next().unwrap().unwrap();
    let run_directory = format!("runs/{}", entry.file_name().display());
    let log_name = format!("out/{run_directory}/events.jsonl");
    let event = json!({"at": 1.0, "event": "evidence", "files": ["node/kubelet.log"], "lines": []});
    workspace.write(&log_name, &format!("{}{event}\n", read_file(workspace, &log_name)));
    workspace.write(&format!("out/{run_directory}/evidence/node/kubelet.log"), "evidence");
    run_directory
}

#[test]
fn foreign_files_are_rejected_and_left_unchanged() {
    let names = ["runs", "runs/a.yaml", "runs/own/events.jsonl", "RUN/notes", "RUN/evidence/node/notes", "earlier"];
    for name in REPORT_FILES.into_iter().chain(names) {
        let workspace = TestWorkspace::new();
        let run_directory = create_results(&workspace);
        if name == "runs" {
            fs::remove_dir_all(workspace.path("out/runs")).unwrap();
        }
        let name = format!("out/{}", name.replace("RUN", &run_directory));
        workspace.write(&name, r#"{"formatVersion": 1, "runs": []}"#);
        workspace.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}");
        run_command(&workspace, "run a.yaml --out other").code(3);
        let expected_tree = read_tree(workspace.path("out"));
        for command in ["run a.yaml", "report other", "qualify --install app.yaml --only etcd-restart"] {
            run_command(&workspace, &format!("{command} --out out")).code(2).stderr(contains("did not write out/"));
            assert_eq!(read_tree(workspace.path("out")), expected_tree, "{command} with {name}");
        }
    }
}

#[test]
fn symlinks_are_foreign_files() {
    for name in ["index.html", "runs", "report.json"] {
        let workspace = TestWorkspace::new();
        create_results(&workspace);
        fs::create_dir(workspace.path("links")).unwrap();
        symlink(format!("../out/{name}"), workspace.path(&format!("links/{name}"))).unwrap();
        run_command(&workspace, "run a.yaml --out links").code(2).stderr(contains(format!("write links/{name}")));
    }
}

#[test]
fn previous_results_are_archived_beside_the_users_files() {
    let workspace = TestWorkspace::new();
    let run_directory = create_results(&workspace);
    workspace.write("out/notes", "own").write("out/earlier/1/index.html", "own");
    run_command(&workspace, "run a.yaml --out out").code(3).stderr(contains("earlier/2"));
    assert_eq!(read_file(&workspace, &format!("out/earlier/2/{run_directory}/evidence/node/kubelet.log")), "evidence");
    assert_eq!(["out/notes", "out/earlier/1/index.html"].map(|name| read_file(&workspace, name)), ["own", "own"]);
    run_command(&workspace, "run a.yaml --out a.yaml").code(2).stderr(contains("is not a directory"));
}

#[test]
fn report_into_its_input_directory_keeps_evidence_links() {
    let workspace = TestWorkspace::new();
    let link = format!("{}/evidence/node/kubelet.log", create_results(&workspace));
    symlink("out", workspace.path("alias")).unwrap();
    fs::copy(workspace.path("out/report.json"), workspace.path("out/copy.json")).unwrap();
    for arguments in
        ["out", "out --out ./out/", "alias --out out", "out/report.json --out alias", "out/copy.json --out out"]
    {
        fs::remove_file(workspace.path("out/index.html")).unwrap();
        run_command(&workspace, &format!("report {arguments}")).code(3);
        assert!(read_file(&workspace, "out/index.html").contains(&link), "{arguments}");
        assert_eq!(read_file(&workspace, &format!("out/{link}")), "evidence", "{arguments}");
    }
    run_command(workspace.write("out/index.html", "own"), "report out").code(2).stderr(contains("out/index.html"));
    assert_eq!(read_file(&workspace, "out/index.html"), "own");
}

#[test]
fn shards_of_different_versions_or_images_are_rejected() {
    let workspace = TestWorkspace::new();
    workspace.scenario("a", READY_STEPS).scenario("b", READY_STEPS);
    let run_shard = |options: &str| run_command(&workspace, &format!("run a.yaml b.yaml --shard {options}")).code(3);
    let assert_rejected = |message: &str| run_command(&workspace, "report 1 2").code(2).stderr(contains(message));
    run_shard("1/2 --out 1");
    run_shard("2/2 --out 2 --kubernetes 1.33");
    assert_rejected("Kubernetes version is 1.34.3 in 1, and 1.33.4 in 2");
    run_shard("2/2 --out 2 --node-image own:v1");
    assert_rejected("--node-image is none in 1, and own:v1 in 2");
    run_shard("2/2 --out 2 --kubernetes 1.34");
    run_command(&workspace, "report 1 2").code(3).stderr("");
    for directory in ["1", "2"] {
        edit_report(&workspace, directory, |report| report["runs"][0]["image"] = json!(format!("node:{directory}")));
    }
    assert_rejected("node image is node:1 in 1, and node:2 in 2");
    edit_report(&workspace, "2", |report| report["unkindVersion"] = json!("99.0.0"));
    assert_rejected("and 99.0.0 in 2");
}

/// Writes results to `directory` in which each of the scenario `files` passed, with one wait of `seconds`.
fn create_passed_results(workspace: &TestWorkspace, files: &str, directory: &str, seconds: f64) {
    run_command(workspace, &format!("run {files} --out {directory}")).code(3);
    edit_report(workspace, directory, |report| {
        for run in report["runs"].as_array_mut().unwrap() {
            (run["verdict"], run["message"]) = (json!("passed"), Value::Null);
            run["steps"] = json!([
                {"name": "recovery", "status": "passed", "seconds": seconds, "budgetSeconds": 90, "startSeconds": 0}
            ]);
        }
    });
}

#[test]
fn baseline_findings_are_in_every_format() {
    let workspace = TestWorkspace::new();
    workspace.scenario("a", READY_STEPS).scenario("removed", READY_STEPS);
    create_passed_results(&workspace, "a.yaml removed.yaml", "baseline", 10.0);
    create_passed_results(&workspace, "a.yaml", "slow", 60.0);
    create_passed_results(&workspace, "a.yaml", "partial", 10.0);
    for (arguments, directory, exit_code, expected_text, expected_json) in [
        ("slow", "slow", 1, "slower than the baseline", r#""baselineSeconds": 10.0"#),
        ("slow --out copy", "copy", 1, "slower than the baseline", r#""baselineSeconds": 10.0"#),
        ("partial", "partial", 3, "only the baseline has the run removed", r#""name": "removed""#),
    ] {
        let command = format!("report {arguments} --baseline baseline");
        run_command(&workspace, &command).code(exit_code).stdout(contains(expected_text));
        for name in REPORT_FILES {
            let expected = if name == "report.json" { expected_json } else { expected_text };
            assert!(read_file(&workspace, &format!("{directory}/{name}")).contains(expected), "{command}: {name}");
        }
    }
    assert!(read_file(&workspace, "slow/junit.xml").contains(r#"failures="1""#));
    run_command(&workspace, "report slow").success();
    assert!(!read_file(&workspace, "slow/report.json").contains("regressions"));
    run_command(&workspace, "report baseline --baseline baseline").success();
}

#[test]
fn printed_text_is_never_a_workflow_command() {
    const COMMANDS: &str = "a\n  ::error::b ##[error]c ##vso[task.complete] ##teamcity[d] section_start:1:e\r\x1b[0K";
    let has_no_command = || predicates::str::is_match(r"(?m)^\s*::|##\w*\[|section_start:|\r").unwrap().not();
    let workspace = TestWorkspace::new();
    create_results(&workspace);
    edit_report(&workspace, "out", |report| {
        for field in ["name", "message", "rerun"] {
            report["runs"][0][field] = json!(COMMANDS);
        }
        report["runs"][0]["lines"] = json!([COMMANDS]);
    });
    run_command(&workspace, "report out").stdout(contains("error::b").and(has_no_command()));
    workspace.scenario("invalid", &format!("{}: 1", json!(COMMANDS)));
    run_command(&workspace, "check invalid.yaml").stderr(contains("error::b").and(has_no_command()));
    workspace.unkind("run a.yaml --shard").arg(COMMANDS).assert().code(2).stderr(has_no_command());
}
