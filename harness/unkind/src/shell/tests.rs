//! Runs scripts in the host's bash.

use super::*;
use crate::{host::process, model::ErrorKind};

async fn run_script(source: &str, expected_exit_code: i32) -> Result<Output> {
    let script = Script::parse(source, expected_exit_code)?;
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("plain-file"), "! yes | grep -q y").unwrap();
    let mut bash = tokio::process::Command::new("bash");
    bash.args(BASH_ARGUMENTS).envs(script.build_environment("")).current_dir(&directory);
    let mut output = process::run(&mut bash, |_| ()).await?;
    script.validate_output(&mut output).map(|()| output)
}

async fn assert_exit_codes(expected_exit_code: i32, sources: &[&str]) {
    for source in sources {
        let result = run_script(source, expected_exit_code).await;
        assert!(result.as_ref().is_ok_and(|output| output.code == expected_exit_code), "{source}: {result:?}");
    }
}

async fn assert_errors(expected_message: &str, sources: &[&str]) {
    // A terminated script waits for init to reap its orphans, so the cases run concurrently.
    let assertions = sources.iter().map(async |source| {
        let error = run_script(source, 0).await.expect_err(source);
        assert!(error.kind() != ErrorKind::Failed && error.to_string().contains(expected_message), "{source}: {error}");
    });
    futures::future::join_all(assertions).await;
}

#[tokio::test]
async fn sigpipe_of_a_producer_is_success() {
    let sources = [
        "yes | head -1",
        "x=$(yes | head -1); y=`yes | head -1`; test $x$y = yy",
        "true && yes 2>&1 | cat |& head -1 # comment",
        "if yes | grep -q y; then exit 0; fi; exit 1",
        "while :; do echo y; done | head -1",
        "printf '%s\\n' {1..99999} | head -1",
        "f() { yes | cat; }; f |\n head -1",
        "cat <<E\n$(yes | head -1 || echo >failed)\nE\ntest ! -e failed",
        "case a in a|b) yes | head -1 ;; esac",
        "curl() { trap '' PIPE; while echo y; do :; done; return 23; }; curl | head -1",
    ];
    assert_exit_codes(0, &sources).await;
    let sources = ["! yes | grep -q y", "if yes | grep -q y; then exit 1; fi", "yes | grep -q y && exit 1; true"];
    assert_exit_codes(1, &sources).await;
}

#[tokio::test]
async fn other_failures_of_a_producer_follow_pipefail() {
    let sources = ["false | cat", "false | head -1", "x=$(false | cat); true", "{ false; true; } | cat", "yes | false"];
    assert_exit_codes(1, &sources).await;
    assert_exit_codes(23, &["curl() { return 23; }; curl | cat"]).await;
    assert_exit_codes(0, &["false | cat || true", "if ! false | cat; then exit 0; fi; exit 1"]).await;
}

#[tokio::test]
async fn negation_on_any_line_is_an_assertion() {
    let sources =
        ["! true\ntrue", "false || ! true # comment\ntrue", "for i in 1 2; do ! test $i = 1; done", "!(true); :"];
    assert_exit_codes(1, &sources).await;
    let sources = ["! false\ntrue", "! true && false; true", "false && ! true; true", "f() { ! true; }; f || true"];
    assert_exit_codes(0, &sources).await;
}

#[tokio::test]
async fn missing_command_is_an_error_in_every_context() {
    let commands = ["no-such-command", "./no-such-file", "./plain-file", "env no-such-command"];
    let contexts = [
        "@",
        "! @ 2>/dev/null",
        "trap : EXIT; ! @",
        "if @; then :; fi",
        "@ | cat || true",
        "! true | @ | false",
        "test -z \"$(@ 2>&1)\"",
        "if ( ! @ ); then :; fi",
        "cat <(@)",
        "echo $(@)",
        "echo `@`",
    ];
    let sources = commands.map(|command| contexts.map(|context| context.replace('@', command))).concat();
    assert_errors("not found or is not executable", &sources.iter().map(String::as_str).collect::<Vec<_>>()).await;
    assert_exit_codes(127, &["no-such-command"]).await;
    assert_exit_codes(126, &["./plain-file"]).await;
    assert_exit_codes(0, &["! command -v no-such-command", "! sh -c 'command -v no-such-command'"]).await;
}

#[tokio::test]
async fn sigpipe_in_text_parsed_at_run_time_is_an_error() {
    assert_errors("received SIGPIPE", &["eval '! yes | grep -q y'", ". ./plain-file"]).await;
}

#[tokio::test]
async fn syntax_errors_are_invalid() {
    assert_errors("not valid bash", &["if true; then", "echo 'a", "cat <<E\n  E", "[[ a b ]]"]).await;
    assert_errors("unsupported bash syntax", &[&format!("{}:{}", "( ".repeat(200), " )".repeat(200))]).await;
}

#[tokio::test]
async fn rewritten_scripts_print_what_plain_bash_prints() {
    let sources = [
        "cat <<E | cat\na | b $(echo c | cat) it's\nE\ncat <<-'E' |\n\t$(a | b)\n\tE\ncat",
        "x=$(cat <<E | tr a b\na\nE\n); echo \"$x\"",
        "x=$(cat <<E |\na\nE\ntr a b | cat\necho c); echo \"$x\"",
        "x=$(true; ! grep b <<E\na\nE\necho c); echo \"$x\"",
        "echo 'a | b' \"c | $(echo \"d|\" | cat)\" \\| $'\\'|' ${x:-a|b} $((1|2)) ${#x} a#b é| cat",
        "[[ a =~ ^(a|b)$ && ! -e x ]] | cat; [[ ab =~ a(b) ]]; echo ${BASH_REMATCH[1]}; ((1 | 2)); ((echo a) | cat)",
        "a=(1 # it's\n $(echo 2 | cat)); for ((i = 0; i < 2; i++)) do echo ${a[i]}; done | cat",
        "for x in do done; do echo $x; done 2>&1 | cat; function f { echo f; }; g() ( echo g ); f | cat; g",
        "echo $(case a in (b) ;; a | c) echo a | cat ;& *) echo b; esac)",
        "false || echo $? | cat; true | false || echo ${PIPESTATUS[@]} | cat; : last; echo $_ $LINENO",
        "shopt -s extglob\necho @(x|y) | cat; diff <(echo a | cat) - <<<a; echo a >|/dev/null; >&2 echo b | cat",
        "sleep 9 & jobs -p | xargs kill; wait; set -u; trap 'echo exit $?' EXIT; eval 'echo a' \\\n b; echo $0 $#",
        "coproc C { read -r x; echo $x | cat; read -r x; }; echo a >&${C[1]}; read -r y <&${C[0]}; echo $y",
        "f() { echo $(echo a) | cat; }; export -f f; bash -c f; false || echo $(echo $?)",
        "f() { false; return; }; f || echo $?; (exit 3) || echo $?; x=$(exit 4) || echo $?; echo \"$(</dev/null)\"",
    ];
    for source in sources {
        let expected = Command::new("bash").args(["-eo", "pipefail", "-c", source]).output().unwrap();
        let actual = run_script(source, 0).await.expect(source);
        assert_eq!((actual.code, actual.stdout.as_str()), (0, str::from_utf8(&expected.stdout).unwrap()), "{source}");
        assert_eq!(actual.stderr.as_bytes(), expected.stderr, "{source}");
    }
}
