//! Runs `etcdctl` and `etcdutl` from etcd's image on a node, and classifies their errors.

use serde::de::DeserializeOwned;

use super::Node;
use crate::model::{Error, ErrorContext, Result, get_last_lines};

pub(crate) const FIND_ETCD_TOOL: &str = include_str!("scripts/find-etcd-tool.bash");

/// The errors of etcd that callers handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EtcdErrorKind {
    RevisionCompacted,
    /// etcd rejects a membership change until the other members have been connected for five seconds.
    MembersNotReady,
    Other,
}

impl EtcdErrorKind {
    fn classify_stderr(stderr: &str) -> Self {
        if stderr.contains("has been compacted") {
            Self::RevisionCompacted
        } else if stderr.contains("unhealthy cluster") || stderr.contains("not enough started members") {
            Self::MembersNotReady
        } else {
            Self::Other
        }
    }
}

pub(super) struct EtcdError {
    pub kind: EtcdErrorKind,
    error: Error,
}

impl From<Error> for EtcdError {
    fn from(error: Error) -> Self {
        Self { kind: EtcdErrorKind::Other, error }
    }
}

impl From<EtcdError> for Error {
    fn from(error: EtcdError) -> Self {
        error.error
    }
}

impl Node {
    /// Runs `command`, which starts with `etcdctl` or `etcdutl`, on the node's file system. etcd need not be running.
    pub(super) async fn run_etcd_tool(&self, command: &[&str]) -> Result<String, EtcdError> {
        let add_context = |error: Error| error.add_context(command[..command.len().min(2)].join(" "));
        let script = [FIND_ETCD_TOOL, include_str!("scripts/run-etcd-tool.bash")].concat();
        let output = self.run_long_script(&script, command).await.map_err(add_context)?;
        let Some((_, stderr)) = output.rsplit_once('\0') else { return Ok(output) };
        let error = add_context(self.add_error_context(Error::failed(get_last_lines(stderr, 1))));
        Err(EtcdError { kind: EtcdErrorKind::classify_stderr(stderr), error })
    }

    /// Runs `etcdctl` with `arguments`, and parses its JSON output, which omits zero values.
    pub(super) async fn query_etcd<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T, EtcdError> {
        let output = self.run_etcd_tool(&[&["etcdctl"], arguments, &["--write-out=json"]].concat()).await?;
        Ok(serde_json::from_str(&output).or_failed("parsing etcdctl's output")?)
    }
}

#[cfg(test)]
mod tests {
    use super::EtcdErrorKind::{self, MembersNotReady, Other, RevisionCompacted};

    #[test]
    fn stderr_is_classified() {
        for (stderr, expected) in [
            ("Error: etcdserver: mvcc: required revision has been compacted", RevisionCompacted),
            ("Error: etcdserver: unhealthy cluster", MembersNotReady),
            ("Error: etcdserver: re-configuration failed due to not enough started members", MembersNotReady),
            ("Error: context deadline exceeded", Other),
        ] {
            assert_eq!(EtcdErrorKind::classify_stderr(stderr), expected, "{stderr}");
        }
    }
}
