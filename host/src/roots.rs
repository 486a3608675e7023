//! The directories that a server serves, and the mapping between sandbox paths and root paths.

use std::io;
use std::ops::Deref;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use file_manager_policy::{RootPath, join_paths, strip_directory};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::confinement;
use crate::fs::{Directory, SymlinkCache, platform};

/// How long a call waits for another call that is opening the same root.
const PREOPEN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_SYMLINK_COUNT: u32 = 40;

#[derive(Deserialize)]
pub struct Root {
    pub name: String,
    /// Canonical, so it contains no symlink.
    pub path: PathBuf,
    /// As the user wrote it, made absolute.
    pub configured_path: PathBuf,
    pub is_writable: bool,
    /// Why the root could not be opened at startup. `path` is then where it is expected to appear.
    #[serde(skip)]
    pub startup_error: Option<io::Error>,
    /// Held while the root is being opened, so that a stalled root blocks only one call.
    #[serde(skip)]
    preopen_lock: Mutex<()>,
    #[serde(skip)]
    is_stalled: AtomicBool,
    #[serde(skip)]
    pub symlink_cache: SymlinkCache,
}

impl Root {
    /// Parses `[NAME=]DIR[:ro]`, and opens it as [`Self::open_or_defer`] does.
    pub fn parse(argument: &str) -> Result<Self> {
        let is_writable = !argument.ends_with(":ro");
        let argument = argument.trim_suffix(":ro");
        if let Some((name, directory)) = argument.split_once('=')
            && !name.contains(['/', '\\'])
            && !Path::new(argument).exists()
        {
            return Ok(Self { name: name.into(), ..Self::open_or_defer(directory, is_writable)? });
        }
        Self::open_or_defer(argument, is_writable)
    }

    pub fn open(directory: &str, is_writable: bool) -> Result<Self> {
        let root = Self::open_or_defer(directory, is_writable)?;
        root.ensure_opened()?;
        Ok(root)
    }

    /// Also accepts a directory that cannot be opened now, such as one on a disconnected disk.
    pub fn open_or_defer(directory: &str, is_writable: bool) -> Result<Self> {
        ensure!(
            !directory.contains("${"),
            "the root {directory} contains a variable that the client did not expand; give a full path"
        );
        // No shell expands the arguments in a client's config.
        let configured_path =
            path::absolute(expand_home(directory)).context("a root cannot be empty")?;
        let (path, startup_error) = match dunce::canonicalize(&configured_path) {
            Ok(path) => (path, None),
            Err(error) => (predict_canonical_path(&configured_path), Some(error)),
        };
        ensure!(
            startup_error.is_some() || path.is_dir(),
            "the root {} is not a directory",
            configured_path.display()
        );
        ensure!(path.to_str().is_some(), "the path of the root {} is not UTF-8", path.display());
        let name = configured_path.file_name().or(path.file_name()).unwrap_or("root".as_ref());
        Ok(Self {
            name: name.to_string_lossy().into(),
            path,
            configured_path,
            is_writable,
            startup_error,
            preopen_lock: Mutex::default(),
            is_stalled: AtomicBool::default(),
            symlink_cache: SymlinkCache::default(),
        })
    }

    fn ensure_opened(&self) -> Result<()> {
        if let Some(error) = &self.startup_error {
            bail!("cannot open the root {}: {error}", self.configured_path.display());
        }
        Ok(())
    }

    /// Opens the root for one instance.
    pub fn preopen(&self, is_writable: bool) -> io::Result<Directory> {
        let is_stalled = self.is_stalled.load(Ordering::Relaxed);
        let timeout = if is_stalled { Duration::ZERO } else { PREOPEN_TIMEOUT };
        let lock = self.preopen_lock.try_lock_for(timeout);
        self.is_stalled.store(lock.is_none(), Ordering::Relaxed);
        if lock.is_none() {
            return Err(io::Error::other("its filesystem is not responding"));
        }
        if self.startup_error.is_some() {
            self.check_canonical_path()?;
        }
        if confinement::is_root_replaced(&self.path) {
            return Err(io::Error::other("it was replaced or mounted again; repeat the call"));
        }
        Directory::preopen(&self.path, is_writable)
    }

    /// The overlap check and the rules apply to `path`, so the root must not lead elsewhere.
    fn check_canonical_path(&self) -> io::Result<()> {
        if dunce::canonicalize(&self.configured_path)? != self.path {
            return Err(io::Error::other("its canonical path has changed; restart the server"));
        }
        Ok(())
    }

    /// Returns a canonical host path relative to this root, or `None` if it lies outside.
    pub fn to_relative_path(&self, host_path: &Path) -> Option<String> {
        let relative_path = host_path.strip_prefix(&self.path).ok()?;
        Some(platform::normalize_separators(relative_path.to_string_lossy().into()))
    }
}

/// Returns the canonical path that `path` will have once its missing components exist.
pub fn predict_canonical_path(path: &Path) -> PathBuf {
    resolve_existing_prefix(path, MAX_SYMLINK_COUNT)
}

fn resolve_existing_prefix(path: &Path, max_symlink_count: u32) -> PathBuf {
    if let Ok(canonical_path) = dunce::canonicalize(path) {
        return canonical_path;
    }
    let Some(parent) = path.parent() else { return path.into() };
    let Some(name) = path.file_name() else { return path.into() };
    if max_symlink_count > 0
        && let Ok(target) = path.read_link()
    {
        return resolve_existing_prefix(&parent.join(target), max_symlink_count - 1);
    }
    resolve_existing_prefix(parent, max_symlink_count).join(name)
}

pub fn expand_home(path: &str) -> PathBuf {
    let relative_path = if path == "~" { Some("") } else { path.strip_prefix("~/") };
    match (relative_path, std::env::home_dir()) {
        (Some(relative_path), Some(home)) => home.join(relative_path),
        _ => path.into(),
    }
}

/// Invariant: the names are distinct, no root contains another, and one was opened at startup.
#[derive(Default)]
pub struct Roots(Vec<Root>);

impl Roots {
    pub fn new(roots: Vec<Root>) -> Result<Self> {
        if roots.iter().all(|root| root.startup_error.is_some()) {
            roots.iter().try_for_each(Root::ensure_opened)?;
        }
        for (index, root) in roots.iter().enumerate() {
            let name = &root.name;
            ensure!(!matches!(name.as_str(), "" | "." | ".."), "{name:?} cannot name a root");
            for other in &roots[..index] {
                ensure!(
                    other.name != *name,
                    "two roots are named {name}; name them with --root NAME=DIR"
                );
                // The outer root would bypass the rules of the inner one.
                let overlaps =
                    root.path.starts_with(&other.path) || other.path.starts_with(&root.path);
                ensure!(
                    !overlaps,
                    "the roots {} and {name} overlap; give only the outer one",
                    other.name
                );
            }
        }
        Ok(Self(roots))
    }

    /// Describes the roots to a child process.
    pub fn to_json(&self) -> String {
        let describe = |root: &Root| {
            let configured_path = root.configured_path.to_string_lossy();
            json!({
                "name": root.name,
                "path": root.path,
                "configured_path": configured_path,
                "is_writable": root.is_writable,
            })
        };
        Value::from_iter(self.iter().map(describe)).to_string()
    }

    /// Parses the result of [`Self::to_json`], without accessing the filesystem.
    pub fn from_json(json: &str) -> Result<Self> {
        Ok(Self(serde_json::from_str(json)?))
    }

    /// Marks each root as unavailable whose configured path no longer leads to its canonical path.
    pub fn check_paths(&mut self) {
        for root in &mut self.0 {
            root.startup_error = root.check_canonical_path().err();
        }
    }

    pub fn any_writable(&self) -> bool {
        self.iter().any(|root| root.is_writable)
    }

    /// Returns the first component of the sandbox paths in a root: its name, if there are several.
    pub fn get_prefix(&self, root_index: usize) -> &str {
        if self.len() > 1 { &self[root_index].name } else { "" }
    }

    /// Splits a sandbox path into its root and the remainder, which is not normalized.
    pub fn locate<'a>(&self, sandbox_path: &'a str) -> Option<(RootPath, &'a str)> {
        (0..self.len()).find_map(|index| {
            let relative_path = strip_directory(self.get_prefix(index), sandbox_path)?;
            Some((RootPath::root(index), relative_path))
        })
    }

    /// Returns the sandbox path of `path`.
    pub fn format_path(&self, path: &RootPath) -> String {
        let sandbox_path = join_paths(self.get_prefix(path.root_index()), path.as_str());
        if sandbox_path.is_empty() { ".".into() } else { sandbox_path }
    }
}

impl Deref for Roots {
    type Target = [Root];

    fn deref(&self) -> &[Root] {
        &self.0
    }
}
