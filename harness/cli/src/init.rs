//! `unkind init`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use unkind::{Error, Result, system::System};

use crate::{arguments::word, overrides::canonicalize, print_stdout};

/// Returns the path from the directory `base` to `target`. Both are canonical.
fn compute_relative_path(base: &Path, target: &Path) -> PathBuf {
    let common_count = base.components().zip(target.components()).take_while(|(left, right)| left == right).count();
    let parents = base.components().skip(common_count).map(|_| std::path::Component::ParentDir);
    let path: PathBuf = parents.chain(target.components().skip(common_count)).collect();
    if path.as_os_str().is_empty() { ".".into() } else { path }
}

pub fn create_system_file(release_path: &Path, output_path: &Path) -> Result<()> {
    let output_directory =
        output_path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let relative_path = compute_relative_path(&canonicalize(output_directory)?, &canonicalize(release_path)?);
    let text = System::generate_file(release_path, &relative_path)?;
    File::create_new(output_path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        Error::invalid(format!("cannot create {}: {error}", output_path.display()))
            .with_hint("choose another file with --out")
    })?;
    let file = word(&output_path.to_string_lossy());
    print_stdout(format!("wrote {file}; try `unkind qualify {file} --only etcd-restart`"));
    Ok(())
}
