//! Files on nodes. Each write is atomic.

use std::path::PathBuf;

use async_trait::async_trait;

use crate::{
    model::{ErrorContext, Names, Result, fields},
    scenario::{Action, Checker, Context},
};

fields! {
    /// Reads a node's file into a variable.
    ReadFile {
        /// The node.
        node: String,
        /// The file.
        path: String,
        /// The variable.
        into: String,
    } optional {}
}

#[async_trait]
impl Action for ReadFile {
    async fn run(&self, context: &Context) -> Result<()> {
        context.capture(&self.into, &context.cluster().node(&self.node).await?.read(&self.path).await?)
    }

    fn check(&self, checker: &mut Checker) {
        checker.node("node", &self.node);
        checker.node_path("path", &self.path);
        checker.variable("into", &self.into);
    }
}

fields! {
    /// Writes a file on nodes, and its parent directories.
    WriteFile {
        /// The nodes.
        node: Names,
        /// The file.
        path: String,
    } optional {
        /// Its text.
        content: String,
        /// Or a file on the host to copy.
        file: PathBuf,
        /// Its permissions, such as `0600`. By default, those that it has, or `0644`.
        mode: i32,
        /// Appends to the existing content.
        append: bool,
    }
}

#[async_trait]
impl Action for WriteFile {
    async fn run(&self, context: &Context) -> Result<()> {
        let content = match &self.file {
            Some(file) => {
                tokio::fs::read(context.path(file)).await.or_invalid(format_args!("cannot read {}", file.display()))?
            }
            None => self.content.clone().unwrap_or_default().into(),
        };
        for node in context.cluster().nodes(&self.node).await? {
            let previous_content =
                if self.append == Some(true) { node.read_optional_file(&self.path).await? } else { Vec::new() };
            node.write(&self.path, [previous_content.as_slice(), &content].concat(), self.mode.map(i32::unsigned_abs))
                .await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
        checker.node_path("path", &self.path);
        checker.one_of(&[("content", self.content.is_some()), ("file", self.file.is_some())]);
        checker.require(
            "mode",
            self.mode.is_none_or(|mode| (0..=0o777).contains(&mode)),
            "write a mode in octal with its leading zero, such as `0600`",
        );
        if let Some(file) = &self.file {
            checker.file("file", file);
        }
    }
}

fields! {
    /// Copies a file, with its permissions.
    CopyFile {
        /// The nodes that get the copy.
        node: Names,
        /// The original.
        from: String,
        /// The copy.
        to: String,
    } optional {
        /// The node that has the original. By default, each has its own.
        from_node: String,
    }
}

#[async_trait]
impl Action for CopyFile {
    async fn run(&self, context: &Context) -> Result<()> {
        let cluster = context.cluster();
        for node in cluster.nodes(&self.node).await? {
            let source = match &self.from_node {
                Some(name) => cluster.node(name).await?,
                None => node,
            };
            source.copy(&self.from, node, &self.to).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
        checker.node_path("from", &self.from);
        checker.node_path("to", &self.to);
        if let Some(name) = &self.from_node {
            checker.node("fromNode", name);
        }
    }
}

fields! {
    /// Moves a file or a directory.
    MoveFile {
        /// The nodes.
        node: Names,
        /// Its path.
        from: String,
        /// Its new path.
        to: String,
    } optional {}
}

#[async_trait]
impl Action for MoveFile {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in context.cluster().nodes(&self.node).await? {
            node.move_file(&self.from, &self.to).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
        checker.node_path("from", &self.from);
        checker.node_path("to", &self.to);
    }
}

fields! {
    /// Removes a file or a directory, which must exist.
    RemoveFile {
        /// The nodes.
        node: Names,
        /// Its path.
        path: String,
    } optional {}
}

#[async_trait]
impl Action for RemoveFile {
    async fn run(&self, context: &Context) -> Result<()> {
        for node in context.cluster().nodes(&self.node).await? {
            node.remove(&self.path).await?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        checker.nodes("node", &self.node);
        checker.node_path("path", &self.path);
    }
}
