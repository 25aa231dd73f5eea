//! The steps that install, test, roll back and uninstall the user's software.

mod helm_commands;
mod helm_test;
pub(crate) mod image_loader;
mod install;
mod manifests;
mod rollback;
mod state;
mod uninstall;

pub(crate) use helm_commands::load_chart_images;
pub use helm_test::HelmTest;
pub use install::Install;
pub(crate) use install::Source as InstallSource;
pub(crate) use manifests::stage_manifests;
pub use rollback::Rollback;
pub(crate) use state::{InstalledRelease, InstalledReleases, Method};
pub use uninstall::Uninstall;
pub(crate) use uninstall::verify_removal;
