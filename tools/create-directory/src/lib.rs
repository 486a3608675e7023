use file_manager_common::format::escape_path;
use file_manager_common::fs;
use file_manager_sdk::prelude::*;

/// Create a directory and any missing parents.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The path to create.
    directory: SandboxPath,
}

fn create_directory(args: Args) -> Result<String> {
    let was_created = fs::create_directories(&args.directory)?;
    let outcome = if was_created { "Created directory" } else { "Directory already exists" };
    Ok(format!("{outcome}: {}", escape_path(&args.directory)))
}

tool!(create_directory, needs: [Create]);
