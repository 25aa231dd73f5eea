//! The command, as far as it goes without a cluster.

#[path = "input/built_in.rs"]
mod built_in;
#[path = "input/compatibility.rs"]
mod compatibility;
#[path = "input/discovery.rs"]
mod discovery;
#[path = "input/results.rs"]
mod results;
mod support;
#[path = "input/validation.rs"]
mod validation;

use std::{fs, path::Path};

use predicates::{prelude::PredicateBooleanExt, str::contains};
use serde_json::Value;
use support::TestWorkspace;

const NO_ENGINE: (&str, &str) = ("DOCKER_HOST", "unix:///nonexistent/docker.sock");
const READY_STEPS: &str = "steps: [{ready: {within: 9s}}]";

fn printed(arguments: &str) -> String {
    String::from_utf8(TestWorkspace::new().unkind(arguments).assert().success().get_output().stdout.clone()).unwrap()
}

fn document(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name)).unwrap()
}

#[test]
fn unknown_names_are_bad_usage_with_a_hint() {
    for (arguments, hint) in [
        ("run oidc-flag", "did you mean `oidc-flags`?"),
        ("run zzz", "`unkind list` shows"),
        ("run none.yaml", "cannot read none.yaml"),
        ("run --tag cor", "did you mean `core`?"),
        ("run oidc-flags --kubernetes 1.2", "choose 1.34 or 1.33"),
        ("show zzz", "`unkind list` shows"),
        ("cluster up huge", "choose from single, three, ha, ipv6"),
    ] {
        TestWorkspace::new().unkind(arguments).envs([NO_ENGINE]).assert().code(2).stderr(contains(hint));
    }
}

#[test]
fn a_missing_engine_is_said_once_and_is_no_verdict() {
    let workspace = TestWorkspace::new();
    let ran = workspace
        .unkind("run oidc-flags --out out")
        .envs([NO_ENGINE])
        .assert()
        .code(3)
        .stderr(contains("install Docker and start it"));
    assert_eq!(String::from_utf8_lossy(&ran.get_output().stderr).matches("no container engine answers").count(), 1);
    assert_eq!(workspace.runs().iter().map(|run| &run["verdict"]).collect::<Vec<_>>(), ["error", "error"]);
    workspace.unkind("doctor").envs([NO_ENGINE]).assert().code(3).stdout(contains("FAIL  engine"));
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let ready = "\n  - ready: {within: 9s}";
    let pair = |step: &str| {
        format!(
            "reproduces: {{failsAt: {step}, symptom: x}}\nsteps:\n  - {{name: check, only: fixed, ready: {{within: 9s}}}}{ready}"
        )
    };
    let step = |text: &str| format!("steps:\n  - {text}{ready}");
    for (body, message) in [
        (step("raedy: {within: 9s}"), "5:5: unknown key `raedy`\nhint: did you mean `ready`?"),
        (step("ready: {withn: 9s}"), "5:13: unknown key `withn`\nhint: did you mean `within`?"),
        (step("ready: {within: 9}"), "5:13: the duration `9` needs a unit"),
        (step("ready: {}"), "5:5: missing field `within`"),
        (step("{ready: {within: 9s}, heal: {}}"), "5:5: only one action fits here"),
        (step("kill: {component: apiserver}"), "5:12: unknown value `apiserver`\nhint: did you mean `kube-apiserver`?"),
        (step("kill: {node: controlplane}"), "5:12: unknown node `controlplane`\nhint: did you mean `control-plane`?"),
        (step("run: {command: x, output: \"(\"}"), "5:23: bad regex `(`: unclosed group"),
        (step("eventually: {within: 1s, object: {kind: Pod, cel: 'a =='}}"), "5:50: bad CEL expression"),
        (step("apply: {file: none.yaml}"), "5:13: ./none.yaml does not exist"),
        (step("include: {file: none.yaml}"), "5:15: cannot read ./none.yaml"),
        (step("delete: {kind: Pod, name: '${POD}'}"), "5:25: unknown variable `POD`"),
        (step("verify: {monitor: api}"), "5:14: unknown running monitor `api`"),
        (
            step("group: {within: 5s, steps: [{ready: {within: 6s}}]}"),
            "5:42: 6 s cannot fit inside the enclosing budget of 5 s",
        ),
        (pair("chekc"), "4:14: unknown step `chekc`\nhint: did you mean `check`?"),
        (pair("check"), "4:14: the step `check` is the check of both runs, so it cannot have `only`"),
        ("steps:\n  - kill: {component: etcd}".into(), "4:1: bad asserts nothing"),
        (format!("cluster: tree\nsteps:{ready}"), "4:1: unknown cluster profile `tree`\nhint: did you mean `three`?"),
        (format!("steps:{ready}\nsteps: []"), "6:1: duplicate"),
    ] {
        for command in ["check bad.yaml", "run bad.yaml"] {
            TestWorkspace::new()
                .scenario("bad", &body)
                .unkind(command)
                .envs([NO_ENGINE])
                .assert()
                .code(2)
                .stderr(contains(format!("bad.yaml:{message}")));
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let workspace = TestWorkspace::new();
    let steps = |inner: &str| format!("apiVersion: unkind/v1\nkind: Steps\nsteps: [{inner}]");
    workspace
        .scenario("loop", "steps: [{include: {file: self.yaml}}]")
        .write("self.yaml", &steps("{include: {file: self.yaml}}"));
    workspace.unkind("check loop.yaml").assert().code(2).stderr(contains("self.yaml includes itself"));
    workspace.scenario("bomb", "steps: [{include: {file: 0.yaml}}]").write("6.yaml", &steps("{heal: {}}"));
    for level in 0..6 {
        workspace
            .write(&format!("{level}.yaml"), &steps(&format!("{{include: {{file: {}.yaml}}}},", level + 1).repeat(10)));
    }
    workspace.unkind("check bomb.yaml").assert().code(2).stderr(contains("up to 10000 steps"));
    workspace
        .write("huge.yaml", &"#\n".repeat(9 << 20))
        .unkind("check huge.yaml")
        .assert()
        .code(2)
        .stderr(contains("limit of 16 MiB"));
}

#[test]
fn a_folder_is_its_scenarios_and_a_broken_one_is_not_passed_over() {
    let workspace = TestWorkspace::new();
    workspace
        .scenario("good", "steps: [{ready: {within: 1 minute}}]")
        .write("manifest.yaml", "{apiVersion: v1, kind: Pod}");
    workspace.unkind("check .").assert().success().stdout("ok: good\n");
    workspace.write("deep/typo.yml", "apiVersion: unkind/v1\nkind: Scenaro\n");
    workspace
        .unkind("check .")
        .assert()
        .code(2)
        .stderr(contains("typo.yml:2:1: expected `kind: Scenario`, not `Scenaro`"));
}

#[test]
fn the_committed_schema_is_current() {
    for kind in ["scenario", "steps", "system"] {
        let (command, file) = (format!("schema {kind}"), format!("{kind}.schema.json"));
        assert!(printed(&command) == document(&file), "run `unkind {command} >docs/{file}`");
    }
}

#[test]
fn the_reference_has_a_valid_example_of_every_key() {
    let (reference, schema) = (
        document("reference.md") + &document("operations.md"),
        serde_json::from_str::<Value>(&printed("schema")).unwrap(),
    );
    for holder in ["Step", "Eventually", "Monitor"] {
        for choice in schema["$defs"][holder]["oneOf"].as_array().unwrap() {
            let key = choice["required"][0].as_str().unwrap();
            assert!(
                reference.contains(&format!("### `{key}`")) && reference.contains(&format!("{key}:")),
                "`{key}` is missing"
            );
        }
    }
    let workspace = TestWorkspace::new();
    for (number, rest) in reference.split("```yaml\n").skip(1).enumerate() {
        let steps = rest.split("```").next().unwrap();
        workspace.scenario(
            &format!("example-{number}"),
            &format!("cluster: ha\nspare: true\nsteps:\n{steps}- ready: {{within: 60s}}"),
        );
    }
    workspace.unkind("check .").assert().success();
}

#[test]
fn the_table_of_bugs_is_current() {
    assert!(document("bugs.md").contains(&printed("list --markdown")), "put `unkind list --markdown` in docs/bugs.md");
}

#[test]
fn the_manuals_whole_files_are_valid() {
    let workspace = TestWorkspace::new();
    workspace.write("chart/Chart.yaml", "").write("small.yaml", "");
    for page in ["bugs.md", "qualify.md"] {
        let text = document(page);
        let example = text.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
        workspace.write("example.yaml", example).unkind("check example.yaml").assert().success();
    }
}

#[test]
fn a_system_that_cannot_be_qualified_is_refused_up_front() {
    let workspace = TestWorkspace::new();
    workspace.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}");
    for (body, options, message) in [
        ("matrix: {clusters: [single]}", "", "system.yaml:4:1: etcd-quorum-loss cannot run on single"),
        ("matrix: {kubernetes: ['1.34']}", "", "upgrade cannot run on Kubernetes 1.34.3"),
        ("budgets: {node-los: 1m}", "", "system.yaml:4:11: unknown disruption `node-los`"),
        ("probe: [{raedy: {}}]", "", "system.yaml:4:10: unknown key `raedy`"),
        ("", " --only etcd-restrat", "did you mean `etcd-restart`?"),
        ("runbooks: {pod-kill: 'true'}", "", "system.yaml:4:12: pod-kill cannot have a runbook"),
        ("leader: {name: db-0}", "", "system.yaml:4:1: `leader` takes only `leaseHolder`"),
        ("", " --install none", "cannot read none"),
    ] {
        workspace
            .write("system.yaml", &format!("apiVersion: unkind/v1\nkind: System\ninstall: {{path: app.yaml}}\n{body}"));
        let mut qualify = workspace.unkind(&format!("qualify system.yaml{options}"));
        qualify.envs([NO_ENGINE]).assert().code(2).stderr(contains(message));
    }
}

#[test]
fn shards_are_merged_and_a_missing_one_is_noticed() {
    let workspace = TestWorkspace::new();
    for shard in 1..=3 {
        workspace.unkind(&format!("run --tag core --shard {shard}/3 --out {shard}")).envs([NO_ENGINE]).assert().code(3);
    }
    workspace.unkind("report 1 3 --out part").assert().code(3).stderr(contains("shard 2/3 is missing"));
    for name in ["part/summary.md", "part/junit.xml", "part/index.html"] {
        assert!(fs::read_to_string(workspace.path(name)).unwrap().contains("shard 2/3 is missing"), "{name}");
    }
    workspace.unkind("report 1 1").assert().code(2).stderr(contains("is there twice"));
    workspace.unkind("run oidc-flags --shard 2/3 --out other").envs([NO_ENGINE]).assert().code(3);
    workspace.unkind("report 1 other 3").assert().code(2).stderr(contains("hint:"));

    workspace.unkind("report 1 2 3 --out out").assert().stderr(contains("missing").not());
    let core: Vec<Value> = serde_json::from_str(&printed("list --json --tag core")).unwrap();
    assert_eq!(workspace.runs().len(), core.iter().map(|entry| entry["runs"].as_array().unwrap().len()).sum::<usize>());
}

#[test]
fn completions_offer_commands_and_options() {
    let workspace = TestWorkspace::new();
    workspace.write("completions", &printed("completions bash"));
    for (typed, offered) in [("unkind qua", "qualify"), ("unkind run --kuber", "--kubernetes")] {
        const COMPLETE: &str = r#". "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _unkind unkind "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[@]}""#;
        let script = workspace.path("completions").display().to_string();
        assert_eq!(support::engine::output_of("bash", &["-c", COMPLETE, &script, typed]), offered);
    }
}
