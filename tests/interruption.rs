//! Each signal at each stage of a run. Names that start with `full_` are the slow tier.

mod support;

use std::fs::{self, File};

use support::{
    TestWorkspace,
    engine::{output_of, present},
    running::{Running, wait_until},
};

const STEPS: &str = "steps:
  - pause: {node: control-plane}
  - run: {command: 'test -e short || { echo it is paused >>log; exec sleep 600; }'}
  - {name: the last step, resume: {node: control-plane}}";

/// The containers and networks that a process owns, by the label that names it.
fn owned_by(process: u32) -> Vec<String> {
    let list = |command: &[&str], name: &str| {
        let format = format!(r#"{{{{.{name}}}}} {{{{.Label "local.unkind.owner"}}}}"#);
        output_of("docker", &[command, &["--format", &format]].concat())
    };
    let all = list(&["ps", "--all"], "Names") + &list(&["network", "ls"], "Name");
    all.lines().filter(|line| line.contains(&format!("]/{process}/"))).map(String::from).collect()
}

/// The processes that have inherited this from their environment.
fn descendants(mark: &str) -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|path| read(path.join("environ")).contains(mark)).map(|path| read(path.join("cmdline"))).collect()
}

/// Signals a run when it has printed `stage`, once with each signal.
fn interrupt(stage: &str, options: &str, arrange: impl Fn(&TestWorkspace, &mut std::process::Command)) {
    for signal in ["INT", "TERM", "KILL"] {
        let workspace = TestWorkspace::new();
        let mark = workspace.path("mark").display().to_string();
        let mut command = workspace.scenario("any", STEPS).command(format!("run any.yaml --out out {options}").trim());
        let log = File::options().create(true).append(true).open(workspace.path("log")).unwrap();
        arrange(&workspace, command.env("TEST_MARK", &mark).stderr(log));
        let mut run = Running::start(&mut command);
        run.wait_until(stage, || fs::read_to_string(workspace.path("log")).unwrap().contains(stage));
        run.signal(signal);
        let code = run.end().code();

        if signal == "KILL" {
            wait_until("the end of its children", || descendants(&mark).is_empty());
            // A cache of its own, so that the other tests keep their snapshots.
            wait_until("the removal of its orphans", || {
                // The engine can still complete a request of the killed process, so the first listing does not suffice.
                let was_empty = owned_by(run.id()).is_empty();
                workspace.unkind("clean").env("UNKIND_CACHE", workspace.path("cache")).assert().success();
                was_empty && owned_by(run.id()).is_empty()
            });
        } else {
            let outcome = (code, workspace.runs()[0]["verdict"].as_str().unwrap().to_owned());
            let was_done = workspace.path("short").exists() && outcome.1 == "passed";
            assert!(was_done || outcome == (Some(130), "error".into()), "{signal}: {outcome:?}");
            assert_eq!((owned_by(run.id()), descendants(&mark)), (vec![], vec![]), "{signal}");
        }
    }
}

/// As `interrupt`, for a test that has the engine to itself, and so can account for volumes and bystanders.
fn interrupt_alone(stage: &str, options: &str, arrange: impl Fn(&TestWorkspace, &mut std::process::Command)) {
    let theirs = ["create", "--label=io.x-k8s.kind.cluster=unkind", "--network=none", "unkind.local/toolbox:v1"];
    let bystander = output_of("docker", &theirs)[..12].to_owned();
    let volumes = output_of("docker", &["volume", "ls", "--quiet"]);
    interrupt(stage, options, arrange);
    assert_eq!(present(&bystander), [bystander.as_str()]);
    output_of("docker", &["rm", &bystander]);
    let now = output_of("docker", &["volume", "ls", "--quiet"]);
    assert_eq!(now.lines().filter(|name| !volumes.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn signals_while_a_clones_containers_are_made() {
    interrupt("cloning a snapshot", "", |_, _| ());
}

#[test]
fn full_signals_during_an_image_build() {
    let temporary = tempfile::tempdir().unwrap();
    fs::set_permissions(&temporary, std::os::unix::fs::PermissionsExt::from_mode(0o1777)).unwrap();
    interrupt_alone("extracting archives", "--kubernetes 1.32.3", |_, command| {
        command.env("TMPDIR", temporary.path());
    });
    assert_eq!(output_of("ls", &["-A", &temporary.path().to_string_lossy()]), "");
    assert_eq!(output_of("docker", &["images", "--quiet", "unkind.local/node:v1.32.3*"]), "");
}

#[test]
fn full_signals_during_creation() {
    interrupt_alone("kind: Preparing nodes", "--cold", |_, _| ());
    interrupt_alone("kind: Starting control-plane", "--cold", |_, _| ());
}

#[test]
fn full_signals_during_a_snapshot() {
    interrupt_alone("taking a snapshot", "", |workspace, command| {
        command.env("UNKIND_CACHE", workspace.path("cache"));
    });
}

#[test]
fn full_signals_while_a_clone_starts() {
    interrupt_alone("the control plane is starting", "", |_, _| ());
}

#[test]
fn full_signals_during_a_fault() {
    interrupt_alone("it is paused", "", |_, _| ());
}

#[test]
fn full_signals_during_cleanup() {
    interrupt_alone("ok the last step", "", |workspace, _| {
        workspace.write("short", "");
    });
}
