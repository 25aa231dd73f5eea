//! The logs, manifests and objects of a run, collected before its cluster is removed. Only the objects need the API.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use futures::future::join_all;
use regex::Regex;
use tokio::time::timeout;

use crate::{
    cluster::{Node, Selection},
    history::EventKind,
    host::yaml,
    model::{Error, ScenarioDuration},
    redaction::{redact_object, redact_text, truncate_redacted},
    scenario::Context,
};

const NODE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FILE_BYTES: usize = 512 << 10;
const MAX_EXCERPT_LINES: usize = 6;
const MAX_EXCERPT_COUNT: usize = 3;
static ERROR_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[EF]\d{4} |(?i:error|fatal|panic|fail)").unwrap());
/// Secrets and ConfigMaps are left out on purpose.
const KINDS: [(&str, &str); 9] = [
    ("v1", "Event"),
    ("v1", "Node"),
    ("v1", "Pod"),
    ("v1", "Service"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
    ("policy/v1", "PodDisruptionBudget"),
];

/// Pairs of a sanitized relative path and a text. A node's logs come oldest first.
pub(super) type Files = Vec<(String, String)>;

async fn read_node_files(node: &Node) -> Files {
    let sanitize_path =
        |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-/".contains(c), "-").replace("..", "-");
    match timeout(
        NODE_TIMEOUT,
        node.script(include_str!("scripts/read-node-files.bash"), &[&MAX_FILE_BYTES.to_string()]),
    )
    .await
    {
        Ok(Ok(output)) => {
            let parts: Vec<&str> = output.split('\0').collect();
            parts
                .as_chunks()
                .0
                .iter()
                .map(|&[name, text]| (format!("{node}/{}", sanitize_path(name)), text.into()))
                .collect()
        }
        Ok(Err(error)) => vec![(format!("{node}/unavailable.txt"), error.to_string())],
        Err(_) => {
            vec![(format!("{node}/unavailable.txt"), format!("no response within {}", ScenarioDuration(NODE_TIMEOUT)))]
        }
    }
}

/// Collects the evidence files, with secrets redacted. With `start_time`, which is on the nodes' clock, it also returns
/// the error lines that the user's pods have logged since then.
pub(super) async fn collect(context: &Context, start_time: Option<f64>) -> (Files, Vec<String>) {
    let cluster = context.cluster();
    let lists = KINDS.map(async |(version, kind)| {
        let list = timeout(NODE_TIMEOUT / 3, cluster.api().list(Selection::all(version, kind, "*"))).await;
        (kind, list.unwrap_or_else(|_| Err(Error::unknown("the API did not answer"))))
    });
    let (lists, node_files) = tokio::join!(join_all(lists), join_all(cluster.nodes.iter().map(read_node_files)));
    cluster.refresh_secrets().await;
    let (mut files, mut system_lines) = (Files::new(), Vec::new());
    // Redaction is CPU-bound, and must not stall the monitors of other runs.
    crate::host::run_blocking(|| {
        let node_files = node_files.concat();
        system_lines
            .extend(start_time.into_iter().flat_map(|start_time| extract_system_errors(&node_files, start_time)));
        files.extend(node_files.into_iter().map(|(path, text)| {
            let redacted = redact_node_file(&path, &text);
            (path, redacted)
        }));
        files.extend(lists.into_iter().map(|(kind, list)| {
            let text = match list {
                Ok(objects) => yaml::write(&redact_object(objects.into())),
                Err(error) => redact_text(&error.to_string()).lines().map(|line| format!("# {line}\n")).collect(),
            };
            (format!("objects/{kind}.yaml"), text)
        }));
    });
    (files, system_lines)
}

fn redact_node_file(path: &str, text: &str) -> String {
    // `tail` cut the first line of a full-size file, possibly inside a secret.
    let text = if text.len() >= MAX_FILE_BYTES { text.split_once('\n').unwrap_or_default().1 } else { text };
    match path.split('/').nth(1) {
        Some("pods") => redact_text(&join_log_records(text)),
        Some("manifests") if let Ok(manifest) = yaml::document(text, path) => match redact_text(text) == text {
            true => text.into(),
            false => yaml::write(&redact_object(manifest)),
        },
        _ => redact_text(text),
    }
}

/// Strips the CRI prefix from each record, and joins the partial records of each stream, which may split a secret.
fn join_log_records(text: &str) -> String {
    let (mut joined, mut partial_lines) = (String::new(), BTreeMap::<&str, String>::new());
    for record in text.lines() {
        match record.splitn(4, ' ').collect::<Vec<_>>()[..] {
            [_, stream, "P", content] => partial_lines.entry(stream).or_default().push_str(content),
            [_, stream, _, content] => {
                joined.extend([partial_lines.remove(stream).unwrap_or_default().as_str(), content, "\n"]);
            }
            _ => joined.extend([record, "\n"]),
        }
    }
    joined.extend(partial_lines.into_values().map(|line| line + "\n"));
    joined
}

/// Returns the last error lines since `start_time` of the newest logs that are not the cluster's or unkind's own.
fn extract_system_errors(unredacted_files: &Files, start_time: f64) -> Vec<String> {
    static SYSTEM_LOG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([^/]+)/pods/([^_]+_([^_]+))_").unwrap());
    static INFRASTRUCTURE_POD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(unkind-system_|local-path-storage_|kube-system_(etcd|kube|coredns|kindnet|node-agent)-)")
            .unwrap()
    });
    let is_recent = |record: &&str| {
        let timestamp = record.split(' ').next().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        timestamp.is_some_and(|timestamp| timestamp.as_duration().as_secs_f64() >= start_time)
    };
    let build_excerpt = |(path, text): &(String, String)| {
        let (_, [node, qualified_name, pod]) = SYSTEM_LOG.captures(path)?.extract();
        let records: Vec<&str> =
            text.lines().skip(usize::from(text.len() >= MAX_FILE_BYTES)).filter(is_recent).collect();
        let text = (!INFRASTRUCTURE_POD.is_match(qualified_name))
            .then(|| redact_text(&join_log_records(&records.join("\n"))))?;
        ERROR_LINE.is_match(&text).then(|| format_excerpt(&format!("{pod} on {node}"), &text))
    };
    unredacted_files.iter().rev().filter_map(build_excerpt).take(MAX_EXCERPT_COUNT).flatten().collect()
}

/// Returns the last error lines of `text`, or its last lines if it has none, each prefixed with `source`.
fn format_excerpt(source: &str, text: &str) -> Vec<String> {
    let has_error_lines = ERROR_LINE.is_match(text);
    let lines = text.lines().rev().filter(|line| !has_error_lines || ERROR_LINE.is_match(line)).take(MAX_EXCERPT_LINES);
    let mut lines: Vec<String> = lines.map(|line| format!("{source}: {}", truncate_redacted(line, 300))).collect();
    lines.reverse();
    lines
}

/// Returns the last error lines in the logs of the components and pods that `message` names.
pub(super) fn extract_log_excerpts(files: &Files, message: &str) -> Vec<String> {
    let message = message.to_lowercase();
    let words: Vec<&str> = message.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let mut newest = BTreeMap::new();
    for (path, text) in files.iter().filter(|(path, text)| path.ends_with(".log") && !text.trim().is_empty()) {
        let (node, file) = (path.split('/').next().unwrap_or_default(), path.rsplit('/').next().unwrap_or_default());
        let subject = file.split('_').nth(1).unwrap_or(file.trim_end_matches(".log"));
        let subject = subject.strip_suffix(&format!("-unkind-{node}")).unwrap_or(subject);
        let is_of_named_workload = |word: &&str| {
            subject.strip_prefix(word).is_some_and(|rest| rest.starts_with('-'))
                && message.contains(&format!("/{word}"))
        };
        if words.contains(&subject) || words.iter().any(is_of_named_workload) {
            newest.insert((!words.contains(&node), format!("{subject} on {node}")), text);
        }
    }
    newest.into_iter().take(MAX_EXCERPT_COUNT).flat_map(|((_, source), text)| format_excerpt(&source, text)).collect()
}

/// Records the restarts of containers. Each start creates a log file.
pub(super) async fn record_restarts(context: &Context) {
    let run_start_time = context.run_state.get_start_time();
    let record_node_restarts = async |node: &Node| {
        let listing = timeout(NODE_TIMEOUT / 5, node.script(include_str!("scripts/list-log-creation-times.bash"), &[]))
            .await
            .ok()?
            .ok()?;
        let offset = context.recorder().get_elapsed_seconds(std::time::Instant::now())
            - listing.lines().next()?.parse::<f64>().ok()?;
        for line in listing.lines().skip(1) {
            let [creation_time, _, pod, _, _, file] = line.split([' ', '_', '/']).collect::<Vec<_>>()[..] else {
                continue;
            };
            let (creation_time, component) =
                (creation_time.parse::<f64>().ok()?, pod.strip_suffix(&format!("-{}", node.object_name())));
            if creation_time > run_start_time && (component.is_some() || file != "0.log") {
                let subject = format!("{} on {node}", component.unwrap_or(pod));
                context
                    .recorder()
                    .record(EventKind::Restart { subject, from: ((creation_time + offset) * 1000.0).round() / 1000.0 });
            }
        }
        Some(())
    };
    join_all(context.cluster().nodes.iter().map(record_node_restarts)).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_split_across_log_records_is_redacted() {
        crate::redaction::register_value(b"split-c0ffee-value");
        let log = "t stdout P key=split-c0\nt stderr F other\nt stdout F ffee-value end\n";
        assert_eq!(redact_node_file("worker/pods/a.log", log), "other\nkey=(concealed) end\n");
    }

    #[test]
    fn system_errors_exclude_older_lines_and_the_clusters_own_pods() {
        let log = "1970-01-01T00:00:05Z stderr F error: old\n1970-01-01T00:00:15.5Z stderr F error: new\n1970-01-01T00:00:16Z stdout F ok";
        let paths = [
            "worker/pods/shop_db-0_main_aaaaaa_0.log",
            "worker/pods/kube-system_kube-proxy-a_main_bbbbbb_0.log",
            "worker/kubelet.log",
        ];
        let files = paths.map(|path| (path.to_owned(), log.to_owned())).into();
        assert_eq!(extract_system_errors(&files, 10.0), ["db-0 on worker: error: new"]);
    }

    #[test]
    fn excerpts_have_the_newest_error_lines_of_named_pods() {
        let files = [
            ("worker/pods/default_db-0_main_aaaaaa_0.log", "error: old"),
            ("worker/pods/default_db-0_main_aaaaaa_1.log", "starting\nerror: disk\nstopping"),
            ("worker/pods/default_web-0_main_bbbbbb_0.log", "error: other"),
            ("control-plane/pods/kube-system_etcd-unkind-control-plane_etcd_cccccc_0.log", "bye"),
        ];
        let files = files.map(|(path, text)| (path.to_owned(), text.to_owned())).into();
        assert_eq!(
            extract_log_excerpts(&files, "StatefulSet default/db: 0 of 1 ready"),
            ["db-0 on worker: error: disk"]
        );
        assert_eq!(
            extract_log_excerpts(&files, "etcd on control-plane is not running"),
            ["etcd on control-plane: bye"]
        );
    }
}
