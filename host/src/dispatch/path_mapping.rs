//! Maps path arguments (relative, absolute, `~` or `file://`) to sandbox paths, for tools in every
//! language. This is a convenience, not containment: the guard handles `..` and symlinks.

use std::borrow::Cow;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use file_manager_policy::{Action, RootPath, join_paths};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::suggestions::MAX_CANDIDATE_COUNT;
use crate::audit::DenialRecord;
use crate::fs::platform;
use crate::guard::{CallContext, Guard};
use crate::registry::{GLOB_KEYWORD, PATH_KEYWORD};
use crate::roots::{Roots, expand_home};
use crate::text;

const MAX_QUOTED_PATH_BYTES: usize = 500;

// These bound the work for the notes about a call's paths.
const MAX_COLLECTED_PATH_COUNT: usize = 100;
const MAX_COLLECTED_PATH_BYTES: usize = 4096;

/// Each `path` is truncated and escaped. A `hint` explains how to write a valid path.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("{path}: a path cannot contain a NUL character.")]
    ContainsNul { path: String },
    #[error("{path}: this is not the URI of a local file.")]
    InvalidUri { path: String },
    #[error("{path}: outside the sandbox. {hint}")]
    OutsideSandbox { path: String, hint: String },
    #[error("{path}: in no root. {hint}")]
    UnknownRoot { path: String, hint: String },
}

/// Maps every string in `value` that `schema` marks as a path, and records each failure as a denial.
/// Adds the first paths that lie in a root to `argument_paths`.
pub(super) fn map_path_arguments(
    schema: &Value,
    value: &mut Value,
    context: &Arc<CallContext>,
    argument_paths: &mut Vec<RootPath>,
) -> Result<(), PathError> {
    let is_path = schema[PATH_KEYWORD] == true;
    match value {
        Value::String(path) if is_path => {
            let mapped = map_path(path, &context.roots).inspect_err(|_| {
                context.access_log.lock().record_denial(DenialRecord {
                    action: Action::Access.to_string(),
                    path: path.clone(),
                    reason: "it leads outside the root".into(),
                });
            })?;
            *path = resolve_unicode_variant(&mapped, context).unwrap_or(mapped);
            if argument_paths.len() < MAX_COLLECTED_PATH_COUNT
                && path.len() <= MAX_COLLECTED_PATH_BYTES
                && let Some((root, relative_path)) = context.roots.locate(path)
            {
                argument_paths.extend(root.join(relative_path.trim_end_matches('/')));
            }
        }
        Value::String(glob) if schema[GLOB_KEYWORD] == true => {
            *glob = map_glob(glob, &context.roots);
        }
        Value::Array(items) => {
            let item_schema = if is_path { schema } else { &schema["items"] };
            for item in items {
                if let Err(error) = map_path_arguments(item_schema, item, context, argument_paths) {
                    // One invalid path in a list does not fail the call; the tool reports it.
                    let Value::String(path) = item else { return Err(error) };
                    *path = build_unresolvable_path(path);
                }
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                map_path_arguments(&schema["properties"][name], member, context, argument_paths)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Returns `.`, or names joined by single slashes. A trailing slash is preserved.
/// Does not access the filesystem.
pub fn map_path(input: &str, roots: &Roots) -> Result<String, PathError> {
    let quote_input =
        || text::escape_line(&text::truncate(input, MAX_QUOTED_PATH_BYTES)).into_owned();
    if input.contains('\0') {
        return Err(PathError::ContainsNul { path: quote_input() });
    }
    let host_path = if input.starts_with("file://") {
        parse_file_uri(input).ok_or_else(|| PathError::InvalidUri { path: quote_input() })?
    } else {
        expand_home(input)
    };
    // On Windows, a first component such as `C:` also makes it a host path.
    let first_component = input.split(['/', '\\']).next().unwrap_or_default();
    let is_host_path = host_path.has_root() || !platform::is_plain_name(first_component);
    let sandbox_path = if is_host_path {
        convert_host_path(&host_path, roots).ok_or_else(|| PathError::OutsideSandbox {
            path: quote_input(),
            hint: format_path_hint(roots),
        })?
    } else {
        platform::normalize_separators(input.into())
    };

    let names: Vec<_> = sandbox_path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.is_empty() {
        return Ok(".".into());
    }
    let mut normalized = names.join("/");
    if roots.locate(&normalized).is_none() {
        return Err(PathError::UnknownRoot { path: quote_input(), hint: format_path_hint(roots) });
    }
    if input.ends_with(path::is_separator) {
        normalized.push('/');
    }
    Ok(normalized)
}

/// Rewrites a glob that starts with the host path of a root to `//` and its sandbox path. Any other
/// glob keeps its meaning: `/dist` is anchored, and is not the host's `/dist`.
fn map_glob(input: &str, roots: &Roots) -> String {
    let glob = input.trim_prefix("!");
    let negation = &input[..input.len() - glob.len()];
    let host_path = if glob.starts_with("file://") {
        // In a glob, `?` is a wildcard and does not start a query.
        parse_file_uri(&glob.replace('?', "%3F").replace('#', "%23")).unwrap_or_default()
    } else {
        expand_home(glob)
    };
    let Some(sandbox_path) = convert_host_path(&host_path, roots) else {
        return platform::normalize_separators(input.into());
    };
    let trailing_slash = if glob.ends_with(path::is_separator) { "/" } else { "" };
    format!("{negation}//{sandbox_path}{trailing_slash}")
}

fn parse_file_uri(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok()?.to_file_path().ok()
}

/// Returns a substitute for an unmappable path, which also fails to resolve and is no host path.
fn build_unresolvable_path(input: &str) -> String {
    let is_host_path = input.starts_with(['/', '\\', '~']) || input.contains(':');
    if !is_host_path {
        return input.into();
    }
    let file_name = input.rsplit(['/', '\\']).next().unwrap_or_default();
    format!("../{file_name}")
}

/// Returns the sandbox path of `host_path`, or `None` if it is in no root.
fn convert_host_path(host_path: &Path, roots: &Roots) -> Option<String> {
    let host_path = dunce::simplified(host_path);
    for (root_index, root) in roots.iter().enumerate() {
        let suffix = strip_path_prefix(host_path, &root.path)
            .or_else(|| strip_path_prefix(host_path, &root.configured_path));
        if let Some(suffix) = suffix.as_deref().and_then(Path::to_str) {
            return Some(join_paths(
                roots.get_prefix(root_index),
                &platform::normalize_separators(suffix.into()),
            ));
        }
    }
    None
}

/// Ignores ASCII case on Windows, where clients send both `c:\users` and `C:\Users`.
fn strip_path_prefix(path: &Path, prefix: &Path) -> Option<PathBuf> {
    let mut components = path.components();
    for expected in prefix.components() {
        let expected = expected.as_os_str();
        let actual = components.next()?.as_os_str();
        let is_equal =
            actual == expected || (cfg!(windows) && actual.eq_ignore_ascii_case(expected));
        if !is_equal {
            return None;
        }
    }
    Some(components.collect())
}

fn format_path_hint(roots: &Roots) -> String {
    if let [root] = &**roots {
        return format!(
            "Give a path relative to {}.",
            text::escape_line(&root.path.to_string_lossy())
        );
    }
    let names: Vec<_> = roots.iter().map(|root| text::escape_line(&root.name)).collect();
    format!("Start the path with the name of a root: {}.", names.join(", "))
}

/// Replaces each component of `path` that does not exist with the one existing name that differs
/// only in Unicode normalization or in the kind of space. Returns `None` if that cannot apply.
fn resolve_unicode_variant(path: &str, context: &Arc<CallContext>) -> Option<String> {
    let (mut resolved, relative_path) = context.roots.locate(path)?;
    if !can_have_variants(relative_path) {
        return None;
    }
    let guard = Guard::open_read_only(context.clone()).ok()?;
    for name in relative_path.split_terminator('/') {
        let mut child = resolved.join(name).ok()?;
        if can_have_variants(name) && guard.get_kind(&child).is_none() {
            let normalized_name = normalize_name(name);
            let mut equivalent_names = guard.list_visible_names(&resolved, MAX_CANDIDATE_COUNT);
            equivalent_names.retain(|candidate| normalize_name(candidate) == normalized_name);
            if let [equivalent_name] = equivalent_names.as_slice() {
                child = resolved.join(equivalent_name).ok()?;
            }
        }
        resolved = child;
    }
    let trailing_slash = if path.ends_with('/') { "/" } else { "" };
    Some(context.roots.format_path(&resolved) + trailing_slash)
}

fn can_have_variants(name: &str) -> bool {
    !name.is_ascii() || name.contains(' ')
}

/// Converts `name` to NFC, and replaces no-break spaces with ASCII spaces.
fn normalize_name(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        return name.into();
    }
    name.nfc().map(|c| if matches!(c, '\u{a0}' | '\u{202f}') { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::roots::Root;

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config(256))]

        #[test]
        fn equivalent_inputs_map_to_one_path(path in "[a-z%#é ]{0,4}[a-z](/[a-z%#é ]{0,4}[a-z]){0,3}") {
            let root = Root::open(env!("CARGO_MANIFEST_DIR"), true).unwrap();
            let roots = Roots::new(vec![root]).unwrap();
            let absolute = roots[0].path.join(&path);
            let uri = Url::from_file_path(&absolute).unwrap();
            let redundant = format!("./{}", path.replace('/', "//"));
            for input in [&path, &redundant, absolute.to_str().unwrap(), uri.as_str()] {
                assert_eq!(map_path(input, &roots).unwrap(), path);
            }
            let sibling = format!("{}-other/{path}", roots[0].path.display());
            assert!(matches!(map_path(&sibling, &roots), Err(PathError::OutsideSandbox { .. })));
        }
    }
}
