//! Snapshots on disk. Each is one file, written whole and checked when read, so processes share them freely.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{ClusterProvisioner, kind, snapshot::Snapshot};
use crate::{
    host::directories,
    model::{ErrorContext, Result, digest},
};

/// Changes when a release takes or restores snapshots differently.
const FORMAT: &str = "5";
const MAX_TOTAL_BYTES: u64 = 512 << 20;
/// Far below the one-year validity of kubeadm's certificates.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_MOUNTED_BYTES: u64 = 16 << 20;
const MAX_MOUNTED_FILES: usize = 1000;
const CHECKSUM_LENGTH: usize = 64;

impl ClusterProvisioner<'_> {
    /// Returns the key of the empty cluster's snapshot, followed by that of each layer of the system. Each is a digest
    /// of every input. It returns `None` if the cluster's state may be outside what a snapshot includes.
    pub(super) async fn compute_snapshot_keys(&self) -> Result<Option<Vec<String>>> {
        let topology = &self.order.topology;
        if topology.has_custom_etcd_directory() {
            self.recorder.progress("no snapshot is used: this config moves etcd's data directory");
            return Ok(None);
        }
        let Some(mounted) = read_mounted_files(&topology.config, &topology.directory) else {
            self.recorder.progress("no snapshot is used: this config's extraMounts may hold the cluster's own state");
            return Ok(None);
        };
        let kind = fs::metadata(kind::locate_kind()?).or_inconclusive("reading the kind binary")?;
        let engine = self.engine.get_info().await?;
        let inputs = format!(
            "{:?}",
            (
                (FORMAT, env!("CARGO_PKG_VERSION"), kind::ADAPTER),
                (&self.image.id, topology.config.to_string(), self.order.egress, self.build_proxy_variables()),
                (kind.len(), kind.modified().ok(), Vec::from_iter(self.other_images.values().map(|image| &image.id))),
                format_args!("{}", engine.fingerprint),
            )
        );
        let base = digest([inputs.into_bytes()].into_iter().chain(mounted));
        let layer_digests = [""].into_iter().chain(self.initializer.list_layer_digests());
        Ok(Some(layer_digests.map(|layer_digest| digest([&base, layer_digest])[..32].into()).collect()))
    }
}

/// Returns the paths and contents of the host's files that `config` mounts.
fn read_mounted_files(config: &serde_json::Value, directory: &Path) -> Option<Vec<Vec<u8>>> {
    let mut pending = Vec::new();
    for mount in
        config["nodes"].as_array().into_iter().flatten().filter_map(|node| node["extraMounts"].as_array()).flatten()
    {
        let target = Path::new(mount["containerPath"].as_str()?);
        if [
            "/var/lib/etcd",
            "/var/lib/kubelet",
            "/var/lib/containerd",
            "/etc/kubernetes/pki",
            "/etc/kubernetes/manifests",
        ]
        .iter()
        .any(|state| Path::new(state).starts_with(target))
        {
            return None;
        }
        pending.push(directory.join(mount["hostPath"].as_str()?));
    }
    let (mut parts, mut bytes) = (Vec::new(), 0);
    while let Some(path) = pending.pop() {
        parts.push(path.as_os_str().as_encoded_bytes().to_vec());
        if path.is_dir() {
            let entries = fs::read_dir(&path).ok()?.flatten().take(MAX_MOUNTED_FILES + 1);
            let mut entries: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            entries.sort();
            pending.extend(entries);
        } else if path.is_file() {
            bytes += path.metadata().ok()?.len();
            parts.push(fs::read((bytes <= MAX_MOUNTED_BYTES).then_some(&path)?).ok()?);
        }
        if parts.len() + pending.len() > 2 * MAX_MOUNTED_FILES {
            return None;
        }
    }
    Some(parts)
}

/// Returns `None` if the snapshot is missing, corrupt or older than `MAX_AGE`.
pub(super) fn load_snapshot(key: &str) -> Option<Snapshot> {
    let path = directories::create_private_directory("snapshots").ok()?.join(key);
    let snapshot = decode_snapshot(&fs::read(&path).ok()?)?;
    let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
    SystemTime::from(snapshot.creation_time).elapsed().is_ok_and(|age| age < MAX_AGE).then_some(snapshot)
}

pub(super) fn store_snapshot(key: &str, snapshot: &Snapshot) -> Result<()> {
    let directory = directories::create_private_directory("snapshots")?;
    let encoded = encode_snapshot(snapshot).or_inconclusive("packing the snapshot")?;
    evict_entries(&directory, MAX_TOTAL_BYTES.saturating_sub(encoded.len() as u64));
    directories::write_atomically(&directory.join(key), encoded, 0o600)
}

pub(super) fn evict_snapshot(key: &str) {
    let _ = directories::get_cache_root().map(|root| fs::remove_file(root.join("snapshots").join(key)));
}

/// Removes every snapshot, and returns how many there were.
pub fn clear_snapshots() -> Result<usize> {
    Ok(evict_entries(&directories::create_private_directory("snapshots")?, 0))
}

/// Removes the least recently used entries until the rest fit in `max_bytes`, and returns their count.
fn evict_entries(directory: &Path, max_bytes: u64) -> usize {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    let mut used = 0;
    entries.retain(|(metadata, _)| {
        used += metadata.len().max(1);
        used > max_bytes
    });
    entries.iter().filter(|(_, path)| fs::remove_file(path).is_ok()).count()
}

/// A checksum, then a tar archive of the description and of each file.
fn encode_snapshot(snapshot: &Snapshot) -> std::io::Result<Vec<u8>> {
    let description = serde_json::to_vec(snapshot)?;
    let mut archive = tar::Builder::new(Vec::new());
    let contents = snapshot.containers.iter().flat_map(|container| &container.contents);
    for (index, content) in [&description].into_iter().chain(contents).enumerate() {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, index.to_string(), content.as_slice())?;
    }
    let archive = archive.into_inner()?;
    Ok([digest([&archive]).into_bytes(), archive].concat())
}

fn decode_snapshot(stored: &[u8]) -> Option<Snapshot> {
    let (_, archive) =
        stored.split_at_checked(CHECKSUM_LENGTH).filter(|(sum, rest)| digest([rest]).as_bytes() == *sum)?;
    let mut archive = tar::Archive::new(archive);
    let mut contents = archive.entries().ok()?.map(|entry| {
        let mut content = Vec::new();
        entry.ok()?.read_to_end(&mut content).ok().map(|_| content)
    });
    let mut snapshot: Snapshot = serde_json::from_slice(&contents.next()??).ok()?;
    for container in &mut snapshot.containers {
        container.contents = container.paths.iter().map(|_| contents.next()?).collect::<Option<_>>()?;
    }
    Some(snapshot)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::snapshot::SavedContainer, *};

    #[test]
    fn corrupt_or_truncated_entry_is_not_loaded() {
        let node = SavedContainer {
            name: "n".into(),
            spec: Default::default(),
            paths: vec!["/a".into()],
            contents: vec![vec![7; 900]],
        };
        let mut stored = encode_snapshot(&Snapshot {
            creation_time: jiff::Timestamp::now(),
            admin_kubeconfig: "k".into(),
            containers: vec![node],
            image_ids: Default::default(),
        })
        .unwrap();
        assert_eq!(decode_snapshot(&stored).unwrap().containers[0].contents, [vec![7; 900]]);
        assert!(decode_snapshot(&stored[..stored.len() - 1]).is_none() && decode_snapshot(&[]).is_none());
        *stored.iter_mut().rfind(|byte| **byte == 7).unwrap() = 8;
        assert!(decode_snapshot(&stored).is_none());
    }

    #[test]
    fn least_recently_used_entries_are_evicted_first() {
        let directory = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 30), ("new", 10), ("middle", 20)] {
            fs::write(directory.path().join(name), [0; 100]).unwrap();
            File::open(directory.path().join(name))
                .unwrap()
                .set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
        }
        assert_eq!(evict_entries(directory.path(), 250), 1);
        assert!(!directory.path().join("old").exists());
    }

    #[test]
    fn mounted_files_change_the_key_and_mounted_state_disables_it() {
        let directory = tempfile::tempdir().unwrap();
        let mounted = |target: &str, content: &str| {
            fs::write(directory.path().join("policy"), content).unwrap();
            read_mounted_files(
                &json!({"nodes": [{"extraMounts": [{"hostPath": ".", "containerPath": target}]}]}),
                directory.path(),
            )
        };
        assert_ne!(mounted("/audit", "a").unwrap(), mounted("/audit", "b").unwrap());
        assert_eq!(mounted("/var/lib", "a"), None);
    }
}
