//! Day-2 operations. Each is a list of phases made of public small steps, and ends with a verification of its effect.

mod commands;
mod encryption;
mod etcd_backup;
mod etcd_ca;
mod phase_context;
mod phases;
mod renewal;
mod root_ca;
mod signing_key;
mod upgrade;

pub use encryption::EncryptSecrets;
pub use etcd_backup::RestoreBackup;
pub use etcd_ca::RotateEtcdCa;
pub use renewal::RenewCertificates;
pub use root_ca::RotateCa;
pub use signing_key::RotateSigningKey;
pub use upgrade::Upgrade;

const PKI_DIRECTORY: &str = "/etc/kubernetes/pki";
/// The directory of the operations' files. The control plane's pods have it mounted.
const WORK_DIRECTORY: &str = "/etc/kubernetes/pki/rotation";
