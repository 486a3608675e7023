//! Notes about the roots themselves: one that is unavailable, or one whose name a path repeats.

use std::sync::Arc;

use file_manager_policy::{FileKind, RootPath, strip_directory};

use crate::guard::{CallContext, Guard};
use crate::roots::Roots;

/// Returns a note for each unavailable root that a call with `argument_paths` may have needed.
/// A call without a path argument may need every root.
pub(super) fn describe_unavailable_roots(
    argument_paths: &[RootPath],
    context: &CallContext,
) -> Vec<String> {
    let mut notes = Vec::new();
    for (root_index, cause) in context.unavailable_roots.lock().iter() {
        let is_addressed = argument_paths.iter().any(|path| path.root_index() == *root_index);
        if is_addressed || argument_paths.is_empty() {
            let name = &context.roots[*root_index].name;
            notes.push(format!(
                "The root {name} is unavailable: {cause}. It is served again once it is back."
            ));
        }
    }
    notes
}

/// Returns whether every root that a call with `argument_paths` may need is unavailable.
pub(super) fn are_all_unavailable(argument_paths: &[RootPath], context: &CallContext) -> bool {
    if argument_paths.is_empty() {
        return (0..context.roots.len()).all(|root_index| !context.is_root_available(root_index));
    }
    argument_paths.iter().all(|path| !context.is_root_available(path.root_index()))
}

/// A path that starts with the name of its own root, as if it were relative to the root's parent.
pub(super) struct RepeatedRootName {
    /// The first component of the path.
    pub directory: RootPath,
    /// The path without that component.
    pub intended_path: RootPath,
}

impl RepeatedRootName {
    pub fn parse(path: &RootPath, roots: &Roots) -> Option<Self> {
        let root = &roots[path.root_index()];
        let name = path.as_str().split('/').next()?;
        if name != root.name && Some(name.as_ref()) != root.path.file_name() {
            return None;
        }
        let root_path = RootPath::root(path.root_index());
        Some(Self {
            directory: root_path.join(name).ok()?,
            intended_path: root_path.join(strip_directory(name, path.as_str())?).ok()?,
        })
    }

    /// Returns the first of `argument_paths` whose repeated directory does not exist yet.
    pub fn find_missing(argument_paths: &[RootPath], guard: &Guard) -> Option<Self> {
        argument_paths
            .iter()
            .filter_map(|path| Self::parse(path, &guard.context().roots))
            .find(|repeated| guard.is_visibly_missing(&repeated.directory))
    }

    /// Returns a note if the directory that [`Self::find_missing`] found exists now.
    pub fn describe_creation(&self, context: &Arc<CallContext>) -> Option<String> {
        let guard = Guard::open_read_only(context.clone()).ok()?;
        if guard.get_kind(&self.directory) != Some(FileKind::Directory) {
            return None;
        }
        let name = self.directory.file_name();
        let intended_path = context.roots.format_path(&self.intended_path);
        Some(format!(
            "This made a second {name}/ inside the root, which is itself named {name}. \
             If that was not intended, undo this call and use the path {intended_path}."
        ))
    }
}
