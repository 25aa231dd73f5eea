//! A scenario is data: the same plan, whether Rust builds it or YAML describes it.

mod check;
pub mod conditions;
pub(crate) mod context;
mod definition;
mod discovery;
mod expansion;
pub(crate) mod fields;
pub mod fixtures;
mod lint;
mod load;
pub mod monitors;
pub(crate) mod namespaces;
pub(crate) mod network_policy;
pub mod operations;
mod perform;
pub(crate) mod releases;
mod reserved;
mod selection;
mod step;
pub mod steps;
mod variables;

pub use check::Checker;
pub use context::Context;
pub(crate) use definition::build_file_schema;
pub use definition::{Reproduces, Scenario, Variant};
pub(crate) use load::{Loader, Source};
pub use step::{Action, IntoStep, Step};
pub(crate) use variables::{format_variable, get_substituted_value};
