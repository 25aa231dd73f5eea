//! Value types and the error type. This module does no I/O.

pub(crate) mod declaration;
mod duration;
mod error;
mod fault_target;
mod object_key;
mod one_or_many;
mod pattern;
mod shard;
mod text;

pub(crate) use declaration::fields;
pub use duration::{ScenarioDuration, millis, secs};
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{ErrorContext, get_root_cause};
pub use fault_target::FaultTarget;
pub(crate) use object_key::ObjectKey;
pub use one_or_many::Names;
pub use pattern::Pattern;
pub use shard::Shard;
pub use text::{build_unknown_name_error, escape_control_characters, shell_quote, suggest_name};
pub(crate) use text::{digest, get_last_lines};
