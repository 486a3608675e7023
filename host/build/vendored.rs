//! Generates the list of the library and WIT files that `new` copies into a project.

use std::fs;
use std::path::Path;

const DIRECTORIES: [&str; 3] = ["tools/common", "tools/sdk", "wit"];
const EXTENSIONS: [&str; 3] = ["rs", "toml", "wit"];

/// Returns an expression of type `&[(&str, &str)]`: each path in `workspace`, and its content.
pub fn embed_files(workspace: &Path) -> String {
    let mut paths = Vec::new();
    for directory in DIRECTORIES {
        collect_paths(workspace, directory, &mut paths);
    }
    paths.sort();
    let format_entry =
        |path: &String| format!("({path:?}, include_str!({:?})),\n", workspace.join(path));
    format!("&[{}]", paths.iter().map(format_entry).collect::<String>())
}

fn collect_paths(workspace: &Path, directory: &str, paths: &mut Vec<String>) {
    for entry in fs::read_dir(workspace.join(directory)).unwrap().flatten() {
        let path = format!("{directory}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            collect_paths(workspace, &path, paths);
        } else if path.rsplit('.').next().is_some_and(|extension| EXTENSIONS.contains(&extension)) {
            paths.push(path);
        }
    }
}
