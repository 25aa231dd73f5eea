//! The built-in actions. Small steps never wait for health: the scenario places the waits.

mod apply;
mod capture;
mod certificates;
mod command;
mod drain;
mod encryption;
mod encryption_configuration;
mod etcd;
mod etcdctl;
mod faults;
mod files;
mod flags;
mod images;
mod lifecycle;
mod membership;
mod objects;
mod publish_ca;
mod restart_workloads;
mod save;
mod set_flags;
mod structure;
mod versions;
mod waits;

pub use apply::Apply;
pub(crate) use apply::{AppliedManifests, OnWebhookError, WriteMode, apply_all, set_default_namespace, write_object};
pub use capture::{Capture, ComponentId, ObjectValue};
pub(crate) use certificates::CLUSTER_CA;
pub use certificates::{MakeBundle, MakeCa, MakeCertificate, MakeKubeconfig, MakeSigningKey, Usage};
pub use command::{Exec, Run};
pub use drain::Drain;
pub use encryption::{RewriteSecrets, SetEncryption};
pub(crate) use encryption::{check_key, parse_key, read_encryption_keys};
pub use etcd::{EtcdAddMember, EtcdCompact, EtcdDefragment, EtcdDisarm, EtcdRemoveMember, EtcdRestore, EtcdSnapshot};
pub use etcdctl::Etcdctl;
pub use faults::*;
pub use files::{CopyFile, MoveFile, ReadFile, RemoveFile, WriteFile};
pub use flags::Flags;
pub use images::LoadImage;
pub(crate) use images::{LoadedImages, load_missing_images, resolve_image, resolve_optional_image};
pub use lifecycle::{Kill, Pause, Restart, Resume, Start, Stop};
pub use membership::{Join, Wipe};
pub use objects::{ApproveCsr, Delete, Patch, RolloutRestart, Scale};
pub use publish_ca::PublishCa;
pub(crate) use publish_ca::{CLUSTER_INFO, EXTENSION_TRUST};
pub use restart_workloads::RestartWorkloads;
pub use save::Save;
pub(crate) use save::SavedFiles;
pub(crate) use set_flags::require_serving;
pub use set_flags::{Mount, SetFlags};
pub use structure::{Group, Include, Parallel};
pub use versions::{InstallVersion, KubeadmUpgrade, Program};
pub use waits::{Consistently, Eventually, Ready};

use crate::{
    fault::with_fault_types,
    scenario::{
        Action, Step,
        fields::choice,
        fixtures::{ApiClient, MintToken, RotateIssuerKey, Service, StartIssuer, StopIssuer, Webhook},
        monitors::{Monitor, Verify},
        operations::{
            EncryptSecrets, RenewCertificates, RestoreBackup, RotateCa, RotateEtcdCa, RotateSigningKey, Upgrade,
        },
    },
};
pub use crate::{
    fault::{Mode, Pods, stateful_set::Breakage},
    scenario::{
        conditions::new_pods::MarkPods,
        releases::{HelmTest, Install, Rollback, Uninstall},
    },
};

macro_rules! declare_any_action {
    ($($module:ident::$fault:ident { $($key:literal => $step:ident),* })*) => {
        choice! {
            /// Any action.
            AnyAction: Action {
                "ready" => Ready,
                "eventually" => Eventually,
                "consistently" => Consistently,
                "monitor" => Monitor,
                "verify" => Verify,
                "group" => Group,
                "parallel" => Parallel,
                "include" => Include,
                "run" => Run,
                "exec" => Exec,
                "capture" => Capture,
                "apply" => Apply,
                "install" => Install,
                "helmTest" => HelmTest,
                "rollback" => Rollback,
                "uninstall" => Uninstall,
                "save" => Save,
                "setFlags" => SetFlags,
                "restart" => Restart,
                "stop" => Stop,
                "start" => Start,
                "kill" => Kill,
                "pause" => Pause,
                "resume" => Resume,
                $($($key => $step,)*)*
                "revertFaults" => RevertFaults,
                "patch" => Patch,
                "delete" => Delete,
                "scale" => Scale,
                "rolloutRestart" => RolloutRestart,
                "approveCsr" => ApproveCsr,
                "drain" => Drain,
                "loadImage" => LoadImage,
                "readFile" => ReadFile,
                "writeFile" => WriteFile,
                "copyFile" => CopyFile,
                "moveFile" => MoveFile,
                "removeFile" => RemoveFile,
                "wipe" => Wipe,
                "join" => Join,
                "etcdctl" => Etcdctl,
                "etcdSnapshot" => EtcdSnapshot,
                "etcdRestore" => EtcdRestore,
                "etcdCompact" => EtcdCompact,
                "etcdDefragment" => EtcdDefragment,
                "etcdDisarm" => EtcdDisarm,
                "etcdRemoveMember" => EtcdRemoveMember,
                "etcdAddMember" => EtcdAddMember,
                "makeBundle" => MakeBundle,
                "makeCa" => MakeCa,
                "makeCertificate" => MakeCertificate,
                "makeKubeconfig" => MakeKubeconfig,
                "makeSigningKey" => MakeSigningKey,
                "startIssuer" => StartIssuer,
                "stopIssuer" => StopIssuer,
                "rotateIssuerKey" => RotateIssuerKey,
                "mintToken" => MintToken,
                "webhook" => Webhook,
                "apiClient" => ApiClient,
                "service" => Service,
                "publishCa" => PublishCa,
                "restartWorkloads" => RestartWorkloads,
                "markPods" => MarkPods,
                "setEncryption" => SetEncryption,
                "rewriteSecrets" => RewriteSecrets,
                "installVersion" => InstallVersion,
                "kubeadmUpgrade" => KubeadmUpgrade,
                "rotateCa" => RotateCa,
                "rotateEtcdCa" => RotateEtcdCa,
                "renewCertificates" => RenewCertificates,
                "rotateSigningKey" => RotateSigningKey,
                "encryptSecrets" => EncryptSecrets,
                "restoreBackup" => RestoreBackup,
                "upgrade" => Upgrade,
            }
        }
    };
}
with_fault_types!(declare_any_action);

/// Matches every operation, with its `replace` bound to the given name.
macro_rules! operation_with {
    ($replace:ident) => {
        AnyAction::RotateCa(RotateCa { replace: Some($replace), .. })
            | AnyAction::RotateEtcdCa(RotateEtcdCa { replace: Some($replace), .. })
            | AnyAction::RenewCertificates(RenewCertificates { replace: Some($replace), .. })
            | AnyAction::RotateSigningKey(RotateSigningKey { replace: Some($replace), .. })
            | AnyAction::EncryptSecrets(EncryptSecrets { replace: Some($replace), .. })
            | AnyAction::RestoreBackup(RestoreBackup { replace: Some($replace), .. })
            | AnyAction::Upgrade(Upgrade { replace: Some($replace), .. })
    };
}

impl AnyAction {
    /// Whether the action only runs other steps, and so has no text in which variables are expanded.
    pub(crate) fn is_container(&self) -> bool {
        matches!(self, Self::Group(_) | Self::Parallel(_) | Self::Include(_))
    }

    /// The steps inside it that the scenario wrote.
    pub(crate) fn children(&self) -> &[Step] {
        match self {
            Self::Group(Group { steps, .. })
            | Self::Parallel(Parallel { steps })
            | Self::Include(Include { steps, .. })
            | operation_with!(steps) => steps,
            _ => &[],
        }
    }

    /// Returns the child steps that are written inline, with the name of their field.
    pub(crate) fn get_inline_children(&mut self) -> Option<(&'static str, &mut Vec<Step>)> {
        match self {
            Self::Group(Group { steps, .. }) | Self::Parallel(Parallel { steps }) => Some(("steps", steps)),
            operation_with!(steps) => Some(("replace", steps)),
            _ => None,
        }
    }
}
