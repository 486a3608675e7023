//! Recognizes a move or copy whose `destination` was probably meant as a directory.

use crate::extension::{has_extension, split_extension};
use crate::format::escape_path;
use crate::fs;
use crate::path::file_name;

/// Whether the file `source` loses its extension at `destination`, as `a.pdf` does at `Tax/2026`.
fn resembles_directory(source: &str, destination: &str) -> bool {
    let source_name = file_name(source);
    let (_, source_extension) = split_extension(source_name);
    let (_, destination_extension) = split_extension(file_name(destination));
    // The suffixes of `2026.01` and `Dr. Smith` name no file type.
    let names_file_type = destination_extension
        .is_some_and(|suffix| suffix.contains(char::is_alphabetic) && !suffix.contains(' '));
    // A backup such as `a.log.1` keeps the name of its source.
    let extends_name = file_name(destination).starts_with(source_name);
    has_extension(source_name)
        && source_extension != destination_extension
        && !names_file_type
        && !extends_name
}

/// Returns a remark if the file `source` was written to a `destination` that resembles a directory.
pub fn format_new_file_remark(source: &str, destination: &str) -> Option<String> {
    if !resembles_directory(source, destination) {
        return None;
    }
    Some(format!(
        "{} is now a file, not a directory. If you meant a directory, undo this call and end \
         destination with /.",
        escape_path(destination)
    ))
}

/// Returns the advice for a `destination` that already exists.
pub fn get_conflict_advice(source: &str, destination: &str) -> &'static str {
    if resembles_directory(source, destination) && !fs::is_directory(destination) {
        return "It is a file, not a directory. If you meant a directory, rename that file first, \
                and end destination with /.";
    }
    "Set overwrite to replace it, or choose another name."
}
