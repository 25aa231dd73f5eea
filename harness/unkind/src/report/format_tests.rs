//! Snapshots of every report format. Update them with `INSTA_UPDATE=always`, and review the diff.

use std::fs;

use serde_json::json;

use super::{
    Comparison, ResultsDirectory, RunRecord, RunReporter, Saved, Summary, Terminal,
    progress::{ProgressFormatter, ProgressLine},
};

fn build_record(name: &str, seconds: f64, failure: Option<&str>) -> RunRecord {
    let (end, problem) =
        (10.0 + seconds, failure.map(|message| json!({"kind": "failed", "message": message, "step": 0})));
    let mut events = vec![
        json!({"at": 0, "event": "runStarted", "name": name, "cluster": "single", "kubernetes": "1.34.3", "repeat": 1,
            "time": "2026-01-01T00:00:00Z", "rerun": format!("unkind run {name}.yaml")}),
        json!({"at": 10, "event": "clusterReady", "name": "a", "kubernetes": "1.34.3", "image": "node", "cloned": true}),
        json!({"at": 10, "event": "stepStarted", "step": 0, "name": "ready", "budgetSeconds": 60, "source": "a.yaml:5:5"}),
        json!({"at": 11, "event": "fault", "description": "killed etcd on control-plane"}),
        json!({"at": 12, "event": "faultStarted", "faultId": 0, "description": "paused node worker", "targets": [{"type": "node", "node": "worker"}]}),
        json!({"at": 13, "event": "fault", "faultId": 0, "phase": "injected", "description": "paused node worker"}),
        json!({"at": 14, "event": "faultStarted", "faultId": 1, "description": "stopped node worker2", "targets": []}),
        json!({"at": 18, "event": "faultEnded", "faultId": 0}),
        json!({"at": end, "event": "stepFinished", "step": 0, "problem": problem}),
    ];
    events.extend(
        failure.map(|_| json!({"at": end, "event": "evidence", "files": ["etcd.log"], "lines": ["no leader"]})),
    );
    events.push(json!({"at": end, "event": "runFinished", "problem": problem}));
    RunRecord::new(serde_json::from_value(events.into()).unwrap())
}

#[test]
fn every_format_matches_its_snapshot() {
    let records = [build_record("slow", 30.0, None), build_record("broken", 60.0, Some("<b> & |\n::error::text"))];
    let baseline = [build_record("slow", 10.0, None), build_record("removed", 10.0, None)];
    let results = records.each_ref().map(|record| &record.result);
    let comparison = Comparison::new(&results, &baseline.each_ref().map(|record| &record.result));

    let directory = tempfile::tempdir().unwrap();
    let (output, _) = ResultsDirectory::create(directory.path(), records.len(), None).unwrap();
    records.iter().enumerate().for_each(|(index, record)| output.finished(index, record));
    output.finish(Some(&comparison)).unwrap();

    let read_report = |name: &str| fs::read_to_string(directory.path().join(name)).unwrap();
    let version = format!("\"{}\"", env!("CARGO_PKG_VERSION"));
    insta::assert_snapshot!("terminal", Summary::new(&results, Some(&comparison)).plain());
    insta::assert_snapshot!("json", read_report("report.json").replace(&version, "\"VERSION\""));
    insta::assert_snapshot!("junit", read_report("junit.xml"));
    insta::assert_snapshot!("markdown", read_report("summary.md"));
    insta::assert_snapshot!(
        "html",
        read_report("index.html").replace(include_str!("report.css"), "").replace("><", ">\n<")
    );
}

fn build_qualification_record(name: &str, failure: Option<&str>) -> RunRecord {
    let problem = failure.map(|message| json!({"kind": "failed", "message": message, "step": 2}));
    let events = json!([
        {"at": 0, "event": "runStarted", "name": name, "cluster": "single", "kubernetes": "1.34.3", "repeat": 1,
            "time": "2026-01-01T00:00:00Z", "qualifying": {"budgetSeconds": 30, "isProbed": false},
            "system": "shop", "unkindVersion": "1.2.3"},
        {"at": 1, "event": "progress", "message": "cloning the snapshot"},
        {"at": 10, "event": "clusterReady", "name": "a", "kubernetes": "1.34.3", "image": "node", "cloned": true},
        {"at": 10, "event": "imageLoaded", "image": "shop:2", "id": "sha256:00"},
        {"at": 10, "event": "releaseInstalled", "release": {"name": "web", "chart": "shop", "chartVersion": "2.0.0", "helmVersion": "4.2.0"}},
        {"at": 10, "event": "targetChosen", "node": "worker", "pods": ["default/web-0"]},
        {"at": 10, "event": "stepStarted", "step": 0, "name": name},
        {"at": 10, "event": "stepStarted", "step": 1, "parent": 0, "name": "kill"},
        {"at": 11, "event": "fault", "description": "killed etcd on control-plane"},
        {"at": 11, "event": "stepFinished", "step": 1},
        {"at": 11, "event": "stepFinished", "step": 0},
        {"at": 11, "event": "stepStarted", "step": 2, "name": "recovery", "budgetSeconds": 30, "isRecovery": true},
        {"at": 12, "event": "waiting", "reason": "etcd is not running"},
        {"at": 13, "event": "waiting", "reason": "etcd has no leader"},
        {"at": 17, "event": "pressure", "share": 0.5},
        {"at": 42, "event": "measured", "step": 2, "seconds": if failure.is_some() { 31 } else { 29 }},
        {"at": 42, "event": "stepFinished", "step": 2, "problem": problem},
        {"at": 43, "event": "outage", "monitor": "the API", "subject": "the API", "from": 11, "seconds": 4.5},
        {"at": 43, "event": "monitorFinished", "monitor": "the API", "summary": "longest outage 4.5 s",
            "longestOutageSeconds": 4.5, "isApiMonitor": true},
        {"at": 43, "event": "monitorFinished", "monitor": "shop", "summary": "longest outage 0 s", "longestOutageSeconds": 0},
        {"at": 44, "event": "progress", "message": "kept a", "keptCluster": "a"},
        {"at": 44, "event": "runFinished", "problem": problem},
    ]);
    RunRecord::new(serde_json::from_value(events).unwrap())
}

#[test]
fn qualification_summary_matches_its_snapshot() {
    let records =
        [build_qualification_record("etcd-restart", None), build_qualification_record("upgrade", Some("not ready"))];
    let results = records.each_ref().map(|record| &record.result);
    let summary = Summary::new(&results, None);
    insta::assert_snapshot!("qualification_terminal", summary.plain());
    insta::assert_snapshot!("qualification_markdown", summary.markdown());
    insta::assert_snapshot!("qualification_junit", super::junit::render(&summary));
}

#[test]
fn progress_output_matches_its_snapshot() {
    let record = build_qualification_record("upgrade", Some("not ready"));
    let terminal = Terminal::without_status_lines(vec!["upgrade".into(), "etcd-restart #2".into()]);
    let render_progress = |has_status_line| {
        let mut formatter = ProgressFormatter::new(has_status_line);
        let lines = record.events.iter().filter_map(|event| match formatter.format_event(event)? {
            ProgressLine::Status(text) => Some(format!("(status) {text}")),
            ProgressLine::Log(text) => Some(terminal.format_log_line(0, event.at, &text)),
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    insta::assert_snapshot!("progress_live", render_progress(true));
    insta::assert_snapshot!("progress_plain", render_progress(false));
}

#[test]
fn only_results_without_a_format_revision_are_migrated() {
    let (directory, record) = (tempfile::tempdir().unwrap(), build_qualification_record("upgrade", None));
    let mut saved_result = json!(record.result);
    saved_result.as_object_mut().unwrap().remove("qualification");
    for (mut document, expected) in [
        (json!({"formatVersion": 1}), record.result.qualification),
        (json!({"formatVersion": 1, "formatRevision": 1}), None),
    ] {
        document["runs"] = json!([saved_result]);
        fs::write(directory.path().join("report.json"), document.to_string()).unwrap();
        assert_eq!(Saved::read(&[directory.path().into()]).unwrap().results()[0].qualification, expected);
    }
}
