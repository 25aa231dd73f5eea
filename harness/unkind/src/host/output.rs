//! What a command printed, in bounded memory.

use std::collections::VecDeque;

use crate::{model::get_last_lines, redaction::truncate_start_redacted};

/// How much of each end of an output is kept.
const KEPT: usize = 512 << 10;

/// A finished command.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its exit code, or 128 plus the signal that ended it.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// Whether the middle of either was left out. The first and last 512 KiB of each are kept.
    pub shortened: bool,
}

impl Output {
    pub(crate) fn new(code: i32, stdout: Transcript, stderr: Transcript) -> Self {
        Self { code, shortened: stdout.left_out + stderr.left_out > 0, stdout: stdout.text(), stderr: stderr.text() }
    }

    /// The end of both streams, for a message.
    pub fn summary(&self) -> String {
        let ends = [&self.stdout, &self.stderr].map(|text| truncate_start_redacted(get_last_lines(text, 20), 4000));
        let text = ends.join("\n");
        if text.trim().is_empty() { "(no output)".into() } else { text.trim_matches('\n').into() }
    }
}

/// The start and the end of a stream.
#[derive(Default)]
pub(crate) struct Transcript {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl Transcript {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    fn text(mut self) -> String {
        if self.left_out > 0 {
            self.start.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_ends() {
        let mut transcript = Transcript::default();
        transcript.push(b"first");
        (0..200).for_each(|_| transcript.push(&[b'x'; 50_000]));
        transcript.push(b"last");
        let output = Output::new(0, transcript, Transcript::default());
        assert!(output.shortened && output.stdout.starts_with("first") && output.stdout.ends_with("last"));
        assert!(output.stdout.len() < 2 * KEPT + 100 && output.summary().len() <= 4000);
    }
}
