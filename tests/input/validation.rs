//! Input that is well formed, but asserts less than its author wrote.

use predicates::str::contains;

use crate::{READY_STEPS, results::run_command, support::TestWorkspace};

/// Writes `case.yaml`, with `step` on line 5 from column 5.
fn write_step<'a>(workspace: &'a TestWorkspace, step: &str) -> &'a TestWorkspace {
    workspace.scenario("case", &format!("steps:\n  - {step}\n  - ready: {{within: 9s}}"))
}

#[test]
fn vacuous_steps_are_rejected_with_their_location_and_a_hint() {
    let workspace = TestWorkspace::new();
    for (step, expected) in [
        ("run:\n      command: ! kubectl get pods", "6:16: YAML parses `!` as a tag"),
        ("run:\n      command: ls\n      output: #1", "7:15: YAML parses `#1` as a comment"),
        ("run:\n      command: ls\n      output: # 1", "7:7: `output` has no value"),
        ("{fails: , run: {command: ls}}", "5:6: `fails` has no value"),
        ("eventually: {within: 1s, object: {kind: Pod, matches: null}}", "5:50: `matches` has no value"),
        ("{fails: '', run: {command: ls}}", "5:6: the regex `` matches any text"),
        ("{fails: a|, run: {command: ls}}", "5:6: the regex `a|` matches any text"),
        ("run: {command: ls, output: 'x?'}", "5:24: the regex `x?` matches any text"),
        ("run: {command: ls, output: ^.*$}", "5:24: the regex `^.*$` matches any text"),
        ("eventually: {within: 1s, logs: {pod: a, pattern: ^}}", "5:45: the regex `^` matches any text"),
        ("eventually: {within: 1s, not: {because: .+, request: {}}}", "5:36: the regex `.+` matches any text"),
        ("run: {command: ls, into: PWD}", "5:24: the variable name `PWD` is reserved: bash sets it"),
        ("run: {command: ls, into: CLUSTER}", "5:24: the variable name `CLUSTER` is reserved: unkind sets it"),
        ("run: {command: ls, into: NODE_CONTROL_PLANE}", "5:24: the variable name `NODE_CONTROL_PLANE` is reserved"),
        ("writeFile: {node: all, path: /a, content: a, mode: 400}", "5:56: `mode` must be octal"),
    ] {
        run_command(write_step(&workspace, step), "check case.yaml")
            .code(2)
            .stderr(contains(format!("case.yaml:{expected}")))
            .stderr(contains("\nhint: "));
    }
}

#[test]
fn invalid_fault_fields_are_rejected_with_their_cause() {
    let workspace = TestWorkspace::new();
    for (step, expected) in [
        ("kill: {pods: {namespace: shop}}", "expected `selector`, `name` or `leaseHolder`"),
        ("kill: {pods: {selector: 'app: web'}}", "is not a label selector"),
        ("kill: {pods: {name: web-*}}", "takes no wildcard"),
        ("kill: {pods: {name: a}, node: all}", "cannot be combined with `node`"),
        ("pause: {pods: {selector: a, count: 0}}", "`count` must be at least 1"),
        ("pause: {pods: {leaseHolder: a, namespace: '*'}}", "requires the Lease's namespace"),
        ("starve: {cpu: 1}", "exactly one of `node`, `pods`"),
        ("partition: {pods: {name: a}}", "exactly one of `from`, `fromPods`, `service`"),
        ("partition: {pods: {name: a}, from: worker}", "must be `apiserver` or `dns`"),
        ("partition: {pods: {name: a}, from: dns, oneWay: true}", "`oneWay` requires `fromPods`"),
        ("partition: {pods: {name: a, container: b}, from: dns}", "affects the whole pod"),
        ("degradeNetwork: {node: all}", "expected at least one of"),
        ("degradeNetwork: {node: all, jitter: 1s}", "`jitter` requires a `delay`"),
        ("degradeNetwork: {node: all, loss: '0.1'}", "such as `5%`"),
        ("degradeNetwork: {node: all, loss: '10'}", "such as `5%`"),
        ("degradeNetwork: {node: all, bandwidth: 1mbps}", "is ambiguous"),
        ("degradeNetwork: {node: all, mtu: 9000}", "from 68 to 1499"),
        ("throttleDisk: {component: kubelet, iops: 9}", "must be `etcd`"),
        ("throttleDisk: {component: etcd}", "expected `iops`, `bandwidth` or both"),
        ("etcdctl: {arguments: []}", "`arguments` is empty"),
    ] {
        run_command(write_step(&workspace, step), "check case.yaml")
            .code(2)
            .stderr(contains("case.yaml:5:"))
            .stderr(contains(expected));
    }
}

#[test]
fn similar_valid_steps_are_accepted() {
    let workspace = TestWorkspace::new();
    for step in [
        "run: {command: '! kubectl get pods', output: '^$', into: POD_UID} # a comment",
        "run: {command: ls, output: '^[^:]*$'}",
        "run: {command: ls, output: '^.{0,200}$'}",
        "{fails: ., run: {command: ls, output: !!str 42}}",
        "eventually: {within: 1s, logs: {pod: a, pattern: .}}",
        "eventually: {within: 1s, object: {kind: Pod, matches: {metadata: {labels: {a: }}}}}",
        "writeFile: {node: all, path: /a, content: a, mode: 0400}",
    ] {
        run_command(write_step(&workspace, step), "check case.yaml").success();
    }
}

#[test]
fn a_symptom_must_not_match_every_message() {
    let workspace = TestWorkspace::new();
    let cases = [("refused|", 2), (".", 2), (r"\S+", 2), ("refused|.{3}", 2), ("$", 2), ("a|b", 0), (r"\d+", 0)];
    for (symptom, exit_code) in cases {
        workspace.scenario("case", &format!("reproduces: {{failsAt: ready, symptom: '{symptom}'}}\n{READY_STEPS}"));
        run_command(&workspace, "check case.yaml").code(exit_code);
    }
}

#[test]
fn steps_and_system_files_are_linted_too() {
    let workspace = TestWorkspace::new();
    let steps = "\r\n  - run:\r\n      command: ! ls\r\n";
    workspace.write("steps.yaml", &format!("\u{feff}apiVersion: unkind/v1\r\nkind: Steps\r\nsteps:{steps}"));
    write_step(&workspace, "include: {file: steps.yaml}");
    run_command(&workspace, "check case.yaml").code(2).stderr(contains("steps.yaml:5:16: YAML parses `!`"));
    workspace.write("system.yaml", &format!("apiVersion: unkind/v1\nkind: System\nprobe:{steps}"));
    run_command(&workspace, "check system.yaml").code(2).stderr(contains("system.yaml:5:16: YAML parses `!`"));
}
