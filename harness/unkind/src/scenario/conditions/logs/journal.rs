//! Reads a systemd service's log from a node's journal.

use serde::Deserialize;

use super::search::Search;
use crate::{
    cluster::{Component, Node, Role},
    model::{Error, Result},
};

#[derive(Deserialize)]
struct Header {
    read_time: f64,
    /// Of any service. journald deletes the oldest entries first, and a volatile journal loses all of them at a boot.
    oldest_entry_time: f64,
    latest_entry_length: usize,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "__CURSOR")]
    cursor: String,
    #[serde(rename = "MESSAGE")]
    message: Option<Message>,
    /// Set on journald's notice that its rate limit dropped messages.
    #[serde(rename = "N_DROPPED")]
    dropped_count: Option<String>,
    /// `line-max` if the next entry continues the line.
    #[serde(rename = "_LINE_BREAK")]
    line_break: Option<String>,
}

/// journalctl prints a message with control characters or invalid UTF-8 as an array.
#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Text(String),
    Bytes(Vec<u8>),
}

/// Reads each entry of one service on one node once.
#[derive(Default)]
pub(super) struct JournalReader {
    cursor: Option<String>,
    previous_read_time: Option<f64>,
    partial_line: Vec<u8>,
}

impl JournalReader {
    /// Passes the new lines of `service` to `search`.
    pub async fn read_new_lines(&mut self, node: &Node, service: Component, search: &mut Search<'_>) -> Result<()> {
        let position = match &self.cursor {
            Some(cursor) => format!("--after-cursor={cursor}"),
            None => format!("--since=@{:.6}", search.start_time),
        };
        let output = node.script(include_str!("read-journal.bash"), &[service.name(), &position]).await?;
        let has_entries =
            self.decode_output(&output, service, search).map_err(|error| node.add_error_context(error))?;
        // A spare node has no kubelet until it joins.
        if !has_entries && node.role() != Role::Spare {
            return Err(Error::unknown(format!("{service} on {node} has no journal")));
        }
        search.has_logs |= has_entries;
        Ok(())
    }

    /// Decodes the output of `read-journal.bash`, and returns whether `service` has any entry.
    fn decode_output(&mut self, output: &str, service: Component, search: &mut Search<'_>) -> Result<bool> {
        let to_error = |error| Error::inconclusive(format!("invalid output of journalctl: {error}"));
        let mut lines = output.lines();
        let header: Header = serde_json::from_str(lines.next().unwrap_or_default()).map_err(to_error)?;
        if header.oldest_entry_time > self.previous_read_time.replace(header.read_time).unwrap_or(search.start_time) {
            search.record_gap(format!("the journal of {service} was rotated, or lost in a restart of its node"));
        }
        for line in lines {
            let entry: Entry = serde_json::from_str(line).map_err(to_error)?;
            self.cursor = Some(entry.cursor);
            let message = match entry.message {
                Some(Message::Text(text)) => text.into_bytes(),
                Some(Message::Bytes(bytes)) => bytes,
                None => Vec::new(),
            };
            if let Some(count) = entry.dropped_count {
                if message.ends_with(format!("{service}.service").as_bytes()) {
                    search.record_gap(format!("journald's rate limit dropped {count} messages of {service}"));
                }
                continue;
            }
            self.partial_line.extend(message);
            if entry.line_break.as_deref() != Some("line-max") {
                search.add_line(&String::from_utf8_lossy(&std::mem::take(&mut self.partial_line)))?;
            }
        }
        Ok(header.latest_entry_length > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_journal(oldest_entry_time: u32, entries: &str) -> (Option<String>, Option<String>) {
        let pattern = "ab".into();
        let mut search = Search::new(&pattern, 5.0);
        let header = format!(r#"{{"read_time":9,"oldest_entry_time":{oldest_entry_time},"latest_entry_length":1}}"#);
        JournalReader::default()
            .decode_output(&format!("{header}\n{entries}"), Component::Kubelet, &mut search)
            .unwrap();
        (search.matching_line, search.gap)
    }

    #[test]
    fn split_line_is_joined() {
        let entries = r#"{"__CURSOR":"1","MESSAGE":"a","_LINE_BREAK":"line-max"}
            {"__CURSOR":"2","MESSAGE":[98,27]}"#;
        assert_eq!(search_journal(1, entries), (Some("ab\x1b".into()), None));
    }

    #[test]
    fn rotation_and_rate_limit_are_gaps() {
        assert!(search_journal(6, "").1.unwrap().contains("rotated"));
        let notice = r#"{"__CURSOR":"1","MESSAGE":"Suppressed 7 messages from kubelet.service","N_DROPPED":"7"}"#;
        assert!(search_journal(1, notice).1.unwrap().contains("dropped 7"));
        assert_eq!(search_journal(1, &notice.replace("kubelet", "containerd")), (None, None));
    }
}
