//! Reads containers' logs from the store that `collector.pl` maintains on each node.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::search::Search;
use crate::{
    cluster::{Cluster, Node},
    model::{Error, Result},
};

const COLLECTOR: &str = include_str!("collector.pl");
const CHUNK_BYTES: usize = 4 << 20;

/// Starts the collector on every node. Logs that are deleted from then on stay readable.
pub(crate) async fn start_log_collectors(cluster: &Cluster) -> Result<()> {
    let starts = cluster.nodes.iter().map(|node| node.script(include_str!("install-collector.bash"), &[COLLECTOR]));
    futures::future::try_join_all(starts)
        .await
        .map(drop)
        .map_err(|error| error.add_context("starting the log collector"))
}

#[derive(Deserialize)]
struct Listing {
    logs: Vec<LogFile>,
    gaps: Vec<Gap>,
}

#[derive(Deserialize)]
struct LogFile {
    /// The path prefix that the files of one container instance share.
    instance: String,
    /// The file's position among those, in chronological order.
    index: u32,
    size: usize,
    /// In seconds since 1970, rounded down.
    modified: f64,
    is_deleted: bool,
}

#[derive(Deserialize)]
struct Gap {
    location: String,
    cause: String,
    modified: f64,
}

async fn list_logs(node: &Node, glob: &str) -> Result<Listing> {
    let output = node.run_script_bytes(include_str!("list-logs.bash"), &[COLLECTOR, glob]).await?;
    serde_json::from_slice(&output)
        .map_err(|error| Error::inconclusive(format!("node {node}: invalid log listing: {error}")))
}

/// Reads at most [`CHUNK_BYTES`].
async fn read_chunk(node: &Node, path: &str, byte_offset: usize) -> Result<Vec<u8>> {
    node.run_script_bytes(include_str!("read-chunk.bash"), &[path, &byte_offset.to_string(), &CHUNK_BYTES.to_string()])
        .await
}

/// Reads each record of one node's container logs once.
#[derive(Default)]
pub(super) struct ContainerLogReader {
    offsets: HashMap<String, usize>,
    decoders: HashMap<String, RecordDecoder>,
}

impl ContainerLogReader {
    /// Passes the new lines of the containers whose `POD_DIRECTORY/CONTAINER` matches `glob` to `search`.
    pub async fn read_new_lines(&mut self, node: &Node, glob: &str, search: &mut Search<'_>) -> Result<()> {
        let Listing { mut logs, gaps } = list_logs(node, glob).await?;
        let start_second = search.start_time.floor();
        for Gap { location, cause, .. } in gaps.iter().filter(|gap| gap.modified >= start_second) {
            search.record_gap(format!("the log of {location} on node {node} is incomplete: {cause}"));
        }
        logs.sort_by(|a, b| (&a.instance, a.index).cmp(&(&b.instance, b.index)));
        for log in logs {
            search.has_logs |= !log.is_deleted || log.modified >= start_second;
            if log.modified < start_second {
                continue;
            }
            let path = format!("{}.{}.log", log.instance, log.index);
            let offset = self.offsets.entry(path.clone()).or_default();
            let decoder = self.decoders.entry(log.instance).or_default();
            while *offset < log.size && search.matching_line.is_none() {
                let chunk = read_chunk(node, &path, *offset).await?;
                // The runtime is still writing the last record, unless that fills the chunk.
                let Some(end) = chunk.iter().rposition(|byte| *byte == b'\n') else {
                    if chunk.len() == CHUNK_BYTES {
                        search.record_gap(format!("{path} on node {node} has a record of more than 4 MiB"));
                    }
                    break;
                };
                decoder.decode_records(&chunk[..end], search)?;
                *offset += end + 1;
            }
        }
        Ok(())
    }
}

/// Decodes the CRI log format, `TIME STREAM TAG TEXT`, in which the tag `P` marks a line that the next record continues.
#[derive(Default)]
struct RecordDecoder {
    /// The incomplete line of standard output and of standard error, and whether its last record is in the time range.
    partial_lines: [(Vec<u8>, bool); 2],
}

impl RecordDecoder {
    fn decode_records(&mut self, records: &[u8], search: &mut Search<'_>) -> Result<()> {
        const MAX_LINE_BYTES: usize = 64 << 20;
        for record in records.split(|byte| *byte == b'\n') {
            let fields: Vec<&[u8]> = record.splitn(4, |byte| *byte == b' ').collect();
            let time = str::from_utf8(fields[0]).ok().and_then(|time| time.parse::<Timestamp>().ok());
            let (Some(time), [_, stream, tag, text]) = (time, &fields[..]) else {
                search.record_gap("a log has a record that is not in the CRI format".into());
                continue;
            };
            let (line, is_in_range) = &mut self.partial_lines[usize::from(*stream == b"stderr")];
            line.extend_from_slice(text);
            *is_in_range = time.as_duration().as_secs_f64() >= search.start_time;
            if tag.starts_with(b"P") {
                if line.len() <= MAX_LINE_BYTES {
                    continue;
                }
                search.record_gap("a log has a line of more than 64 MiB".into());
            }
            if *is_in_range {
                search.add_line(&String::from_utf8_lossy(line))?;
            }
            line.clear();
        }
        // A container that exits without a final newline never completes its line.
        let mut partial_lines =
            self.partial_lines.iter().filter(|(line, is_in_range)| *is_in_range && !line.is_empty());
        partial_lines.try_for_each(|(line, _)| search.add_line(&String::from_utf8_lossy(line)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_chunks(pattern: &str, chunks: &[&[u8]]) -> (Option<String>, Option<String>) {
        let pattern = pattern.into();
        let (mut search, mut decoder) = (Search::new(&pattern, 2.0), RecordDecoder::default());
        chunks.iter().for_each(|chunk| decoder.decode_records(chunk, &mut search).unwrap());
        (search.matching_line, search.gap)
    }

    #[test]
    fn partial_records_are_joined_by_stream_across_chunks() {
        let chunks: [&[u8]; 2] = [
            b"1970-01-01T00:00:01Z stdout P a\xc3\n1970-01-01T00:00:02Z stderr F other",
            b"1970-01-01T00:00:03Z stdout F \xa9b",
        ];
        assert_eq!(search_chunks("a.b", &chunks), (Some("aéb".into()), None));
    }

    #[test]
    fn unterminated_line_counts_and_earlier_line_does_not() {
        let records = b"1970-01-01T00:00:01Z stdout F fatal 1\n1970-01-01T00:00:03Z stdout P fatal 2";
        assert_eq!(search_chunks("fatal", &[records]).0.as_deref(), Some("fatal 2"));
    }

    #[test]
    fn malformed_record_is_a_gap() {
        assert!(search_chunks("fatal", &[b"\0\0\0"]).1.is_some());
    }
}
