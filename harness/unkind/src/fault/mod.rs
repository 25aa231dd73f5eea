//! Faults as data. Each is saved before it is injected, so that any process can revert it.

mod active;
pub(crate) mod component_pause;
pub(crate) mod component_restart;
pub(crate) mod component_stop;
pub(crate) mod container_cpu_quota;
pub(crate) mod container_kill;
pub(crate) mod container_pause;
mod context;
pub(crate) mod cordon;
pub(crate) mod cpu_quota;
mod definition;
pub(crate) mod disk_throttle;
pub(crate) mod lease_holder;
pub(crate) mod network_degradation;
pub(crate) mod node_pause;
pub(crate) mod node_stop;
mod packet_match;
pub(crate) mod partition;
mod partition_steps;
mod pending_restarts;
pub(crate) mod pod_partition;
mod pods;
pub(crate) mod stateful_set;
pub(crate) mod static_pod;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use context::FaultContext;
pub use definition::Mode;
pub(crate) use definition::{Fault, FaultStep, GRACE_PERIOD, RecoveryMode, StepValidator};
pub use pods::Pods;

/// Passes the list of fault types to the macro `$callback`, each with the steps that its module declares.
///
/// The name of a type is its tag in `faults.json`, so renaming it makes kept clusters unrepairable.
macro_rules! with_fault_types {
    ($callback:ident) => {
        $callback! {
            component_pause::ComponentPause {}
            component_restart::ComponentRestart {}
            component_stop::ComponentStop {}
            container_cpu_quota::ContainerCpuQuota {}
            container_kill::ContainerKill {}
            container_pause::ContainerPause {}
            node_pause::NodePause {}
            node_stop::NodeStop {}
            partition::NetworkPartition { "partition" => Partition, "heal" => Heal }
            pod_partition::PodPartition {}
            network_degradation::NetworkDegradation { "degradeNetwork" => DegradeNetwork }
            disk_throttle::DiskThrottle { "throttleDisk" => ThrottleDisk }
            cpu_quota::CpuQuota { "starve" => Starve, "relieve" => Relieve }
            stateful_set::BadTemplate { "breakStatefulSet" => BreakStatefulSet, "repairStatefulSet" => RepairStatefulSet }
            cordon::NodeCordon { "cordon" => Cordon, "uncordon" => Uncordon }
        }
    };
}
pub(crate) use with_fault_types;

macro_rules! declare_any_fault {
    ($($module:ident::$name:ident $steps:tt)*) => {
        /// Any fault, in the form that is saved.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(tag = "type")]
        pub(crate) enum AnyFault {
            $($name($module::$name),)*
            #[cfg(test)]
            Scripted(tests::ScriptedFault),
        }

        impl std::ops::Deref for AnyFault {
            type Target = dyn Fault;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(fault) => fault,)*
                    #[cfg(test)]
                    Self::Scripted(fault) => fault,
                }
            }
        }

        $(impl From<$module::$name> for AnyFault {
            fn from(fault: $module::$name) -> Self {
                Self::$name(fault)
            }
        })*
    };
}
with_fault_types!(declare_any_fault);
