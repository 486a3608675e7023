//! What the user can change in `config.toml` to lift a denial.

use crate::{Denial, DenialReason, FileKind, Operation, Policy, RootPath, Target};

/// A change to `config.toml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Add these globs to `deny.allow`.
    Allow(Vec<String>),
    /// Edit the entry of `deny.rules` that has this name.
    EditRule(String),
    /// Make the file valid again.
    RepairConfig,
}

/// Returns `None` if no deny rule caused `denial`.
pub(crate) fn find_remedy(
    policy: &Policy,
    denial: &Denial,
    operation: Operation,
    target: Target,
) -> Option<Remedy> {
    let rule_name = match &denial.reason {
        DenialReason::DenyRule(name) | DenialReason::WouldChangeRule(name) => name,
        DenialReason::InvalidConfig => return Some(Remedy::RepairConfig),
        _ => return None,
    };
    if !policy.rules().iter().any(|rule| rule.is_built_in() && rule.name == *rule_name) {
        return Some(Remedy::EditRule(rule_name.clone()));
    }
    let mut paths: Vec<_> = target.all_paths().chain([&denial.path]).cloned().collect();
    if let Operation::Rename { destination, .. } = operation {
        paths.extend(destination.all_paths().cloned());
        paths.extend(denial.path.rebase(target.path, destination.path));
    }
    paths.retain(|path| policy.rules().iter().any(|rule| policy.locate(path).matches(rule)));
    paths.sort();
    paths.dedup();

    let is_directory =
        target.kind == Some(FileKind::Directory) || matches!(operation, Operation::CreateDirectory);
    let mut globs = Vec::new();
    for path in &paths {
        globs.push(escape_glob(path));
        if is_directory && path == target.path {
            globs.push(escape_glob(path) + "/**");
        }
    }
    (!globs.is_empty()).then_some(Remedy::Allow(globs))
}

fn escape_glob(path: &RootPath) -> String {
    let mut glob = String::new();
    for character in path.as_str().chars() {
        if r"\*?[]{}".contains(character) || (character == '~' && glob.is_empty()) {
            glob.push('\\');
        }
        glob.push(character);
    }
    glob
}
