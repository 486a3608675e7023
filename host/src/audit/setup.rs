//! Records the changes to the server's setup: its config files, its grants and its plugin files.
//!
//! A command records its change before it makes it. A change by any other program is found by
//! comparing the files with the snapshot in `setup.json`, so the first process that sees it records
//! it, even if no server was running at the time. The snapshot is saved last: a process that ends in
//! between causes a duplicate record, never a missing one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use file_manager_policy::Grant;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::entry::{AuditEntry, EventKind};
use super::log::AuditLog;
use crate::config::{AuditConfig, Directories, FileStamp, load_config_json, load_grants};
use crate::fs::write_atomically;
use crate::text::list_json_differences;

const SNAPSHOT_VERSION: u32 = 1;
const SNAPSHOT_FILE: &str = "setup.json";
const LOCK_FILE: &str = "setup.lock";
const INVALID_FILE: &str = "(not valid)";

/// The serialized keys are a stored format.
#[derive(PartialEq, Serialize, Deserialize)]
struct Snapshot {
    version: u32,
    is_audit_enabled: bool,
    /// By path: the keys of each config file and of `grants.toml`.
    files: BTreeMap<String, Value>,
    /// By file name.
    plugins: BTreeMap<String, PluginVersion>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct PluginVersion {
    /// Opaque. The file is hashed again only if this changes.
    stamp: String,
    /// Empty if the file is unreadable.
    sha256: String,
}

pub struct SetupAuditor<'a> {
    directories: &'a Directories,
    config: AuditConfig,
    log: AuditLog,
}

impl<'a> SetupAuditor<'a> {
    pub fn new(directories: &'a Directories, config: AuditConfig) -> Self {
        Self { directories, config, log: AuditLog::new(directories.audit_directory()) }
    }

    /// Records what other programs have changed since the last snapshot. An error is logged.
    pub fn record_external_changes(&self) {
        let previous = self.load_snapshot();
        // The usual case takes no lock, and writes nothing.
        if !self.is_recording(&previous) || self.take_snapshot(&previous) == previous {
            return;
        }
        let result = self.log.acquire_lock(LOCK_FILE).and_then(|_lock| self.record_differences());
        if let Err(error) = result {
            self.log.log_error(&error);
        }
    }

    /// Records `entry`, and only then calls `apply`, which changes the grants or the plugin files.
    pub fn record_and_apply(
        &self,
        entry: AuditEntry,
        apply: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.config.enabled {
            return apply();
        }
        let describe_refusal = || self.log.describe_refusal();
        let _lock = self.log.acquire_lock(LOCK_FILE).with_context(describe_refusal)?;
        let mut snapshot = self.record_differences().with_context(describe_refusal)?;
        self.log.announce_event(entry, self.config)?.conclude(apply())?;

        // A concurrent edit of a config file is left for the next comparison.
        let Snapshot { mut files, plugins, .. } = self.take_snapshot(&snapshot);
        let grants_file = format_path(&self.directories.grants_file());
        snapshot.files.remove(&grants_file);
        snapshot.files.extend(files.remove_entry(&grants_file));
        snapshot.plugins = plugins;
        if let Err(error) = self.save_snapshot(&snapshot) {
            self.log.log_error(&error);
        }
        Ok(())
    }

    /// The change that disables the log is the last one that it records.
    fn is_recording(&self, previous: &Snapshot) -> bool {
        self.config.enabled || previous.is_audit_enabled
    }

    /// Returns the new snapshot. The caller holds the lock.
    fn record_differences(&self) -> io::Result<Snapshot> {
        let previous = self.load_snapshot();
        let current = self.take_snapshot(&previous);
        let mut config = self.config;
        config.enabled = self.is_recording(&previous);
        let mut entries = list_file_events(&previous.files, &current.files);
        entries.extend(list_plugin_events(&previous.plugins, &current.plugins));
        for entry in entries {
            self.log.append_entry(entry, config)?;
        }
        if current != previous {
            self.save_snapshot(&current)?;
        }
        Ok(current)
    }

    fn take_snapshot(&self, previous: &Snapshot) -> Snapshot {
        let mut files = BTreeMap::new();
        let config_file = self.directories.config_file();
        for path in self.directories.admin_config_files().chain([&*config_file]) {
            files.extend(describe_config(path).map(|keys| (format_path(path), keys)));
        }
        let grants_file = format_path(&self.directories.grants_file());
        files.extend(describe_grants(self.directories).map(|keys| (grants_file, keys)));

        let mut plugins = BTreeMap::new();
        for path in self.directories.list_plugin_files() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let version = describe_plugin(&path, previous.plugins.get(&name));
            plugins.insert(name, version);
        }
        Snapshot {
            version: SNAPSHOT_VERSION,
            is_audit_enabled: self.config.enabled,
            files,
            plugins,
        }
    }

    /// A snapshot that is missing or unreadable counts as empty, so that everything is recorded anew.
    fn load_snapshot(&self) -> Snapshot {
        let bytes = fs::read(self.get_snapshot_path()).unwrap_or_default();
        let snapshot = serde_json::from_slice::<Snapshot>(&bytes).ok();
        snapshot.filter(|snapshot| snapshot.version == SNAPSHOT_VERSION).unwrap_or(Snapshot {
            version: SNAPSHOT_VERSION,
            is_audit_enabled: self.config.enabled || self.log.directory.exists(),
            files: BTreeMap::new(),
            plugins: BTreeMap::new(),
        })
    }

    fn save_snapshot(&self, snapshot: &Snapshot) -> io::Result<()> {
        write_atomically(&self.get_snapshot_path(), &[&serde_json::to_vec(snapshot)?])
    }

    fn get_snapshot_path(&self) -> PathBuf {
        self.log.directory.join(SNAPSHOT_FILE)
    }
}

fn format_path(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn hash_text(text: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(text)))
}

/// Returns `None` if the file does not exist. A tool's settings may hold secrets, so they are hashed.
fn describe_config(path: &Path) -> Option<Value> {
    let Ok(mut keys) = load_config_json(path).transpose()? else {
        return Some(INVALID_FILE.into());
    };
    let tools = keys.get_mut("tools").and_then(Value::as_object_mut);
    for tool in tools.into_iter().flat_map(|tools| tools.values_mut()) {
        if let Some(settings) = tool.get_mut("settings") {
            *settings = hash_text(&settings.to_string()).into();
        }
    }
    Some(keys)
}

/// Returns `None` if there are no grants.
fn describe_grants(directories: &Directories) -> Option<Value> {
    let Ok(mut grants) = load_grants(directories) else { return Some(INVALID_FILE.into()) };
    for grant in grants.tools.values_mut() {
        if let Grant::Granted { manifest: Some(manifest), .. } = grant {
            *manifest = hash_text(manifest);
        }
    }
    (!grants.tools.is_empty()).then(|| json!({ "tools": grants.tools }))
}

fn describe_plugin(path: &Path, previous: Option<&PluginVersion>) -> PluginVersion {
    let Ok(stamp) = FileStamp::from_path(path) else {
        return PluginVersion { stamp: String::new(), sha256: String::new() };
    };
    let stamp = format!("{stamp:?}");
    if let Some(previous) =
        previous.filter(|previous| previous.stamp == stamp && !previous.sha256.is_empty())
    {
        return previous.clone();
    }
    PluginVersion { stamp, sha256: hash_file(path).unwrap_or_default() }
}

/// Streams the file, since its size has not been checked.
fn hash_file(path: &Path) -> io::Result<String> {
    let mut reader = io::BufReader::with_capacity(1 << 16, fs::File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = io::BufRead::fill_buf(&mut reader)?;
        let length = chunk.len();
        if length == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        io::BufRead::consume(&mut reader, length);
    }
}

fn list_file_events(
    previous: &BTreeMap<String, Value>,
    current: &BTreeMap<String, Value>,
) -> Vec<AuditEntry> {
    let no_keys = json!({});
    let mut entries = Vec::new();
    for path in BTreeSet::from_iter(previous.keys().chain(current.keys())) {
        let [old, new] = [previous, current].map(|files| files.get(path).unwrap_or(&no_keys));
        let differences = list_json_differences(old, new);
        if !differences.is_empty() {
            entries.push(AuditEntry::for_event(EventKind::Config, path, &differences.join("\n")));
        }
    }
    entries
}

fn list_plugin_events(
    previous: &BTreeMap<String, PluginVersion>,
    current: &BTreeMap<String, PluginVersion>,
) -> Vec<AuditEntry> {
    let mut entries = Vec::new();
    for name in BTreeSet::from_iter(previous.keys().chain(current.keys())) {
        let [old, new] = [previous, current].map(|plugins| Some(&plugins.get(name)?.sha256));
        let (digest, detail) = match (old, new) {
            (None, Some(new)) => (new, "added".into()),
            (Some(old), None) => (old, "removed".into()),
            (Some(old), Some(new)) if old != new => (new, format!("replaced {old}")),
            _ => continue,
        };
        let entry = AuditEntry::for_event(EventKind::Plugin, name, &detail);
        entries.push(AuditEntry { digest: digest.clone(), ..entry });
    }
    entries
}
