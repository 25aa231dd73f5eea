//! The `kind: System` file, which describes the user's software, and the installation and evaluation of that software.

mod definition;
mod disruption;
mod evaluation;
mod exceptions;
mod history;
mod installation;
mod inventory;
mod kstatus;
mod parts;
mod preinstall;
mod survival;
mod template;
mod tracker;
mod wait;

pub use definition::{Matrix, System, Target};
pub use disruption::{Disruption, Need};
pub(crate) use evaluation::Checkpoint;
pub(crate) use installation::{INSTALL_BUDGET, require_images};
pub(crate) use parts::Part;
pub use parts::Parts;
pub(crate) use preinstall::{Fetcher, Preinstall};
pub(crate) use tracker::{list_system_pods, load_saved_images, retain_required_objects};
