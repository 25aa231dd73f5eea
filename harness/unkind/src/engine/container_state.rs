//! The state of a container.

use std::fmt;

use bollard::models::ContainerStateStatusEnum;

use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ContainerState {
    Running,
    Paused,
    Exited,
    /// Created, restarting, being removed or dead. No step leaves a container in such a state.
    Unavailable,
}

impl ContainerState {
    pub(super) fn from_status(status: Option<ContainerStateStatusEnum>) -> Self {
        match status {
            Some(ContainerStateStatusEnum::RUNNING) => Self::Running,
            Some(ContainerStateStatusEnum::PAUSED) => Self::Paused,
            Some(ContainerStateStatusEnum::EXITED) => Self::Exited,
            _ => Self::Unavailable,
        }
    }

    pub(crate) fn require_one_of(self, expected_states: &[Self]) -> Result<()> {
        if expected_states.contains(&self) {
            return Ok(());
        }
        let expected_names: Vec<String> = expected_states.iter().map(Self::to_string).collect();
        Err(Error::failed(format!("it is {self}"))
            .append_input(format_args!(", expected {}", expected_names.join(" or "))))
    }
}

impl fmt::Display for ContainerState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Exited => "stopped",
            Self::Unavailable => "unavailable",
        })
    }
}
