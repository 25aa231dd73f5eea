//! Variable names that a scenario cannot set, because variables are the environment of its commands.

use crate::scenario::context::RUN_VARIABLES;

/// Names that bash assigns, so that a command would not see the scenario's value.
const ASSIGNED_BY_BASH: &str = "BASH BASHOPTS BASHPID COMP_WORDBREAKS COPROC DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID \
    FUNCNAME GROUPS HISTCMD IFS LINENO MAPFILE OLDPWD OPTARG OPTERR OPTIND PIPESTATUS PPID PS1 PS2 PS4 PWD RANDOM REPLY \
    SECONDS SHELLOPTS SHLVL SRANDOM UID";
/// Names that change the behavior of a non-interactive bash, the dynamic loader or libc.
const READ_BY_RUNTIME: &str = "CDPATH CHILD_MAX ENV EXECIGNORE FUNCNEST GCONV_PATH GLIBC_TUNABLES GLOBIGNORE GLOBSORT HOME \
    LANG LOCPATH NLSPATH PATH POSIXLY_CORRECT POSIX_PEDANTIC PS3 SHELL SSH2_CLIENT SSH_CLIENT TEXTDOMAIN TEXTDOMAINDIR \
    TIMEFORMAT TMOUT TMPDIR TZ";
const RUNTIME_PREFIXES: [&str; 5] = ["BASH_", "DYLD_", "LC_", "LD_", "MALLOC_"];

/// Returns why `name` is reserved, or `None` if a scenario may set it.
pub(super) fn find_reservation(name: &str) -> Option<&'static str> {
    let is_listed = |names: &str| names.split(' ').any(|listed| listed == name);
    if is_listed(ASSIGNED_BY_BASH) {
        Some("bash sets it")
    } else if is_listed(READ_BY_RUNTIME) || RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        Some("it configures bash or the loader")
    } else if RUN_VARIABLES.contains(&name) || is_listed("KUBECONFIG KUBECACHEDIR") || name.starts_with("UNKIND_") {
        Some("unkind sets it")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn run_bash(script: &str, environment: Option<(&str, &str)>) -> String {
        let bash = which::which("bash").unwrap();
        let output = Command::new(bash).env_clear().envs(environment).args(["-ec", script]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[test]
    fn every_unreserved_bash_variable_keeps_its_value() {
        const PRELUDE: &str = "cd /; true | true; read <<<line; [[ a =~ a ]]; getopts a: _ -a b";
        let names = run_bash(&format!("{PRELUDE}; compgen -v"), None);
        assert!(names.lines().any(|name| name == "PIPESTATUS"), "{names}");
        for name in names.lines().filter(|name| *name != "_" && find_reservation(name).is_none()) {
            assert_eq!(
                run_bash(&format!("{PRELUDE}; printf %s \"${name}\""), Some((name, "value"))),
                "value",
                "{name}"
            );
        }
    }

    #[test]
    fn similar_names_are_not_reserved() {
        for name in ["POD_UID", "pwd", "HOSTNAME", "BASHFUL", "LDAP", "CLUSTER_IP", "NODE_NAME", "USER", "LINES"] {
            assert_eq!(find_reservation(name), None, "{name}");
        }
    }
}
