//! What all instances of one call share.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};

use file_manager_policy::Authorizer;
use parking_lot::Mutex;
use wasmtime_wasi::filesystem::Dir;
use wasmtime_wasi::{FsPerms, OpenMode};

use super::access_log::AccessLog;
use super::candidates::CandidateSearch;
use super::error::{Error, Result};
use super::protected_links::list_protected_links;
use crate::config::Limits;
use crate::fs::{Directory, DirectoryCache, TemporaryDirectory};
use crate::roots::Roots;

/// The preopened roots of one instance, by root index.
pub type Preopens = Vec<Arc<DirectoryCache>>;

/// The roots, rights and limits of a call, and the record of what it accessed.
pub struct CallContext {
    pub roots: Arc<Roots>,
    /// Does not know the protected symlinks, so it answers only questions about rights.
    pub authorizer: Arc<Authorizer>,
    path_authorizer: OnceLock<Arc<Authorizer>>,
    pub limits: Limits,
    pub access_log: Mutex<AccessLog>,
    /// By root index: why a root could not be opened. It stays unavailable for the whole call.
    pub unavailable_roots: Mutex<BTreeMap<usize, io::Error>>,
    /// The latest index query, for each root in which the call has used it.
    pub(super) searches: Mutex<Vec<Arc<CandidateSearch>>>,
    /// Set before the tool runs, if it imports `temporary`.
    pub temporary_directory: OnceLock<Arc<TemporaryDirectory>>,
}

impl CallContext {
    /// Creates the context of a call, with an empty access log.
    pub fn new(roots: Arc<Roots>, authorizer: Arc<Authorizer>, limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            roots,
            authorizer,
            path_authorizer: OnceLock::new(),
            limits,
            access_log: Mutex::default(),
            unavailable_roots: Mutex::default(),
            searches: Mutex::default(),
            temporary_directory: OnceLock::new(),
        })
    }

    /// Creates a context with no roots and no rights, for `describe`.
    pub fn without_files(limits: Limits) -> Arc<Self> {
        Self::new(Arc::default(), Arc::default(), limits)
    }

    /// Preopens the roots. A tool without rights gets none. A preopen is writable only if
    /// `allow_writes` is set, the tool has a write right, and the root is writable.
    ///
    /// # Errors
    ///
    /// If the only root cannot be opened. One of several is added to `unavailable_roots` instead.
    pub fn open_preopens(&self, allow_writes: bool) -> io::Result<Preopens> {
        let rights = self.authorizer.rights();
        if rights.is_empty() {
            return Ok(Preopens::new());
        }
        let mut preopens = Preopens::new();
        for (root_index, root) in self.roots.iter().enumerate() {
            let is_writable = allow_writes && rights.can_write() && root.is_writable;
            preopens.push(DirectoryCache::new(self.preopen_root(root_index, is_writable)?).into());
        }
        Ok(preopens)
    }

    fn preopen_root(&self, root_index: usize, is_writable: bool) -> io::Result<Directory> {
        if self.is_root_available(root_index) {
            let error = match self.roots[root_index].preopen(is_writable) {
                Ok(directory) => return Ok(directory),
                Err(error) => error,
            };
            if self.roots.len() == 1 {
                return Err(error);
            }
            self.unavailable_roots.lock().insert(root_index, error);
        }
        open_placeholder()
    }

    /// Returns false if this call has failed to open the root.
    pub fn is_root_available(&self, root_index: usize) -> bool {
        !self.unavailable_roots.lock().contains_key(&root_index)
    }

    /// Returns the authorizer that decides on paths. The first use in a call looks up the protected
    /// symlinks, and fails if that does.
    pub(super) fn get_path_authorizer(&self) -> Result<&Arc<Authorizer>> {
        if let Some(authorizer) = self.path_authorizer.get() {
            return Ok(authorizer);
        }
        let policy = self.authorizer.policy();
        let links = list_protected_links(self, policy)?;
        let authorizer = if links.is_empty() {
            self.authorizer.clone()
        } else {
            Authorizer::new(self.authorizer.rights().clone(), policy.with_links(&links).into())
                .into()
        };
        Ok(self.path_authorizer.get_or_init(|| authorizer))
    }

    /// Keeps what a WASI error code cannot carry, for the reply and the audit log.
    pub fn record_error(&self, error: &Error) {
        if let Error::Denied(denial) = error {
            let mut access_log = self.access_log.lock();
            access_log.remedy = access_log.remedy.take().or_else(|| denial.remedy.clone());
        }
        if let Error::DanglingSymlink { link, target } = error {
            let link = self.roots.format_path(link);
            let target = self.roots.format_path(target);
            let note = format!("{link} is a dangling symlink: {target} does not exist.");
            self.access_log.lock().dangling_symlink_note = Some(note);
        } else if let Error::NotFound { path } = error {
            self.access_log.lock().last_missing_path = Some(path.clone());
        } else if let Some(record) = error.to_denial_record(&self.roots) {
            self.access_log.lock().record_denial(record);
        }
    }
}

/// Returns what occupies the index of an unavailable root: a read-only handle of the null device,
/// beneath which every lookup fails.
fn open_placeholder() -> io::Result<Directory> {
    let handle = File::open(if cfg!(windows) { "NUL" } else { "/dev/null" })?;
    let may_block_thread = true;
    Ok(Dir::new(handle, FsPerms::ReadOnly, OpenMode::READ, may_block_thread).into())
}
