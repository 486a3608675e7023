//! Finds the real path behind a tool's path, so that the policy can decide on it.
//!
//! This is the only place where symlinks are followed. It does not keep a path inside its root:
//! each lookup is an operation of wasmtime-wasi beneath the preopen, and a component for which no
//! `RootPath` exists is passed to wasmtime-wasi too, which refuses it.

use std::io::ErrorKind;
use std::path::Path;

use file_manager_policy::{
    Action, Denial, DenialReason, FileKind, Operation, Provenance, RootPath, STAGED_PREFIX, Target,
    split_path,
};

use super::error::{Error, Escape, Result, Unsupported};
use super::state::Guard;
use crate::fs::{Entry, Stat, WasiError, platform};

pub(super) const MAX_SYMLINK_COUNT: usize = 40;
const MAX_PATH_BYTES: usize = 64 * 1024;

/// Whether a symlink in the last component stands for its target. Any other is always followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FollowSymlinks {
    Yes,
    No,
}

/// A real path, and the paths through symlinks by which it was reached.
#[derive(Clone)]
pub struct AliasedPath {
    pub real: RootPath,
    aliases: Vec<RootPath>,
}

impl From<RootPath> for AliasedPath {
    fn from(real: RootPath) -> Self {
        Self { real, aliases: Vec::new() }
    }
}

/// A name in an existing directory, and what is there. Nothing has been authorized yet.
pub struct ResolvedPath {
    pub(super) path: AliasedPath,
    /// For a file that this call is writing, its staged copy.
    pub(super) entry: Entry,
    pub(super) stat: Option<Stat>,
    /// Set if the lookup happened to return it.
    pub(super) mode: Option<u32>,
    pub(super) provenance: Provenance,
    /// The last component as the tool wrote it, if it is spelled differently on disk.
    written_name: Option<String>,
    /// The symlink whose target ends in this path.
    followed_link: Option<RootPath>,
}

/// A component that has yet to be resolved.
struct PendingName {
    name: String,
    /// The symlink whose target contains it, or `None` if the tool wrote it.
    link: Option<RootPath>,
}

impl ResolvedPath {
    /// Returns the path without symlinks.
    pub fn real_path(&self) -> &RootPath {
        &self.path.real
    }

    pub(super) fn kind(&self) -> Option<FileKind> {
        self.stat.map(|stat| stat.kind)
    }

    pub(super) fn to_target(&self) -> Target<'_> {
        let AliasedPath { real, aliases } = &self.path;
        Target {
            path: real,
            aliases,
            kind: self.kind(),
            provenance: self.provenance,
            content: Some(self),
        }
    }

    pub(super) fn build_missing_error(&self) -> Error {
        let path = self.real_path().clone();
        match self.followed_link.clone() {
            Some(link) => Error::DanglingSymlink { link, target: path },
            None => Error::NotFound { path },
        }
    }

    pub(super) fn build_unsupported_error(&self, reason: Unsupported) -> Error {
        Error::Unsupported { path: self.to_target().requested_path().clone(), reason }
    }
}

impl Guard {
    /// Resolves a path as the model writes it, which starts with a root's name if there are several.
    ///
    /// # Errors
    ///
    /// As [`Self::resolve`].
    pub fn resolve_sandbox_path(&self, path: &str, follow: FollowSymlinks) -> Result<ResolvedPath> {
        let (root, relative_path) = self.context.roots.locate(path).ok_or(ErrorKind::NotFound)?;
        if self.preopens.is_empty() {
            let reason = DenialReason::NotVisible;
            return Err(Denial::new(Action::Access, &root, reason).into());
        }
        self.resolve(
            &root.into(),
            if relative_path.is_empty() { "." } else { relative_path },
            follow,
        )
    }

    /// Resolves `path` relative to the directory `base`. Its last component need not exist.
    ///
    /// # Errors
    ///
    /// [`Error::RefusedByRuntime`] if it leaves the root, [`Error::Denied`] if it passes through a
    /// hidden directory, and the usual errors of a missing or invalid directory or a symlink loop.
    pub fn resolve(
        &self,
        base: &AliasedPath,
        path: &str,
        follow: FollowSymlinks,
    ) -> Result<ResolvedPath> {
        if path.is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        if path.len() > MAX_PATH_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let resolved = match self.resolve_plain_path(base, path, follow) {
            Some(resolved) => resolved,
            None => self.resolve_components(base, path, follow)?,
        };
        let resolved = self.respell(resolved)?;
        let requires_directory = path.ends_with('/') || path.ends_with("/.");
        if requires_directory && resolved.kind().is_some_and(|kind| kind != FileKind::Directory) {
            return Err(self.reveal_error(&resolved, ErrorKind::NotADirectory.into()));
        }
        Ok(resolved)
    }

    /// Looks up a path that was resolved before.
    ///
    /// # Errors
    ///
    /// If its directory no longer exists.
    pub fn look_up(&self, path: AliasedPath) -> Result<ResolvedPath> {
        let mut entry = self.get_root(&path.real).get_entry(path.real.as_str())?;
        if let Some(staged_name) = self.transaction.get_staged_name(&path.real) {
            entry = entry.with_name(staged_name);
        }
        // The provenance then depends on the inode, which WASI's `stat` lacks.
        let needs_inode = self.transaction.has_created_entries();
        let metadata = if needs_inode { entry.get_metadata()? } else { None };
        let stat = if needs_inode { metadata.map(Stat::from) } else { entry.stat()? };
        let provenance = match stat {
            Some(_) => self.transaction.get_provenance(&path.real, metadata.as_ref()),
            None => Provenance::Preexisting,
        };
        let mode = metadata.map(|metadata| metadata.mode);
        Ok(ResolvedPath {
            path,
            entry,
            stat,
            mode,
            provenance,
            written_name: None,
            followed_link: None,
        })
    }

    /// Returns the metadata of `resolved`.
    ///
    /// # Errors
    ///
    /// [`Error::Denied`] if the tool may not know of the path, and otherwise [`Error::NotFound`] or
    /// [`Error::DanglingSymlink`] if nothing is there.
    pub fn stat(&self, resolved: &ResolvedPath) -> Result<Stat> {
        self.authorize(Operation::Stat, resolved.to_target())?;
        resolved.stat.ok_or_else(|| resolved.build_missing_error())
    }

    /// Returns `error`, or a denial if the tool may not learn what `error` reveals about the path.
    pub(super) fn reveal_error(&self, resolved: &ResolvedPath, error: Error) -> Error {
        self.authorize(Operation::Stat, resolved.to_target()).err().unwrap_or(error)
    }

    /// Returns the destination of a rename as the tool wrote it, if that changes the case of `source`.
    pub(super) fn resolve_respelling(
        &self,
        source: &ResolvedPath,
        destination: &ResolvedPath,
    ) -> Result<Option<ResolvedPath>> {
        let Some(name) = &destination.written_name else { return Ok(None) };
        if source.real_path() != destination.real_path() {
            return Ok(None);
        }
        let real = source.real_path().with_file_name(name).map_err(|_| ErrorKind::InvalidInput)?;
        self.look_up(AliasedPath { real, ..destination.path.clone() }).map(Some)
    }

    /// Rewrites the absolute `target` of `link` relative to the link's directory. Returns `None`
    /// unless it starts with the host path of the link's root.
    pub(super) fn to_relative_target(&self, link: &RootPath, target: &Path) -> Option<String> {
        let root = &self.context.roots[link.root_index()];
        let mut root_paths = [&root.path, &root.configured_path].into_iter();
        let suffix =
            root_paths.find_map(|path| dunce::simplified(target).strip_prefix(path).ok())?;
        let ascent = "../".repeat(link.as_str().matches('/').count());
        let relative_target = ascent + &platform::normalize_separators(suffix.to_str()?.into());
        Some(if relative_target.is_empty() { ".".into() } else { relative_target })
    }

    /// Replaces the real path by its spelling on disk.
    fn respell(&self, resolved: ResolvedPath) -> Result<ResolvedPath> {
        let Some(spellings) = &self.spellings else { return Ok(resolved) };
        let path = resolved.real_path();
        // A new file that is still staged has no name on disk.
        let exists = resolved.stat.is_some() && resolved.provenance != Provenance::CreatedByCall;
        let real = spellings.respell_path(self.get_root(path), path, exists)?;
        if real == *path {
            return Ok(resolved);
        }
        let written_name = (real.file_name() != path.file_name()).then(|| path.file_name().into());
        let respelled = self.look_up(AliasedPath { real, aliases: resolved.path.aliases })?;
        Ok(ResolvedPath { written_name, followed_link: resolved.followed_link, ..respelled })
    }

    /// The fast path, for names with no symlink among them. Any failure takes the general path.
    fn resolve_plain_path(
        &self,
        base: &AliasedPath,
        path: &str,
        follow: FollowSymlinks,
    ) -> Option<ResolvedPath> {
        if !path.split(['/']).all(is_usable_name) {
            return None;
        }
        let real = base.real.join(path).ok()?;
        let resolved =
            self.look_up(AliasedPath { real, aliases: extend_aliases(base, path).ok()? }).ok()?;
        let needs_following =
            follow == FollowSymlinks::Yes && resolved.kind() == Some(FileKind::Symlink);
        (!needs_following).then_some(resolved)
    }

    fn resolve_components(
        &self,
        base: &AliasedPath,
        path: &str,
        follow: FollowSymlinks,
    ) -> Result<ResolvedPath> {
        let leave_root = |step: &str, escape| self.pass_to_runtime(&base.real, path, step, escape);
        if path.starts_with('/') {
            return Err(leave_root(path, Escape::OutsideRoot));
        }
        let mut current = base.real.clone();
        let mut aliases = extend_aliases(base, path)?;
        let mut stack = split_reversed(path, None);
        let mut followed_link = None;
        let mut symlink_count = 0;
        while let Some(PendingName { name, link }) = stack.pop() {
            followed_link = link;
            if name == ".." {
                current = current.parent().ok_or_else(|| leave_root("..", Escape::OutsideRoot))?;
                continue;
            }
            let child = self.look_up_child(&current, &name)?;
            let is_last = stack.is_empty();
            match child.kind() {
                Some(FileKind::Symlink) if !is_last || follow == FollowSymlinks::Yes => {
                    symlink_count += 1;
                    if symlink_count > MAX_SYMLINK_COUNT {
                        return Err(Error::SymlinkLoop);
                    }
                    let target = child.entry.read_link()?;
                    let target_text = target.to_str().ok_or(ErrorKind::InvalidFilename)?;
                    let relative_target = if target.has_root() {
                        self.to_relative_target(child.real_path(), &target)
                            .ok_or_else(|| leave_root(target_text, Escape::AbsoluteSymlink))?
                    } else {
                        platform::normalize_separators(target_text.into())
                    };
                    let remaining: Vec<_> =
                        stack.iter().rev().map(|pending| &*pending.name).collect();
                    aliases.push(resolve_lexically(child.real_path(), &remaining.join("/"))?);
                    stack.extend(split_reversed(&relative_target, Some(child.real_path())));
                }
                Some(FileKind::Directory) => current = child.path.real,
                _ if is_last => current = child.path.real,
                Some(_) => return Err(self.reveal_error(&child, ErrorKind::NotADirectory.into())),
                None => return Err(ResolvedPath { followed_link, ..child }.build_missing_error()),
            }
        }
        Ok(ResolvedPath { followed_link, ..self.look_up(AliasedPath { real: current, aliases })? })
    }

    /// Authorizes the name first, so that no error reveals what is inside a hidden directory.
    fn look_up_child(&self, directory: &RootPath, name: &str) -> Result<ResolvedPath> {
        let path = directory.join(name).map_err(|_| ErrorKind::InvalidInput)?;
        if platform::is_redirected_name(name) {
            return Err(Error::Unsupported { path, reason: Unsupported::RedirectedName });
        }
        if !is_usable_name(name) {
            return Err(Error::Unsupported { path, reason: Unsupported::ReservedName });
        }
        self.authorize(Operation::Stat, Target::existing(&path, FileKind::Directory))?;
        self.look_up(path.into())
    }

    /// Has wasmtime-wasi look up `step`, which is `..` or absolute, on the preopen, and returns its
    /// refusal as the error for the tool's `path`.
    fn pass_to_runtime(&self, base: &RootPath, path: &str, step: &str, escape: Escape) -> Error {
        match Entry::new(self.get_root(base).preopen(), step).stat() {
            Err(error) if WasiError::is_not_permitted(&error) => {
                Error::RefusedByRuntime { base: base.clone(), path: path.into(), escape }
            }
            Err(error) => error.into(),
            // There is no `RootPath` to continue with.
            Ok(_) => ErrorKind::InvalidInput.into(),
        }
    }
}

fn is_usable_name(name: &str) -> bool {
    platform::is_plain_name(name)
        && !platform::is_redirected_name(name)
        && !name.starts_with(STAGED_PREFIX)
}

/// Returns the components of `path` as a stack, with the first on top.
fn split_reversed(path: &str, link: Option<&RootPath>) -> Vec<PendingName> {
    let names = path.rsplit('/').filter(|name| !matches!(*name, "" | "."));
    names.map(|name| PendingName { name: name.into(), link: link.cloned() }).collect()
}

fn extend_aliases(base: &AliasedPath, path: &str) -> Result<Vec<RootPath>> {
    base.aliases.iter().map(|alias| resolve_lexically(alias, path)).collect()
}

/// Returns where `path` would lead if it contained no symlink. The result is only ever authorized,
/// never opened, so `..` can stop at the root.
pub(super) fn resolve_lexically(base: &RootPath, path: &str) -> Result<RootPath> {
    let mut normalized = base.as_str().to_owned();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => normalized.truncate(split_path(&normalized).0.len()),
            _ => normalized.extend([if normalized.is_empty() { "" } else { "/" }, name]),
        }
    }
    RootPath::root(base.root_index()).join(&normalized).map_err(|_| ErrorKind::InvalidInput.into())
}
