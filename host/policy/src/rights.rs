//! The seven rights, and the paths that they cover.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::glob_list::MATCH_ALL;
use crate::{FileKind, GlobError, GlobList};

/// A class of operations that a tool can request. The crate's documentation has the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    List,
    Read,
    Create,
    Modify,
    Move,
    Delete,
    Undo,
}

impl Right {
    pub const ALL: [Self; 7] =
        [Self::List, Self::Read, Self::Create, Self::Modify, Self::Move, Self::Delete, Self::Undo];

    /// Returns the name that config files and the command line use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Read => "read",
            Self::Create => "create",
            Self::Modify => "modify",
            Self::Move => "move",
            Self::Delete => "delete",
            Self::Undo => "undo",
        }
    }

    /// Returns whether this right allows a change to a root.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::List | Self::Read)
    }
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Rights with their globs, as a manifest, a grant or the config states them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RightSet(BTreeMap<Right, GlobList>);

impl RightSet {
    /// Builds a set, merging the globs of a right that occurs more than once.
    ///
    /// # Errors
    ///
    /// [`GlobError`] for the first invalid glob.
    pub fn new(rights: impl IntoIterator<Item = (Right, Vec<String>)>) -> Result<Self, GlobError> {
        let mut merged = BTreeMap::<Right, Vec<String>>::new();
        for (right, patterns) in rights {
            merged.entry(right).or_default().extend(patterns);
        }
        let mut validated = BTreeMap::new();
        for (right, patterns) in merged {
            validated.insert(right, GlobList::new(patterns)?);
        }
        Ok(Self(validated))
    }

    /// Returns every right on every path.
    pub fn all() -> Self {
        let globs = GlobList::from_constants(vec![MATCH_ALL.into()]);
        Self(Right::ALL.map(|right| (right, globs.clone())).into())
    }

    /// Yields each right that has at least one glob.
    pub fn iter(&self) -> impl Iterator<Item = (Right, &GlobList)> {
        Right::ALL.into_iter().filter_map(|right| Some((right, self.get(right)?)))
    }

    /// Returns true only if this set covers everything that `other` covers.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(right, globs)| self.get(right).is_some_and(|own| own.includes(globs)))
    }

    fn get(&self, right: Right) -> Option<&GlobList> {
        self.0.get(&right).filter(|globs| !globs.patterns().is_empty())
    }
}

/// The intersection of several [`RightSet`]s. A path must match a glob from each of them.
///
/// Invariant: `**` is never stored, so a right with no glob list covers every path.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EffectiveRights(BTreeMap<Right, Vec<GlobList>>);

impl EffectiveRights {
    /// Returns the rights that are in `requested` and in each of `bounds`.
    pub fn intersect<'a>(
        requested: &RightSet,
        bounds: impl IntoIterator<Item = &'a RightSet>,
    ) -> Self {
        let bounds: Vec<_> = bounds.into_iter().collect();
        let mut rights = BTreeMap::new();
        for right in Right::ALL {
            let sets = std::iter::once(requested).chain(bounds.iter().copied());
            let lists: Option<Vec<_>> = sets.map(|set| set.get(right).cloned()).collect();
            let Some(mut lists) = lists else { continue };
            lists.retain(|globs| !globs.matches_all());
            lists.dedup_by(|left, right| left.patterns() == right.patterns());
            rights.insert(right, lists);
        }
        Self(rights)
    }

    /// Yields each right that covers at least some paths.
    pub fn iter(&self) -> impl Iterator<Item = Right> {
        self.0.keys().copied()
    }

    /// Returns whether there is no right at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `right` covers at least some paths.
    pub fn contains(&self, right: Right) -> bool {
        self.0.contains_key(&right)
    }

    /// Returns whether any right allows a change.
    pub fn can_write(&self) -> bool {
        self.iter().any(Right::is_write)
    }

    /// Returns whether any right allows a change to something that already exists.
    pub fn is_destructive(&self) -> bool {
        self.iter().any(|right| right.is_write() && right != Right::Create)
    }

    /// Returns these rights without those that allow a change.
    #[must_use]
    pub fn to_read_only(&self) -> Self {
        let mut read_only = self.clone();
        read_only.0.retain(|right, _| !right.is_write());
        read_only
    }

    /// Returns whether `right` covers every path.
    pub fn covers_all_paths(&self, right: Right) -> bool {
        self.0.get(&right).is_some_and(Vec::is_empty)
    }

    /// Returns whether `right` covers `path`. `out/**` covers the directory `out` too.
    pub(crate) fn covers(&self, right: Right, path: &str, kind: FileKind) -> bool {
        let Some(lists) = self.0.get(&right) else { return false };
        lists.iter().all(|globs| {
            globs.matches(path)
                || (kind == FileKind::Directory && globs.matches(&format!("{path}/")))
        })
    }

    /// Returns false only if `other` has `other_right` on every path that `right` covers here.
    pub fn may_exceed(&self, right: Right, other: &Self, other_right: Right) -> bool {
        let Some(own_lists) = self.0.get(&right) else { return false };
        let Some(other_lists) = other.0.get(&other_right) else { return true };
        !other_lists.iter().all(|bound| own_lists.iter().any(|own| bound.includes(own)))
    }

    /// Returns false only if `other` has `other_right` on no path that `right` covers here.
    pub fn may_overlap(&self, right: Right, other: &Self, other_right: Right) -> bool {
        let Some(own_lists) = self.0.get(&right) else { return false };
        let Some(other_lists) = other.0.get(&other_right) else { return false };
        own_lists.iter().all(|own| other_lists.iter().all(|globs| own.may_overlap(globs)))
    }

    /// Formats the globs of `right` for a person. Returns `None` if the right is absent.
    pub fn format_scope(&self, right: Right) -> Option<String> {
        let lists = self.0.get(&right)?;
        if lists.is_empty() {
            return Some(MATCH_ALL.into());
        }
        let scopes: Vec<_> = lists.iter().map(|globs| globs.patterns().join(", ")).collect();
        Some(scopes.join(" within "))
    }
}

impl From<&RightSet> for EffectiveRights {
    fn from(rights: &RightSet) -> Self {
        Self::intersect(rights, [])
    }
}
