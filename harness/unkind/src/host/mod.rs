//! The machine that unkind runs on: its folders, programs and load.

pub(crate) mod directories;
pub(crate) mod load;
mod manifests;
mod output;
pub(crate) mod owner;
pub(crate) mod process;
pub(crate) mod process_tag;
pub(crate) mod yaml;

pub(crate) use manifests::{flatten, list_files, read_manifests};
pub use output::Output;
pub(crate) use output::Transcript;

/// For a drop that has to wait: the runtime's other tasks, such as a neighbouring run's, go on meanwhile.
pub(crate) fn run_blocking(wait: impl FnOnce()) {
    match tokio::runtime::Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(tokio::runtime::RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}
