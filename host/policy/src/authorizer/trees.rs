//! The checks on a move or a removal, which also affects everything beneath its path.

use super::{Authorizer, deny, get_file_right, get_write_right};
use crate::{
    Action, Denial, DenialReason, Descendant, FileKind, FoldedPath, ListDescendants, Right,
    RootPath, Target,
};

impl Authorizer {
    /// A symlink named `.cursor` would make `.cursor/mcp.json` an alias of an unprotected file.
    pub(super) fn check_symlink_name(&self, path: &RootPath) -> Result<(), DenialReason> {
        let location = self.policy.locate(path);
        let mut rules = self.policy.rules().iter();
        if let Some(rule) =
            rules.find(|rule| location.leads_to(rule) || location.covers_descendants(rule))
        {
            return Err(DenialReason::SymlinkShadowsProtectedDirectory(rule.name.clone()));
        }
        self.check_no_dependents(path)
    }

    /// No reserved path may be at or beneath `path`, and no protected link may resolve through it.
    fn check_no_dependents(&self, path: &RootPath) -> Result<(), DenialReason> {
        let location = self.policy.locate(path);
        if location.contains_reserved_path() {
            return Err(DenialReason::ReservedPath);
        }
        match location.find_dependent_link() {
            Some(link) => Err(DenialReason::ProtectedLink(link.into())),
            None => Ok(()),
        }
    }

    /// Neither a root nor a path with dependents may be moved or deleted.
    pub(super) fn check_detachable(&self, right: Right, path: &RootPath) -> Result<(), Denial> {
        if path.is_root() {
            return Err(deny(Action::Use(right), path, DenialReason::RootDirectory));
        }
        self.check_no_dependents(path).map_err(|reason| deny(Action::Use(right), path, reason))
    }

    pub(super) fn check_rename(
        &self,
        source: Target,
        destination: Target,
        descendants: ListDescendants,
    ) -> Result<(), Denial> {
        let kind = source.kind.unwrap_or(FileKind::File);
        let right = get_file_right(Right::Move, source);
        self.check_right(right, source, kind)?;
        self.check_right(right, destination, kind)?;
        if source.path == destination.path {
            return Ok(());
        }
        if let Some(replaced_kind) = destination.kind {
            self.check_right(get_write_right(destination), destination, replaced_kind)?;
            self.check_detachable(Right::Modify, destination.path)?;
        }
        if right == Right::Create {
            // The tool could as well have created its file at the destination.
            return Ok(());
        }
        self.check_tree_move(right, source, destination.path, descendants)
    }

    pub(super) fn check_tree_move(
        &self,
        right: Right,
        source: Target,
        destination: &RootPath,
        descendants: ListDescendants,
    ) -> Result<(), Denial> {
        let deny_move = |path: &RootPath, reason| deny(Action::Use(Right::Move), path, reason);
        let kind = source.kind.unwrap_or(FileKind::File);
        self.check_detachable(Right::Move, source.path)?;
        self.check_detachable(Right::Move, destination)?;
        self.check_entry_move(right, source, destination)
            .map_err(|reason| deny_move(source.path, reason))?;
        if kind == FileKind::Symlink {
            return self
                .check_symlink_name(destination)
                .map_err(|reason| deny_move(source.path, reason));
        }
        let is_recursive = kind == FileKind::Directory
            && (self.requires_recursive_check(source.path)
                || self.requires_recursive_check(destination));
        if !is_recursive {
            return Ok(());
        }
        for Descendant { path, kind } in list_descendants(Right::Move, source.path, descendants)? {
            let new_path = path.rebase(source.path, destination).expect("it is a descendant");
            self.check_entry_move(right, Target::existing(&path, kind), &new_path)
                .map_err(|reason| deny_move(&path, reason))?;
        }
        Ok(())
    }

    /// A moved entry must match the same deny rules before and after, and gain no right. A
    /// protected file may therefore move with its directory, as `.git` does with a clone.
    pub(super) fn check_entry_move(
        &self,
        right: Right,
        entry: Target,
        to: &RootPath,
    ) -> Result<(), DenialReason> {
        let from = entry.path;
        let kind = entry.kind.unwrap_or(FileKind::File);
        self.check_scope(right, from, kind)?;
        self.check_scope(right, to, kind)?;
        let old_location = self.policy.locate(from);
        let new_location = self.policy.locate(to);
        for rule in self.policy.rules() {
            if old_location.protects(rule, entry) != new_location.protects(rule, entry) {
                return Err(DenialReason::WouldChangeRule(rule.name.clone()));
            }
            if kind == FileKind::Symlink
                && new_location.leads_to(rule)
                && !old_location.leads_to(rule)
            {
                return Err(DenialReason::SymlinkShadowsProtectedDirectory(rule.name.clone()));
            }
        }
        if kind == FileKind::Directory {
            return Ok(());
        }
        for other_right in [Right::List, Right::Read, Right::Modify, Right::Delete] {
            let covers = |path: &RootPath| self.rights.covers(other_right, path.as_str(), kind);
            if covers(to) && !covers(from) {
                return Err(DenialReason::WouldGrantRight(other_right));
            }
        }
        Ok(())
    }

    pub(super) fn check_tree_removal(
        &self,
        right: Right,
        directory: &RootPath,
        descendants: ListDescendants,
    ) -> Result<(), Denial> {
        self.check_detachable(Right::Delete, directory)?;
        if !self.requires_recursive_check(directory) {
            return Ok(());
        }
        for descendant in list_descendants(Right::Delete, directory, descendants)? {
            self.check_descendant_removal(right, directory, &descendant)
                .map_err(|reason| deny(Action::Use(Right::Delete), &descendant.path, reason))?;
        }
        Ok(())
    }

    /// Deleting a tree counts as moving it to a directory that no rule names. So `.git` may be
    /// deleted with its clone, but `mcp.json` not with `.cursor`.
    pub(super) fn check_descendant_removal(
        &self,
        right: Right,
        directory: &RootPath,
        descendant: &Descendant,
    ) -> Result<(), DenialReason> {
        self.check_scope(right, &descendant.path, descendant.kind)?;
        let relative_path = descendant.path.strip_prefix(directory).expect("it is a descendant");
        let detached_path = FoldedPath::new("\0").join(&FoldedPath::new(relative_path));
        let location = self.policy.locate(&descendant.path);
        for rule in self.policy.rules() {
            if rule.denies(Right::Delete) && location.matches(rule) && !rule.matches(&detached_path)
            {
                return Err(DenialReason::DenyRule(rule.name.clone()));
            }
        }
        Ok(())
    }

    /// If this is false, no descendant of `directory` can fail the two checks above.
    pub(super) fn requires_recursive_check(&self, directory: &RootPath) -> bool {
        self.rights.iter().any(|right| !self.rights.covers_all_paths(right))
            || self.policy.locate(directory).may_affect_descendants()
    }
}

fn list_descendants(
    right: Right,
    directory: &RootPath,
    descendants: ListDescendants,
) -> Result<Vec<Descendant>, Denial> {
    let reason = DenialReason::UnreadableDescendants;
    descendants().ok_or_else(|| deny(Action::Use(right), directory, reason))
}
