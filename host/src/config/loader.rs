//! Loads the administrator's and the user's `config.toml` and `grants.toml`, and builds the policy from them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use file_manager_policy::{Grants, KnownPlugins, Policy, RootPolicy};

use super::directories::Directories;
use super::file::Config;
use super::file_stamp::FileStamp;
use super::known_plugins::{load_known_plugins, update_known_plugins};
use super::tool_settings::convert_to_json;
use crate::confinement;
use crate::roots::{Root, Roots};

/// The subdirectories of the server's home that cannot be, or contain, a root.
const INTERNAL_SUBDIRECTORIES: [&str; 4] = ["plugins", "cache", "history", "audit"];

/// A snapshot of the config and the grants.
pub struct Settings {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    /// `None` if `grants.toml` is unreadable or invalid. No drop-in tool runs in that state.
    pub grants: Option<Grants>,
    /// `None` if its file is unreadable or invalid. Only granted drop-in tools run in that state.
    pub known_plugins: Option<KnownPlugins>,
    stamps: SourceStamps,
}

impl Settings {
    /// Fails if `config.toml` is invalid, or if a root is inside the server's own directories.
    pub fn load(directories: &Directories, roots: &Roots) -> Result<Self> {
        // Read before the files, so that a concurrent change leaves this snapshot stale.
        let stamps = SourceStamps::read(directories);
        let config = load_config(directories, roots)?;
        let reserved_paths: Vec<_> = directories
            .list_reserved_paths()
            .iter()
            .flat_map(|path| list_path_aliases(path))
            .collect();
        let root_policies = roots
            .iter()
            .map(|root| build_root_policy(root, &reserved_paths))
            .collect::<Result<Vec<_>>>()?;
        let policy = Policy::new(&config.deny, &root_policies)
            .with_context(|| format!("{} is not valid", directories.config_file().display()))?;
        Ok(Self {
            config: Arc::new(config),
            policy: Arc::new(policy),
            grants: log_error(load_grants(directories)),
            known_plugins: log_error(load_known_plugins(&directories.known_plugins_file())),
            stamps,
        })
    }

    pub fn is_stale(&self, directories: &Directories) -> bool {
        self.stamps != SourceStamps::read(directories)
    }

    /// If the new config is invalid, denies every path until it is repaired, since it may hold a
    /// new deny rule. The other settings keep their values, and the grants are still reloaded.
    pub fn reload(&mut self, directories: &Directories, roots: &Roots) {
        let stamps = SourceStamps::read(directories);
        match Self::load(directories, roots) {
            Ok(settings) => *self = settings,
            Err(error) => {
                tracing::error!("{error:#}. Every path is denied until that is repaired.");
                self.stamps = stamps;
                self.policy = self.policy.to_suspended().into();
                self.grants = log_error(load_grants(directories));
            }
        }
    }

    /// Applies `update` to the known plugins, and to their file if that changes them.
    pub fn record_plugins(
        &mut self,
        directories: &Directories,
        update: impl Fn(&mut KnownPlugins),
    ) {
        let Some(known_plugins) = &mut self.known_plugins else { return };
        let previous = known_plugins.clone();
        update(known_plugins);
        if *known_plugins != previous {
            let path = directories.known_plugins_file();
            let result = update_known_plugins(&path, update);
            log_error(result.with_context(|| format!("cannot update {}", path.display())));
        }
    }
}

/// Identifies the version of each input of [`Settings`].
#[derive(PartialEq)]
struct SourceStamps {
    admin_config_files: Vec<Option<FileStamp>>,
    config_file: Option<FileStamp>,
    grants_file: Option<FileStamp>,
    known_plugins_file: Option<FileStamp>,
    /// An input because the target of a symlinked plugin is a reserved path.
    plugin_directory: Option<SystemTime>,
}

impl SourceStamps {
    fn read(directories: &Directories) -> Self {
        let plugin_metadata = directories.plugin_directory().metadata();
        let admin_files = directories.admin_config_files();
        Self {
            admin_config_files: admin_files.map(|path| FileStamp::from_path(path).ok()).collect(),
            config_file: FileStamp::from_path(&directories.config_file()).ok(),
            grants_file: FileStamp::from_path(&directories.grants_file()).ok(),
            known_plugins_file: FileStamp::from_path(&directories.known_plugins_file()).ok(),
            plugin_directory: plugin_metadata.and_then(|metadata| metadata.modified()).ok(),
        }
    }
}

/// Returns the user's config, narrowed to each administrator's config that exists.
pub fn load_config(directories: &Directories, roots: &Roots) -> Result<Config> {
    let mut bound = None;
    for path in directories.admin_config_files() {
        let Some(text) = read_text(path)? else {
            ensure!(
                !directories.is_required_config(path),
                "the administrator's config {} does not exist",
                path.display()
            );
            continue;
        };
        let mut config = parse_config(path, &text, roots, bound)?;
        // Compiled here, so that an invalid glob is attributed to this file.
        Policy::new(&config.deny, &[])
            .with_context(|| format!("{} is not valid", path.display()))?;
        config.admin_files.push(path.into());
        bound = Some(config);
    }
    let path = directories.config_file();
    parse_config(&path, &read_text(&path)?.unwrap_or_default(), roots, bound)
}

fn parse_config(path: &Path, text: &str, roots: &Roots, bound: Option<Config>) -> Result<Config> {
    let parse = || {
        let mut config = Config::parse(text)?;
        reject_host_paths(&config, roots)?;
        if let Some(bound) = bound {
            config.narrow_to(bound, &toml::from_str(text)?, path);
        }
        anyhow::Ok(config)
    };
    parse().with_context(|| format!("{} is not valid", path.display()))
}

/// Returns the keys of a valid config file as they were written, or `None` if it does not exist.
pub fn load_config_json(path: &Path) -> Result<Option<serde_json::Value>> {
    parse_file_or_default(path, |text| {
        Config::parse(text)?;
        Ok(Some(convert_to_json(toml::from_str::<toml::Table>(text)?.into())?))
    })
}

/// Returns empty grants if `grants.toml` does not exist.
pub fn load_grants(directories: &Directories) -> Result<Grants> {
    parse_file_or_default(&directories.grants_file(), |text| Ok(toml::from_str(text)?))
}

fn log_error<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::error!("{error:#}")).ok()
}

/// A leading `/` anchors a deny glob at the root, so a host path would silently match nothing.
fn reject_host_paths(config: &Config, roots: &Roots) -> Result<()> {
    let root_paths = roots.iter().flat_map(|root| [&root.path, &root.configured_path]);
    // Under the root `/app`, the glob `/app/x` is as likely to mean `app/x`.
    for root_path in root_paths.filter(|path| path.components().count() > 2) {
        for glob in config.deny.rules.iter().flat_map(|rule| &rule.paths) {
            ensure!(
                !Path::new(glob).starts_with(root_path),
                "the deny glob {glob:?} is a host path; write it relative to the root"
            );
        }
    }
    Ok(())
}

pub(super) fn parse_file_or_default<T: Default>(
    path: &Path,
    parse: fn(&str) -> Result<T>,
) -> Result<T> {
    let Some(text) = read_text(path)? else { return Ok(T::default()) };
    parse(&text).with_context(|| format!("{} is not valid", path.display()))
}

/// Returns `None` if the file does not exist.
fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match confinement::read_own_file(path) {
        Ok(bytes) => bytes,
        Err(error) => {
            let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
            // A dangling symlink is an error: the defaults would silently drop the user's rules.
            if is_missing && !path.is_symlink() {
                return Ok(None);
            }
            return Err(error).with_context(|| format!("cannot read {}", path.display()));
        }
    };
    // `decode` honours a byte order mark.
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!has_errors, "{} is not valid {}; save it as UTF-8", path.display(), encoding.name());
    Ok(Some(text.into()))
}

/// Returns `path` with each of its ancestors canonicalized in turn: its real location, and the
/// location of every symlink that leads to it. `path` need not exist.
fn list_path_aliases(path: &Path) -> Vec<PathBuf> {
    let mut aliases = Vec::new();
    for ancestor in path.ancestors() {
        let Ok(canonical) = dunce::canonicalize(ancestor) else { continue };
        let suffix = path.strip_prefix(ancestor).unwrap_or(path);
        aliases.push(canonical.components().chain(suffix.components()).collect());
        if canonical == ancestor {
            break;
        }
    }
    aliases.dedup();
    aliases
}

fn build_root_policy(root: &Root, reserved_paths: &[PathBuf]) -> Result<RootPolicy> {
    for reserved_path in reserved_paths {
        let is_internal = root.path == *reserved_path
            || INTERNAL_SUBDIRECTORIES
                .iter()
                .any(|name| root.path.starts_with(reserved_path.join(name)));
        ensure!(
            !is_internal,
            "the root {} is part of the server's home, {}; serve another directory",
            root.path.display(),
            reserved_path.display()
        );
    }
    Ok(RootPolicy {
        is_writable: root.is_writable,
        directory_name: root.path.file_name().unwrap_or_default().to_string_lossy().into(),
        reserved_paths: reserved_paths
            .iter()
            .filter_map(|path| root.to_relative_path(path))
            .collect(),
    })
}
