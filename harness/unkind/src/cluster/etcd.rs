//! Queries and maintains etcd, from each member's own node.

use std::collections::BTreeSet;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Cluster, Component, Node,
    etcd_tool::{EtcdError, EtcdErrorKind},
    lenient::deserialize_valid_items,
};
use crate::{
    model::{Error, ErrorContext, Result},
    require,
    wait::{SHORT_TIMEOUT, retry_with_timeout},
};

const DEFAULT_DATA_DIRECTORY: &str = "/var/lib/etcd";
/// The names of etcd's `AlarmType`, by number.
pub(crate) const ALARMS: [&str; 3] = ["NONE", "NOSPACE", "CORRUPT"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Endpoint {
    status: MemberStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MemberStatus {
    header: ResponseHeader,
    /// The leader's member ID, or 0 without a leader.
    leader: u64,
    #[serde(rename = "dbSize")]
    db_size: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseHeader {
    member_id: u64,
    revision: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HealthResponse {
    health: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct MemberList {
    #[serde(default, deserialize_with = "deserialize_valid_items")]
    members: Vec<EtcdMember>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EtcdMember {
    #[serde(rename = "ID")]
    id: u64,
    /// `None` until the member has started.
    name: Option<String>,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
}

/// The member list of the HTTP gateway, which encodes IDs as strings, unlike `etcdctl`.
#[derive(Deserialize)]
struct GatewayMemberList {
    members: Vec<GatewayMember>,
}

#[derive(Deserialize)]
struct GatewayMember {
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

pub(crate) struct MemberCounts {
    /// Includes the learners.
    pub members: usize,
    pub learners: usize,
}

#[derive(Deserialize)]
struct RangeResponse {
    #[serde(default, deserialize_with = "deserialize_valid_items")]
    kvs: Vec<KeyValue>,
}

#[derive(Deserialize)]
struct KeyValue {
    /// In base64, as is `value`.
    #[serde(default)]
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
struct AlarmList {
    #[serde(default, deserialize_with = "deserialize_valid_items")]
    alarms: Vec<MemberAlarm>,
}

#[derive(Deserialize)]
struct MemberAlarm {
    /// An index into `ALARMS`.
    alarm: usize,
}

#[derive(Deserialize)]
struct SnapshotStatus {
    #[serde(default)]
    revision: u64,
}

impl Node {
    async fn read_endpoint_status(&self) -> Result<MemberStatus> {
        let endpoints: Vec<Endpoint> = self.query_etcd(&["endpoint", "status", "--command-timeout=2s"]).await?;
        Ok(endpoints.into_iter().next().unwrap_or_default().status)
    }

    /// Returns the size of etcd's database file in bytes.
    pub(crate) async fn read_etcd_database_size(&self) -> Result<i64> {
        let size = self.read_endpoint_status().await?.db_size;
        size.ok_or_else(|| Error::failed(format!("the status of etcd on {self} has no `dbSize`")))
    }

    /// etcd's own health check: it has a leader, no alarm, and serves a linearizable read.
    pub(crate) async fn require_healthy_etcd(&self) -> Result<()> {
        let urls = self.read_manifest(Component::Etcd).await?.0.get_flag("listen-metrics-urls").unwrap_or_default();
        let Some(url) = urls.split(',').find(|url| url.starts_with("http://")) else {
            return Ok(self.query_etcd::<IgnoredAny>(&["endpoint", "health"]).await.map(drop)?);
        };
        let output = self.script(include_str!("scripts/read-etcd-health.bash"), &[url]).await?;
        let HealthResponse { health, reason } = serde_json::from_str(&output).unwrap_or_default();
        require!(health == "true", "etcd on {self} is not healthy: {}", reason.as_deref().unwrap_or(output.trim()));
        Ok(())
    }

    /// Counts the members in this member's own view. `etcdctl member list` is linearizable, and so needs a quorum.
    pub(crate) async fn count_etcd_members(&self) -> Result<MemberCounts> {
        let response = self.script(include_str!("scripts/list-etcd-members.bash"), &[]).await;
        let response = response.map_err(|error| error.add_context("listing etcd's members").into_unknown())?;
        let list: GatewayMemberList =
            serde_json::from_str(&response).map_err(|_| Error::unknown(format!("etcd on {self}: {response}")))?;
        let learners = list.members.iter().filter(|member| member.is_learner).count();
        Ok(MemberCounts { members: list.members.len(), learners })
    }

    pub(crate) async fn read_etcd_value(&self, key: &str) -> Result<Vec<u8>> {
        let entry = self.read_etcd_entries(&["get", key]).await?.pop();
        entry.map(|(_, value)| value).ok_or_else(|| Error::failed(format!("etcd on {self} has no key {key}")))
    }

    /// Returns the keys and values that `etcdctl` prints for `arguments`, which start with `get`.
    pub(crate) async fn read_etcd_entries(&self, arguments: &[&str]) -> Result<Vec<(String, Vec<u8>)>> {
        let response: RangeResponse =
            self.query_etcd(arguments).await.map_err(|error| Error::from(error).into_unknown())?;
        let decode = |text: &str| BASE64_STANDARD.decode(text).unwrap_or_default();
        Ok(response
            .kvs
            .iter()
            .map(|entry| (String::from_utf8_lossy_owned(decode(&entry.key)), decode(&entry.value)))
            .collect())
    }

    pub(crate) async fn list_etcd_alarms(&self) -> Result<Vec<String>> {
        let list: AlarmList = self.query_etcd(&["alarm", "list"]).await?;
        let names: BTreeSet<&str> = list.alarms.iter().filter_map(|entry| ALARMS.get(entry.alarm).copied()).collect();
        Ok(names.into_iter().map(String::from).collect())
    }

    pub(crate) async fn disarm_etcd_alarms(&self) -> Result<()> {
        self.run_etcd_tool(&["etcdctl", "alarm", "disarm"]).await?;
        Ok(())
    }

    /// Compacts up to the current revision, unless that is compacted already.
    pub(crate) async fn compact_etcd(&self) -> Result<()> {
        let revision = self.read_endpoint_status().await?.header.revision.to_string();
        match self.run_etcd_tool(&["etcdctl", "compaction", "--physical", &revision]).await {
            Err(error) if error.kind != EtcdErrorKind::RevisionCompacted => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) async fn defragment_etcd(&self) -> Result<()> {
        self.run_etcd_tool(&["etcdctl", "defrag", "--command-timeout=60s"]).await?;
        Ok(())
    }

    fn get_etcd_peer_url(&self) -> String {
        format!("https://{}", self.authority(2380))
    }

    async fn require_stopped_etcd(&self) -> Result<()> {
        self.require_stopped(Component::Etcd).await.map_err(|error| error.with_hint("`stop` it first"))
    }

    /// Reads the revision of a snapshot or of a stopped member's database.
    async fn read_database_revision(&self, path: &str) -> Result<u64> {
        let output = self.run_etcd_tool(&["etcdutl", "snapshot", "status", path, "--write-out=json"]).await?;
        let status: SnapshotStatus =
            serde_json::from_str(&output).or_failed(format_args!("reading the status of {path}"))?;
        Ok(status.revision)
    }

    /// Returns the node's path of etcd's `--data-dir`. A node without the manifest has kubeadm's default.
    pub(crate) async fn read_etcd_data_directory(&self) -> String {
        let manifest = self.read_manifest(Component::Etcd).await.ok().map(|(manifest, _)| manifest);
        let directory = manifest.and_then(|manifest| Some(manifest.resolve_host_path(&manifest.get_flag("data-dir")?)));
        directory.unwrap_or(DEFAULT_DATA_DIRECTORY.into())
    }

    /// Returns the revision that this stopped member had reached, or 0 if its data is lost.
    pub(crate) async fn read_etcd_data_revision(&self) -> Result<u64> {
        self.require_stopped_etcd().await?;
        let data_directory = self.read_etcd_data_directory().await;
        match self.read_database_revision(&format!("{data_directory}/member/snap/db")).await {
            Err(error) if error.is_failure() => Ok(0),
            result => result,
        }
    }

    pub(crate) async fn delete_etcd_data(&self) -> Result<()> {
        self.run_program(&["rm", "-rf", &format!("{}/member", self.read_etcd_data_directory().await)]).await.map(drop)
    }

    /// Replaces this stopped member's data with `snapshot`, as one of a cluster of `members`.
    pub(crate) async fn restore_etcd(
        &self,
        snapshot: &str,
        members: &[&Node],
        revision_bump: Option<u64>,
    ) -> Result<()> {
        self.require_stopped_etcd().await?;
        let members: Vec<String> =
            members.iter().map(|node| format!("{}={}", node.object_name(), node.get_etcd_peer_url())).collect();
        let (initial_cluster, name, peer_url) = (members.join(","), self.object_name(), self.get_etcd_peer_url());
        let data_directory = self.read_etcd_data_directory().await;
        let output_directory = format!("{data_directory}-restored");
        self.run_program(&["rm", "-rf", &output_directory]).await?;
        let mut command =
            vec!["etcdutl", "snapshot", "restore", snapshot, "--data-dir", &output_directory, "--name", &name];
        command.extend(["--initial-cluster", &initial_cluster, "--initial-advertise-peer-urls", &peer_url]);
        let bump_flag = revision_bump.map(|bump| format!("--bump-revision={bump}"));
        command.extend(bump_flag.iter().flat_map(|flag| [flag, "--mark-compacted"]));
        self.run_etcd_tool(&command).await?;
        self.script(include_str!("scripts/replace-etcd-data.bash"), &[&data_directory, &output_directory])
            .await
            .map(drop)
    }
}

impl Cluster {
    /// Saves a snapshot of the member on `source` to `path` on every control plane.
    pub(crate) async fn save_etcd_snapshot(&self, source: &Node, path: &str) -> Result<()> {
        source.run_etcd_tool(&["etcdctl", "snapshot", "save", path]).await?;
        for peer in self.control_planes().filter(|peer| peer.name() != source.name()) {
            source.copy(path, peer, path).await?;
        }
        Ok(())
    }

    /// Returns the node whose etcd member reports itself as the leader.
    pub async fn find_etcd_leader(&self) -> Result<&Node> {
        let queries = self.control_planes().map(|node| {
            Box::pin(async move {
                let status: MemberStatus = node.read_endpoint_status().await?;
                require!(status.leader == status.header.member_id, "etcd on {node} is not the leader");
                Ok::<_, Error>(node)
            })
        });
        Ok(futures::future::select_ok(queries).await.map_err(|error| error.add_context("etcd has no leader"))?.0)
    }

    /// Removes the member of `node`, through another member.
    pub(crate) async fn remove_etcd_member(&self, node: &Node) -> Result<()> {
        let peer_url = &node.get_etcd_peer_url();
        let remove_member = |peer| async move {
            let list: MemberList = Node::query_etcd(peer, &["member", "list"]).await?;
            let member = list.members.iter().find(|member| member.peer_urls.first() == Some(peer_url));
            let id = member.ok_or_else(|| Error::failed(format!("{node} is not a member of etcd")))?.id;
            peer.query_etcd::<IgnoredAny>(&["member", "remove", &format!("{id:x}")]).await
        };
        retry_membership_change(|| self.run_on_other_control_plane(node, remove_member)).await.map(drop)
    }

    /// Adds the stopped member of `node`, through another member. Returns the value for its `--initial-cluster`.
    pub(crate) async fn add_etcd_member(&self, node: &Node) -> Result<String> {
        node.require_stopped_etcd().await?;
        let (name, peer_url) = (&node.object_name(), &node.get_etcd_peer_url());
        let add_member = |peer| async move {
            Node::query_etcd::<MemberList>(peer, &["member", "add", name, "--peer-urls", peer_url]).await
        };
        let list = retry_membership_change(|| self.run_on_other_control_plane(node, add_member)).await?;
        let format_member = |member: &EtcdMember| {
            format!("{}={}", member.name.as_ref().unwrap_or(name), member.peer_urls.first().map_or("", String::as_str))
        };
        Ok(list.members.iter().map(format_member).collect::<Vec<_>>().join(","))
    }
}

/// Retries `change` only while it fails with [`EtcdErrorKind::MembersNotReady`].
async fn retry_membership_change<T, F: Future<Output = Result<T, EtcdError>>>(change: impl Fn() -> F) -> Result<T> {
    retry_with_timeout(SHORT_TIMEOUT, async || match change().await {
        Err(error) if error.kind == EtcdErrorKind::MembersNotReady => Err(Error::from(error)),
        result => Ok(result.map_err(Error::from)),
    })
    .await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omitted_fields_have_their_zero_values() {
        let output = r#"[{"Endpoint": "a", "Status": {"header": {"member_id": 18446744073709551615, "revision": 7}}}]"#;
        let status = serde_json::from_str::<Vec<Endpoint>>(output).unwrap().remove(0).status;
        assert_eq!((status.header.member_id, status.header.revision, status.leader), (u64::MAX, 7, 0));

        let output = r#"{"members": [{"ID": 10, "peerURLs": ["https://a:2380"]}]}"#;
        let member = serde_json::from_str::<MemberList>(output).unwrap().members.remove(0);
        assert_eq!((member.id, member.name, member.peer_urls.len()), (10, None, 1));

        assert!(serde_json::from_str::<AlarmList>(r#"{"header": {}}"#).unwrap().alarms.is_empty());
        assert_eq!(serde_json::from_str::<RangeResponse>(r#"{"kvs": [{"key": "YQ=="}]}"#).unwrap().kvs[0].value, "");
    }
}
