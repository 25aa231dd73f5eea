//! The command on a machine that fails it, or is set up in an unusual way.

mod support;

use std::{fs, net::TcpListener, process::Command};

use predicates::str::contains;
use support::{
    TestWorkspace,
    engine::{output_of, present},
    proxy::EngineProxy,
    running::Running,
};

#[test]
fn a_run_keeps_to_its_own_engine_and_cluster_and_is_an_error_when_that_engine_goes() {
    let (workspace, stranger) = (TestWorkspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (proxy, url) =
        (EngineProxy::start(workspace.path("engine")), format!("http://{}", stranger.local_addr().unwrap()));
    workspace.write("kubeconfig", &format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], clusters: [{{name: a, cluster: {{server: '{url}'}}}}]}}"
    ));
    let steps = "steps:
  - run: {command: 'kubectl get nodes; echo $CLUSTER >made.part; mv made.part made'}
  - ready: {within: 60s, hold: 5m}";
    let mut command = workspace.scenario("long", steps).command("run long.yaml --out out");
    command
        .envs(["HTTP_PROXY", "HTTPS_PROXY", "https_proxy"].map(|name| (name, &url)))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    command.env("DOCKER_HOST", proxy.get_url()).env("KUBECONFIG", workspace.path("kubeconfig"));
    let mut child = Running::start(command.stdout(fs::File::create(workspace.path("printed")).unwrap()));
    child.wait_until("the first step", || workspace.path("made").exists());
    proxy.disconnect_clients();

    assert_eq!((child.end().code(), &workspace.runs()[0]["verdict"]), (Some(3), &"error".into()));
    assert!(fs::read_to_string(workspace.path("printed")).unwrap().contains("hint:"));
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.accept().is_err(), "the proxy or the user's own cluster was contacted");
    workspace.unkind("clean").env("UNKIND_CACHE", workspace.path("cache")).assert().success();
    assert_eq!(present(&fs::read_to_string(workspace.path("made")).unwrap()), [""; 0]);
}

#[test]
fn a_full_folder_is_an_error_with_a_remedy() {
    const IN_SMALL_FOLDER: &str = r#"mount -t tmpfs -o size=4k small small; echo >small/filler; exec "$@""#;
    for (options, cache) in [("--out small", "cache"), ("--cold", "small")] {
        let workspace = TestWorkspace::new();
        workspace.write("small/hidden", "").scenario("any", "steps: [{ready: {within: 9s}}]");
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            IN_SMALL_FOLDER,
            "sh",
            env!("CARGO_BIN_EXE_unkind"),
            "run",
            "any.yaml",
        ]);
        command
            .args(options.split(' '))
            .current_dir(workspace.path(""))
            .env("UNKIND_CACHE", workspace.path(cache))
            .env("UNKIND_OFFLINE", "1");
        assert_cmd::Command::from(command).assert().code(3).stderr(contains("No space left")).stderr(contains("hint:"));
    }
}

#[test]
fn a_subnet_clash_is_an_error_with_a_remedy() {
    let workspace = TestWorkspace::new();
    workspace
        .write("wide.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnetworking: {podSubnet: 0.0.0.0/0}");
    workspace
        .scenario("any", "cluster: wide.yaml\nsteps: [{ready: {within: 9s}}]")
        .unkind("run any.yaml")
        .assert()
        .code(3)
        .stderr(contains("clashes with its podSubnet"))
        .stderr(contains("hint: choose other subnets"));
}

#[test]
fn full_a_node_with_a_frozen_process_is_removed() {
    let workspace = TestWorkspace::new();
    let steps = r#"steps:
  - run: {command: echo $CLUSTER >made}
  - exec:
      node: control-plane
      command: |
        scope=$(grep -o 'cri-containerd.*scope' "/proc/$(pgrep -x kube-scheduler)/cgroup" | head -n 1)
        cd "$(dirname "$(find /sys/fs/cgroup -path "*$scope*" '(' -name freezer.state -o -name cgroup.freeze ')' | sort | head -n 1)")"
        if [[ -f freezer.state ]]; then echo FROZEN >freezer.state; else echo 1 >cgroup.freeze; fi"#;
    workspace.scenario("frozen", steps).unkind("run frozen.yaml").assert().success();
    assert_eq!(present(&fs::read_to_string(workspace.path("made")).unwrap()), [""; 0]);
}

#[test]
fn fish_and_zsh_load_the_completions() {
    let workspace = TestWorkspace::new();
    let write_script = |shell: &str| {
        let output = workspace.command(&format!("completions {shell}")).output().unwrap();
        fs::write(workspace.path(shell), output.stdout).unwrap();
        workspace.path(shell).display().to_string()
    };
    let complete = "source $argv[1]; complete --do-complete 'unkind run --kuber'";
    assert!(output_of("fish", &["--no-config", "-c", complete, &write_script("fish")]).starts_with("--kubernetes\t"));
    let list_registered = "autoload compinit; compinit -uD; source $0; echo -n $_comps[unkind]";
    assert_eq!(output_of("zsh", &["-fc", list_registered, &write_script("zsh")]), "_unkind");
}

#[test]
fn live_progress_keeps_to_no_color() {
    let workspace = TestWorkspace::new();
    workspace.scenario("any", "steps: [{run: {command: 'false'}}]");
    let mut terminal = Command::new("script");
    terminal.args([
        "--quiet",
        "--return",
        "--command",
        r#"stty cols 120 rows 40; "$UNKIND" run any.yaml"#,
        "/dev/null",
    ]);
    terminal.env("UNKIND", env!("CARGO_BIN_EXE_unkind")).current_dir(workspace.path("")).env_remove("CI");
    terminal.envs([("UNKIND_OFFLINE", "1"), ("NO_COLOR", "1"), ("TERM", "xterm")]).stdin(std::process::Stdio::null());
    let ended = terminal.output().unwrap();
    let shown = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.code() == Some(1) && shown.contains("\x1b[2K") && shown.contains("exited with 1"), "{shown}");
    let is_style = |code: &str| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m');
    assert!(!shown.split("\x1b[").skip(1).any(is_style), "{shown:?}");
}

#[test]
fn full_an_ordinary_user_in_the_docker_group_can_run_a_scenario() {
    let workspace = TestWorkspace::new();
    workspace.scenario(
        "any",
        "steps: [{run: {command: 'test $(id -u) != 0; kubectl get nodes'}}, {kill: {component: etcd}}]",
    );
    fs::copy(env!("CARGO_BIN_EXE_unkind"), workspace.path("unkind")).unwrap();
    const AS_NOBODY: &str = r#"
        [ "$(id -u)" = 0 ] || exec "$@"
        chown 65534 .
        exec setpriv --reuid 65534 --regid 65534 --groups docker "$@""#;
    let mut command = Command::new("sh");
    command
        .args(["-ec", AS_NOBODY, "sh", "./unkind", "run", "any.yaml", "--out", "out"])
        .current_dir(workspace.path(""));
    command
        .env("HOME", workspace.path(""))
        .env_remove("XDG_CACHE_HOME")
        .env_remove("UNKIND_CACHE")
        .env("UNKIND_OFFLINE", "1");
    assert_cmd::Command::from(command).assert().success();
    assert_eq!(workspace.runs()[0]["cloned"], true);
}
