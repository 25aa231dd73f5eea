//! Which scenarios an argument selects.

use std::os::unix::fs::symlink;

use predicates::str::contains;

use crate::{READY_STEPS, results::run_command, support::TestWorkspace};

fn write_scenario(workspace: &TestWorkspace, path: &str, name: &str, fields: &str) {
    workspace.write(path, &format!("apiVersion: unkind/v1\nkind: Scenario\nname: {name}\n{fields}\n{READY_STEPS}"));
}

#[test]
fn symlinked_directories_and_json_files_are_loaded_once() {
    let workspace = TestWorkspace::new();
    write_scenario(&workspace, "suite/a.yaml", "a", "");
    write_scenario(&workspace, "common/linked.yaml", "linked", "");
    let json_scenario = r#"{"apiVersion": "unkind\/v1", "kind": "Scenario", "name": "json", "description": "\ud83d\ude00",
	"steps": [{"writeFile": {"node": "all", "path": "/a", "content": "", "mode": "0600"}}, {"ready":{"within":"1s"}}]}"#;
    workspace.write("suite/json.JSON", json_scenario).write("suite/data.json", &"[1]\n".repeat(5 << 20));
    for (target, link) in [("../common", "one"), ("../common", "two"), (".", "cycle"), ("absent", ".#lock.yaml")] {
        symlink(target, workspace.path(&format!("suite/{link}"))).unwrap();
    }
    run_command(&workspace, "check suite suite/a.yaml").success().stdout("ok: a\nok: json\nok: linked\n");

    symlink("../absent", workspace.path("suite/dangling")).unwrap();
    workspace.write("suite/truncated.json", &json_scenario[..60]);
    run_command(&workspace, "run suite")
        .code(2)
        .stderr(contains("cannot follow the symlink suite/dangling to ../absent"))
        .stderr(contains("suite/truncated.json:1:"));
}

#[test]
fn a_path_named_like_a_built_in_scenario_is_ambiguous_if_it_has_scenarios() {
    let workspace = TestWorkspace::new();
    for _ in 0..2 {
        run_command(&workspace, "run oidc-flags --out oidc-flags").code(3);
    }
    write_scenario(&workspace, "oidc-flags/own.yaml", "own", "");
    run_command(&workspace, "run oidc-flags").code(2).stderr(contains("write ./oidc-flags for the path"));
    run_command(&workspace, "run ./oidc-flags --out out").code(3);
    assert_eq!(workspace.runs()[0]["name"], "own");
}

#[test]
fn runs_that_would_share_a_result_directory_are_rejected() {
    for (fields, command, exit_code) in [
        ("", "check suite", 2),
        ("cluster: single", "run suite", 2),
        ("kubernetes: '1.34'", "check suite/one.yaml suite/two.yaml", 2),
        ("cluster: ha", "run suite --cluster ha", 2),
        ("kubernetes: '1.33'", "run suite --kubernetes 1.33 --shard 1/2", 2),
        ("kubernetes: '1.33'", "run suite --node-image own:v1", 2),
        ("kubernetes: '1.33'", "run suite --repeat 2 --out out", 3),
        ("cluster: ha", "check suite", 0),
    ] {
        let workspace = TestWorkspace::new();
        write_scenario(&workspace, "suite/one.yaml", "a", "");
        write_scenario(&workspace, "suite/two.yaml", "a", fields);
        let assertion = run_command(&workspace, command).code(exit_code);
        if exit_code == 2 {
            assertion.stderr(contains("duplicate run name `a`, in suite/one.yaml and suite/two.yaml"));
        }
    }
}
