//! Files on a node. What is mounted from the host is never removed or moved.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;

use super::Node;
use crate::model::Result;

/// A shell reads its commands a byte at a time, so larger content goes through standard input.
const MAX_INLINE_BYTES: usize = 64 << 10;

impl Node {
    /// Reads a file as text.
    pub async fn read(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(self.read_bytes(path).await?))
    }

    /// Reads a regular file. `cat` on a FIFO or a device could block, and outlive its step.
    async fn read_bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.run_script_bytes(include_str!("scripts/read-file.bash"), &[path]).await
    }

    /// Reads a file, which counts as empty if it does not exist.
    pub(crate) async fn read_optional_file(&self, path: &str) -> Result<Vec<u8>> {
        self.run_script_bytes(include_str!("scripts/read-optional-file.bash"), &[path]).await
    }

    /// Returns the path and the text of the first of `paths` that is a regular file. The text ends in one newline.
    pub(super) async fn read_first_file(&self, paths: &[&str]) -> Result<Option<(String, String)>> {
        let output = self.script(include_str!("scripts/read-first-file.bash"), paths).await?;
        Ok(output.split_once('\n').map(|(path, text)| (path.into(), text.into())))
    }

    pub(super) async fn has_regular_file(&self, path: &str) -> Result<bool> {
        Ok(self.script(include_str!("scripts/is-file.bash"), &[path]).await? == "yes")
    }

    /// Replaces a file atomically, unless it is a mount point. Without a `mode`, it keeps its own, or gets 0644.
    pub async fn write(&self, path: &str, content: impl AsRef<[u8]>, mode: Option<u32>) -> Result<()> {
        const SCRIPT: &str = include_str!("scripts/write-file.bash");
        let mode = mode.map_or_default(|mode| format!("{mode:o}"));
        if content.as_ref().len() < MAX_INLINE_BYTES {
            return self.script(SCRIPT, &[path, &BASE64_STANDARD.encode(content), &mode]).await.map(drop);
        }
        let content = futures::stream::iter([Ok(Bytes::copy_from_slice(content.as_ref()))]);
        self.run_with_input(&["bash", "-ec", SCRIPT, "bash", path, "-", &mode], content).await
    }

    /// Copies a file, with its permissions, to a node that may be this one.
    pub async fn copy(&self, path: &str, to: &Node, to_path: &str) -> Result<()> {
        let mode = u32::from_str_radix(&self.run_program(&["stat", "-L", "--printf", "%a", "--", path]).await?, 8).ok();
        to.write(to_path, self.read_bytes(path).await?, mode).await
    }

    /// Fails if removing or moving `path` could affect files of the host.
    pub(crate) async fn require_not_mounted(&self, path: &str) -> Result<()> {
        let bind_targets = self.engine.list_bind_targets(&self.container).await?;
        let arguments: Vec<&str> = [path].into_iter().chain(bind_targets.iter().map(String::as_str)).collect();
        self.script(include_str!("scripts/require-not-mounted.bash"), &arguments).await.map(drop)
    }

    /// Removes a file or a directory.
    pub(crate) async fn remove(&self, path: &str) -> Result<()> {
        self.require_not_mounted(path).await?;
        self.run_program(&["rm", "-r", "--one-file-system", "--", path]).await.map(drop)
    }

    /// Moves a file or a directory, and replaces `destination` if it exists.
    pub(crate) async fn move_file(&self, source: &str, destination: &str) -> Result<()> {
        self.require_not_mounted(source).await?;
        self.require_not_mounted(destination).await?;
        self.script(include_str!("scripts/move-file.bash"), &[source, destination]).await.map(drop)
    }
}
