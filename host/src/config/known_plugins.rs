//! Reads and updates `known-plugins.toml`.

use std::path::Path;

use anyhow::Result;
use file_manager_policy::KnownPlugins;

use super::loader::parse_file_or_default;
use crate::fs::{open_or_create, write_atomically};

/// Returns no plugins if the file does not exist.
pub(super) fn load_known_plugins(path: &Path) -> Result<KnownPlugins> {
    parse_file_or_default(path, |text| Ok(toml::from_str(text)?))
}

/// Holds a lock file across the read and the write, so that no concurrent update is lost.
pub fn update_known_plugins(path: &Path, update: impl Fn(&mut KnownPlugins)) -> Result<()> {
    let lock = open_or_create(&path.with_extension("lock"))?;
    lock.lock()?;
    let mut known_plugins = load_known_plugins(path)?;
    update(&mut known_plugins);
    Ok(write_atomically(path, &[toml::to_string(&known_plugins)?.as_bytes()])?)
}
