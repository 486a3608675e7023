//! Sandbox paths: relative, UTF-8, and separated by `/` on every platform.

/// The path of the sandbox itself.
pub const ROOT: &str = ".";

pub fn join(directory: &str, name: &str) -> String {
    if directory == ROOT { name.into() } else { [directory, "/", name].concat() }
}

/// Returns `path` without its last component, or [`ROOT`] if it has only one.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(parent, _)| parent)
}

/// Returns the last component of `path`.
pub fn file_name(path: &str) -> &str {
    memchr::memrchr(b'/', path.as_bytes()).map_or(path, |slash_index| &path[slash_index + 1..])
}

/// Returns `path` relative to `directory`, or `None` if it is not a descendant of `directory`.
pub fn strip_prefix<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    if directory == ROOT {
        return Some(path);
    }
    path.strip_prefix(directory)?.strip_prefix('/')
}

/// Removes empty and `.` components, and resolves `..` lexically. Returns [`ROOT`] if none remains.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() {
            names.push(name);
        }
    }
    if names.is_empty() { ROOT.into() } else { names.join("/") }
}
