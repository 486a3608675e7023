//! The decision: [`Authorizer::authorize`], and the checks that it is composed of.

mod trees;

use std::sync::Arc;

use crate::remedy::find_remedy;
use crate::{
    Action, Denial, DenialReason, EffectiveRights, FileKind, Operation, Policy, Provenance, Right,
    RootPath, Target,
};

/// Proof that an operation was allowed. Only [`Authorizer::authorize`] constructs one.
pub struct Authorized<'a> {
    operation: Operation<'a>,
    target: Target<'a>,
}

impl<'a> Authorized<'a> {
    /// Returns the operation that was allowed, with its parameters.
    pub fn operation(&self) -> Operation<'a> {
        self.operation
    }

    /// Returns the target as it was described when the operation was allowed.
    pub fn target(&self) -> Target<'a> {
        self.target
    }
}

/// Decides what one tool may do.
#[derive(Default)]
pub struct Authorizer {
    rights: EffectiveRights,
    policy: Arc<Policy>,
    is_user: bool,
}

impl Authorizer {
    /// Combines a tool's `rights` with the `policy` that binds every tool.
    pub fn new(rights: EffectiveRights, policy: Arc<Policy>) -> Self {
        Self { rights, policy, is_user: false }
    }

    /// Returns the authorizer of the `undo` command, which the user runs and no model can. It has
    /// every right, and only the deny rules that name `undo` keep it from a path.
    pub fn for_user(policy: Arc<Policy>) -> Self {
        Self { rights: (&crate::RightSet::all()).into(), policy, is_user: true }
    }

    /// Returns the tool's rights, before the deny rules are subtracted.
    pub fn rights(&self) -> &EffectiveRights {
        &self.rights
    }

    /// Returns the policy that binds every tool.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Decides whether the tool may perform `operation` on `target`.
    ///
    /// # Errors
    ///
    /// A [`Denial`] for the first check that fails, with its remedy if a deny rule is the reason.
    pub fn authorize<'a>(
        &self,
        operation: Operation<'a>,
        target: Target<'a>,
    ) -> Result<Authorized<'a>, Denial> {
        if let Err(denial) = self.check_operation(operation, target) {
            let remedy = find_remedy(&self.policy, &denial, operation, target);
            return Err(Denial { remedy, ..denial });
        }
        Ok(Authorized { operation, target })
    }

    fn check_operation(&self, operation: Operation, target: Target) -> Result<(), Denial> {
        let kind = target.kind.unwrap_or(FileKind::File);
        match operation {
            Operation::Stat => self.check_visible(target)?,
            Operation::List => self.check_list(target)?,
            Operation::ListEntry if kind == FileKind::Directory => self.check_visible(target)?,
            Operation::ListEntry => self.check_right(Right::List, target, kind)?,
            Operation::Read => {
                self.check_right(get_file_right(Right::Read, target), target, kind)?
            }
            Operation::Write => self.check_right(get_write_right(target), target, kind)?,
            Operation::CreateDirectory => {
                self.check_right(Right::Create, target, FileKind::Directory)?;
            }
            Operation::CreateLink => {
                return Err(deny(Action::Link, target.path, DenialReason::LinkCreation));
            }
            Operation::CopySymlink { source } => self.check_copy_symlink(source, target)?,
            Operation::SetMode { .. } => self.check_set_mode(target)?,
            Operation::SetTimes { .. } => {
                self.check_right(get_entry_right(Right::Modify, target), target, kind)?;
            }
            Operation::Delete => {
                self.check_right(get_entry_right(Right::Delete, target), target, kind)?;
                self.check_detachable(Right::Delete, target.path)?;
            }
            Operation::DeleteTree { descendants } => {
                self.check_right(Right::Delete, target, kind)?;
                self.check_tree_removal(Right::Delete, target.path, descendants)?;
            }
            Operation::Rename { destination, descendants } => {
                self.check_rename(target, destination, descendants)?;
            }
            Operation::SeeChange => self.check_right(Right::Undo, target, FileKind::Directory)?,
            Operation::Undo { right } => self.check_undo(get_entry_right(right, target), target)?,
            Operation::UndoRename { destination, descendants } => {
                let right = get_file_right(Right::Move, target);
                self.check_undo(right, target)?;
                self.check_undo(right, destination)?;
                if right == Right::Move && (kind != FileKind::File || !self.is_user) {
                    self.check_tree_move(Right::Undo, target, destination.path, descendants)?;
                }
            }
            Operation::UndoCreateTree { descendants } => {
                self.check_undo(Right::Delete, target)?;
                self.check_tree_removal(Right::Undo, target.path, descendants)?;
            }
        }
        Ok(())
    }

    /// Returns whether [`Operation::ListEntry`] is allowed for every entry of `directory` that is
    /// not a staged file, in which case a listing need not ask for each.
    pub fn can_list_all_entries(&self, directory: &RootPath) -> bool {
        self.rights.covers_all_paths(Right::List)
            && !self.policy.rules().iter().any(|rule| rule.denies(Right::List))
            && !self.policy.locate(directory).contains_reserved_path()
    }

    /// Returns whether `target` is reserved or under a deny rule, whatever rights that denies.
    pub fn is_protected(&self, target: Target) -> bool {
        target.all_paths().any(|path| {
            let location = self.policy.locate(path);
            let mut rules = self.policy.rules().iter();
            location.is_reserved() || rules.any(|rule| location.protects(rule, target))
        })
    }

    /// Requires `right` on the real path and on every alias: requested ∩ granted − deny rules.
    fn check_right(&self, right: Right, target: Target, kind: FileKind) -> Result<(), Denial> {
        let check_path = |path| {
            self.check_scope(right, path, kind)?;
            self.check_deny_rules(right, path, target)
        };
        let result = target.all_paths().try_for_each(check_path);
        result.map_err(|reason| deny(Action::Use(right), target.requested_path(), reason))
    }

    fn check_scope(
        &self,
        right: Right,
        path: &RootPath,
        kind: FileKind,
    ) -> Result<(), DenialReason> {
        if !self.rights.covers(right, path.as_str(), kind) {
            return Err(match self.rights.format_scope(right) {
                Some(scope) => DenialReason::OutsideScope { right, scope },
                None => DenialReason::MissingRight(right),
            });
        }
        if right.is_write() && !self.policy.locate(path).is_writable() {
            return Err(DenialReason::ReadOnlyRoot);
        }
        Ok(())
    }

    /// `path` is one of the paths of `target`.
    fn check_deny_rules(
        &self,
        right: Right,
        path: &RootPath,
        target: Target,
    ) -> Result<(), DenialReason> {
        if self.policy.is_suspended() {
            return Err(DenialReason::InvalidConfig);
        }
        let location = self.policy.locate(path);
        if location.is_reserved() {
            return Err(DenialReason::ReservedPath);
        }
        match location.find_denying_rule(right, target) {
            Some(rule) => Err(DenialReason::DenyRule(rule.name.clone())),
            None => Ok(()),
        }
    }

    /// A tool may know of any directory, and of a file that any of its rights covers, unless a
    /// rule hides the path by denying `list`.
    fn check_visible(&self, target: Target) -> Result<(), Denial> {
        let check_path = |path: &RootPath| {
            let covers_path = |right| self.rights.covers(right, path.as_str(), FileKind::File);
            let is_directory = target.kind == Some(FileKind::Directory);
            if self.rights.is_empty() || !(is_directory || self.rights.iter().any(covers_path)) {
                return Err(DenialReason::NotVisible);
            }
            self.check_deny_rules(Right::List, path, target)
        };
        let result = target.all_paths().try_for_each(check_path);
        result.map_err(|reason| deny(Action::Access, target.requested_path(), reason))
    }

    fn check_list(&self, target: Target) -> Result<(), Denial> {
        if !self.rights.contains(Right::List) {
            let reason = DenialReason::MissingRight(Right::List);
            return Err(deny(Action::Use(Right::List), target.requested_path(), reason));
        }
        self.check_visible(Target { kind: target.kind.or(Some(FileKind::Directory)), ..target })
    }

    /// `undo` replaces the `right` that the same change would otherwise take, but the deny rules
    /// on that right still apply to a tool.
    fn check_undo(&self, right: Right, target: Target) -> Result<(), Denial> {
        // A past change may concern either kind, and a glob covers a directory more widely.
        self.check_right(Right::Undo, target, FileKind::Directory)?;
        if self.is_user {
            return Ok(());
        }
        let result = self.check_deny_rules(right, target.path, target);
        result.map_err(|reason| deny(Action::Use(Right::Undo), target.path, reason))
    }

    fn check_set_mode(&self, target: Target) -> Result<(), Denial> {
        self.check_visible(target)?;
        if target.provenance == Provenance::Preexisting {
            let path = target.requested_path();
            return Err(deny(Action::SetMode, path, DenialReason::NotWrittenByCall));
        }
        Ok(())
    }

    fn check_copy_symlink(&self, source: Target, copy: Target) -> Result<(), Denial> {
        self.check_right(Right::Read, source, FileKind::Symlink)?;
        let right = if copy.kind.is_some() { Right::Modify } else { Right::Create };
        self.check_right(right, copy, FileKind::Symlink)?;
        let result = self.check_symlink_name(copy.path);
        result.map_err(|reason| deny(Action::Use(Right::Create), copy.path, reason))
    }
}

fn deny(action: Action, path: &RootPath, reason: DenialReason) -> Denial {
    Denial::new(action, path, reason)
}

/// `create` replaces `right` for a file or directory that the call created.
fn get_entry_right(right: Right, target: Target) -> Right {
    let is_own = target.provenance == Provenance::CreatedByCall;
    if is_own && target.kind != Some(FileKind::Symlink) { Right::Create } else { right }
}

/// As [`get_entry_right`], but only for a file: a new directory may hold entries that are not new.
fn get_file_right(right: Right, target: Target) -> Right {
    if target.kind == Some(FileKind::File) { get_entry_right(right, target) } else { right }
}

fn get_write_right(target: Target) -> Right {
    if target.kind.is_some() { get_file_right(Right::Modify, target) } else { Right::Create }
}

#[cfg(test)]
mod tests;
