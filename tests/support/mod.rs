//! A user's folder, and the command run from it.

#[allow(dead_code, reason = "each test target uses a part of it")]
pub mod engine;
#[allow(dead_code, reason = "each test target uses a part of it")]
pub mod file_server;
#[allow(dead_code, reason = "each test target uses a part of it")]
pub mod proxy;
#[allow(dead_code, reason = "each test target uses a part of it")]
pub mod running;

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

pub struct TestWorkspace(TempDir);

impl TestWorkspace {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("unkind test ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes `NAME.yaml`. The body starts on its fourth line.
    pub fn scenario(&self, name: &str, body: &str) -> &Self {
        self.write(&format!("{name}.yaml"), &format!("apiVersion: unkind/v1\nkind: Scenario\nname: {name}\n{body}\n"))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unkind"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).env("UNKIND_OFFLINE", "1");
        command
    }

    pub fn unkind(&self, arguments: &str) -> assert_cmd::Command {
        self.command(arguments).into()
    }

    /// The runs in `out/report.json`.
    #[allow(dead_code, reason = "not every test target reads a report")]
    pub fn runs(&self) -> Vec<Value> {
        let report: Value = serde_json::from_slice(&fs::read(self.path("out/report.json")).unwrap()).unwrap();
        assert_eq!(report["formatVersion"], 1);
        report["runs"].as_array().unwrap().clone()
    }
}

/// Removes the kept cluster, also if an assertion fails.
#[allow(dead_code, reason = "not every test target keeps a cluster")]
pub struct ClusterGuard<'a>(pub &'a TestWorkspace, pub &'a str);

impl Drop for ClusterGuard<'_> {
    fn drop(&mut self) {
        let _ = self.0.unkind(&format!("cluster down {}", self.1)).output();
    }
}
