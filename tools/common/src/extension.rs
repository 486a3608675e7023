//! Maps file names to per-extension directories, for `move-file` and `organize-files`.

/// The directory for file names that have no extension.
pub const FALLBACK_DIRECTORY: &str = "other";

/// Splits `name` into stem and extension. A leading or trailing dot does not start an extension.
pub fn split_extension(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('.') {
        Some((stem, extension)) if !stem.is_empty() && !extension.is_empty() => {
            (stem, Some(extension))
        }
        _ => (name, None),
    }
}

pub fn has_extension(name: &str) -> bool {
    let (_, extension) = split_extension(name);
    extension.is_some()
}

/// Returns the lowercase extension of `file_name`, or [`FALLBACK_DIRECTORY`].
pub fn get_directory_name(file_name: &str) -> String {
    match split_extension(file_name) {
        (_, Some(extension)) => extension.to_lowercase(),
        (_, None) => FALLBACK_DIRECTORY.into(),
    }
}
