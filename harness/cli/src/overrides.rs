//! Applies the command line's options to the parts of a System.

use std::path::{Path, PathBuf};

use unkind::{
    Error, Result,
    steps::Install,
    system::{Parts, System},
};

use crate::arguments::{ChartOptions, word};

pub fn canonicalize(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))
}

/// Makes `install` take its release from `location`, which is a path or an `oci://` reference.
fn replace_source(install: &mut Install, location: &Path) -> Result<()> {
    let reference = location.to_str().filter(|location| location.starts_with("oci://"));
    install.path = if reference.is_some() { PathBuf::new() } else { canonicalize(location)? };
    install.plain_http.take_if(|_| reference.is_none());
    install.chart = reference.map(String::from);
    (install.repository, install.version) = (None, None);
    (install.command, install.uninstall_command, install.inputs) = (None, None, None);
    Ok(())
}

impl ChartOptions {
    /// Replaces the source of the selected part with `install`, and that of its previous release with `from`.
    pub fn apply_sources(&self, system: &mut System, install: Option<&Path>, from: Option<&Path>) -> Result<()> {
        if let Some(location) = install {
            let parts = system.install.get_or_insert_with(|| Install::new("").into());
            replace_source(parts.select_part(self.part.as_deref())?, location)?;
        }
        let Some((location, parts)) = from.zip(system.install.as_mut()) else { return Ok(()) };
        let has_one_part = parts.select_part(None).is_ok();
        let part = parts.select_part(self.part.as_deref())?;
        // The previous release takes the values of the new one, unless the file has its own.
        let mut previous_parts = system.from.take().unwrap_or_else(|| part.clone().into());
        replace_source(previous_parts.select_part(part.name.as_deref().filter(|_| !has_one_part))?, location)?;
        system.from = Some(previous_parts);
        Ok(())
    }

    /// Adds `--values` and `--set` to the selected one of `parts`.
    pub fn apply_values(&self, parts: Option<&mut Parts>) -> Result<()> {
        let has_values = !self.set.is_empty() || !self.values.is_empty();
        if !has_values && self.part.is_none() {
            return Ok(());
        }
        let parts = parts.ok_or_else(|| Error::invalid("--set, --values and --part need a system with `install`"))?;
        let install = parts.select_part(self.part.as_deref())?;
        for file in &self.values {
            install.values.get_or_insert_default().push(canonicalize(file)?);
        }
        if !self.set.is_empty() {
            install.set = Some(install.set.take().into_iter().chain([self.set.clone().into()]).collect());
        }
        Ok(())
    }

    /// Returns the options for a rerun command. A value of `--set` may be a secret, so it is left out.
    pub fn format_options(&self) -> String {
        let part = self.part.iter().map(|name| format!(" --part {}", word(name)));
        let values = self.values.iter().map(|file| format!(" --values {}", word(&file.to_string_lossy())));
        let keys = self.set.iter().map(|assignment| assignment.split('=').next().unwrap_or_default());
        part.chain(values).chain(keys.map(|key| format!(" --set {}=...", word(key)))).collect()
    }
}
