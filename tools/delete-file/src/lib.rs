use file_manager_common::format::{escape_path, format_item_failure, format_summary};
use file_manager_common::fs::{self, ErrorKind, FileKind};
use file_manager_common::walk::{self, WalkOptions};
use file_manager_sdk::prelude::*;

/// Delete files or directories, all or none. undo restores them.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to delete.
    filename: Option<SandboxPath>,
    /// Several paths, instead of filename.
    #[serde(default)]
    filenames: Vec<SandboxPath>,
    /// Required for a non-empty directory.
    #[serde(default)]
    recursive: bool,
}

fn delete_file(args: Args) -> Result<String> {
    if let Some(path) = &args.filename {
        ensure!(args.filenames.is_empty(), "Specify either filename or filenames, not both.");
        return delete_entry(path, args.recursive);
    }
    ensure!(!args.filenames.is_empty(), "Specify filename, or at least one path in filenames.");
    let mut lines = Vec::new();
    for (index, path) in args.filenames.iter().enumerate() {
        let line = delete_entry(path, args.recursive)
            .with_context(|| format_item_failure("filenames", index, path))?;
        lines.push(line);
    }
    Ok(format_summary(format!("Deleted {} item(s):", lines.len()), lines.into_iter()))
}

/// Returns the line that describes the deletion.
fn delete_entry(path: &str, is_recursive: bool) -> Result<String> {
    let display_path = escape_path(path);
    ensure!(!fs::is_root(path), "A root cannot be deleted. Delete its contents.");
    let kind = fs::lstat(path)?.kind;
    if kind != FileKind::Directory {
        fs::remove_file(path)?;
        let noun = if kind == FileKind::Symlink { "symlink" } else { "file" };
        return Ok(format!("Deleted {noun}: {display_path}"));
    }
    if is_recursive {
        let file_count = count_files(path)?;
        fs::remove_tree(path)?;
        return Ok(format!("Deleted directory: {display_path}, with {file_count} file(s)"));
    }
    match fs::remove_directory(path) {
        Ok(()) => Ok(format!("Deleted directory: {display_path}")),
        Err(error) if error.kind == ErrorKind::DirectoryNotEmpty => {
            bail!("{error} Set recursive to delete it with its contents.")
        }
        Err(error) => bail!(error),
    }
}

/// Counts the descendants of `directory` that are not directories.
fn count_files(directory: &str) -> Result<u64> {
    let mut file_count = 0;
    walk::visit_entries(WalkOptions::new(directory), |entry| {
        if entry.kind != FileKind::Directory {
            file_count += 1;
        }
        Ok(())
    })?;
    Ok(file_count)
}

tool!(delete_file, needs: [List, Delete]);
