//! unkind's private directory, and locks that hold between processes.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::model::{Error, ErrorContext, Result};

pub(crate) fn get_cache_root() -> Result<PathBuf> {
    let chosen = std::env::var_os("UNKIND_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("unkind")));
    let root =
        root.ok_or_else(|| Error::inconclusive("this user has no cache directory").with_hint("set UNKIND_CACHE"))?;
    std::path::absolute(root).or_inconclusive("finding the cache directory")
}

/// Returns the directory that has one subdirectory for each resource group.
pub(crate) fn get_groups_directory() -> Result<PathBuf> {
    Ok(get_cache_root()?.join("groups"))
}

/// A directory in the cache that only this user can enter: snapshots and kubeconfigs hold keys.
pub(crate) fn create_private_directory(name: impl AsRef<Path>) -> Result<PathBuf> {
    let path = get_cache_root()?.join(name);
    DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(|error| build_write_error(&path, error))?;
    Ok(path)
}

/// Creates a private directory that is removed when it is dropped, or as an orphan if this process is killed.
pub(crate) fn create_temporary_directory() -> Result<tempfile::TempDir> {
    let parent = create_private_directory(get_groups_directory()?)?;
    let directory = tempfile::Builder::new().prefix("temporary-").tempdir_in(&parent);
    let directory = directory.map_err(|error| build_write_error(&parent, error))?;
    write_atomically(&directory.path().join("owner"), super::owner::get_process_owner(), 0o600).map(|()| directory)
}

pub(crate) fn build_write_error(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::inconclusive(format!("cannot write {}: {cause}", path.display()))
        .with_hint("free some space there or choose another directory (--out for results, UNKIND_CACHE for the cache)")
}

/// Replaces a file so that readers see all of it or none.
pub(crate) fn write_atomically(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(content.as_ref())?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| build_write_error(path, error))
}

/// Returns `None` if the file does not exist.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let context = format!("reading {}", path.display());
    match fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        result => serde_json::from_slice(&result.or_inconclusive(&context)?).map(Some).or_inconclusive(context),
    }
}

/// Locks `directory` until the file is dropped. Returns `None` if another owner holds the lock.
pub(crate) async fn lock_directory(directory: &Path) -> Result<Option<File>> {
    // A child process holds a released lock between its fork and its exec.
    const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
    let file = File::open(directory).or_inconclusive(format_args!("opening {}", directory.display()))?;
    tokio::time::timeout(LOCK_TIMEOUT, wait_for_lock(file, directory, || ())).await.ok().transpose()
}

/// Takes the named lock until the file is dropped. `on_wait` is called if someone else has it.
pub(crate) async fn acquire_lock(name: &str, on_wait: impl FnOnce()) -> Result<File> {
    let path = create_private_directory("locks")?.join(name);
    let file = File::create(&path).map_err(|error| build_write_error(&path, error))?;
    wait_for_lock(file, &path, on_wait).await
}

async fn wait_for_lock(file: File, path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let mut on_wait = Some(on_wait);
    loop {
        // A blocking lock could not be interrupted.
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => on_wait.take().into_iter().for_each(|callback| callback()),
            Err(TryLockError::Error(error)) => return Err(build_write_error(path, error)),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
