//! The bash commands that operations pass to `Exec` and `Run` steps.

use crate::{image::Version, model::shell_quote};

/// Returns a command that runs one program with its arguments.
pub(super) fn quote_arguments(arguments: &[&str]) -> String {
    arguments.iter().map(|argument| shell_quote(argument)).collect::<Vec<_>>().join(" ")
}

/// Returns `script` with its positional parameters set, since a step takes only a command.
fn bind_arguments(script: &str, arguments: &[&str]) -> String {
    format!("set -- {}\n{script}", quote_arguments(arguments))
}

pub(super) fn append_file(source: &str, destination: &str) -> String {
    bind_arguments(include_str!("scripts/append-file.bash"), &[source, destination])
}

/// `key_pair` is the path of the client's certificate and key, without the file extension.
pub(super) fn request_etcd_version(ca_file: &str, key_pair: &str) -> String {
    bind_arguments(include_str!("scripts/request-etcd-version.bash"), &[ca_file, key_pair])
}

/// Prints the last `view:` line that an `ApiClient` has logged.
pub(super) fn read_last_view(namespace: &str, deployment: &str) -> String {
    bind_arguments(include_str!("scripts/read-last-view.bash"), &[namespace, deployment])
}

/// Records a digest of each file that `kubeadm certs renew all` rewrites.
pub(super) fn record_certificate_digests(digest_file: &str) -> String {
    bind_arguments(include_str!("scripts/certificate-digests.bash"), &["record", digest_file])
}

pub(super) fn require_renewed_certificates(digest_file: &str) -> String {
    bind_arguments(include_str!("scripts/certificate-digests.bash"), &["require-changed", digest_file])
}

/// Prints the output of `--version` from a pod on each node.
pub(super) fn request_logs_and_exec() -> String {
    include_str!("scripts/request-logs-and-exec.bash").into()
}

pub(super) fn require_component_version(version: &Version) -> String {
    bind_arguments(include_str!("scripts/require-component-version.bash"), &[&version.to_string()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::Script;

    #[test]
    fn strict_mode_accepts_every_command() {
        for command in [
            quote_arguments(&["openssl", "it's"]),
            append_file("a", "b"),
            request_etcd_version("a", "b"),
            read_last_view("a", "b"),
            record_certificate_digests("a"),
            request_logs_and_exec(),
            require_component_version(&Version::previous()),
        ] {
            assert_eq!(Script::parse(&command, 0).err().map(|error| error.to_string()), None, "{command}");
        }
    }
}
