//! unkind breaks real Kubernetes clusters on purpose, and checks that they are ready again within a budget.
//!
//! A [`Scenario`] is data, the same whether Rust builds it or YAML describes it:
//!
//! ```
//! use unkind::prelude::*;
//!
//! let scenario = Scenario::new("etcd-restart")
//!     .step(Kill::component(Etcd).on("control-plane"))
//!     .step(Ready::within(secs(45)));
//! assert!(scenario.check().is_ok());
//! ```
//!
//! [`testing::main`] makes a test of each run. A [`Lab`] gives an ordinary async test a cluster to run steps on.

#[cfg(test)]
mod architecture_tests;
mod cluster;
mod engine;
mod fault;
pub mod history;
mod host;
mod image;
mod model;
mod pki;
mod provision;
pub mod qualify;
mod redaction;
mod release;
pub mod report;
mod runner;
mod scenario;
mod shell;
pub mod system;
mod verdict;
mod wait;

pub use async_trait::async_trait;
pub use cluster::{Api, Cluster, Component, Egress, Node, PROFILES, Process, Role, Topology};
pub use engine::Engine;
pub use host::Output;
pub use image::{NodeImage, TOOLBOX, Version};
pub use k8s_openapi;
pub use kube;
pub use model::{
    Error, ErrorKind, FaultTarget, Names, Pattern, Result, ScenarioDuration, Shard, build_unknown_name_error,
    escape_control_characters, millis, secs, shell_quote, suggest_name,
};
pub use provision::{Order, Settings, clear_snapshots, doctor};
pub use runner::{
    ClusterSource, KeptCluster, Lab, PlannedRun, PreparedCluster, Suite, default_jobs, interruption, testing,
};
pub use scenario::{
    Action, Checker, Context, IntoStep, Reproduces, Scenario, Step, Variant, conditions, conditions::Condition,
    fixtures, monitors, operations, steps,
};
pub use serde_json::json;
pub use wait::{Budget, ConditionPoller, Poll, retry_with_timeout};

/// All that a scenario needs.
pub mod prelude {
    pub use crate::{
        Action, Checker, Component::*, Condition, Context, Egress, Error, IntoStep, Lab, Reproduces, Result, Scenario,
        Step, Variant::*, async_trait, conditions::*, fixtures::*, json, millis, monitors::*, operations::*, require,
        secs, steps::*,
    };
}
