mod plan;
mod writer;

use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ErrorKind, File};
use file_manager_common::walk::Glob;
use file_manager_sdk::prelude::*;

use crate::plan::Plan;
use crate::writer::ArchiveFormat;

/// Pack files and directories into a new zip or tar archive.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to pack.
    filenames: Vec<SandboxPath>,
    /// Ends in .zip, .tar, .tar.gz, .tar.zst, .tar.xz or .tar.bz2
    destination: SandboxPath,
    /// Globs to exclude, e.g. .git
    #[serde(default)]
    exclude: Vec<Glob>,
}

fn create_archive(args: Args) -> Result<Reply> {
    let destination = &*args.destination;
    let format = ArchiveFormat::from_path(destination)?;
    // The plan is complete before the archive exists, so that it never contains itself.
    let plan = Plan::build(&args.filenames, &args.exclude)?;
    let file = match fs::create_with_parents(destination, || File::create(destination, false)) {
        Ok(file) => file,
        Err(error) if error.kind == ErrorKind::AlreadyExists => {
            bail!("{error} Delete it first, or choose another name.")
        }
        Err(error) => bail!(error),
    };
    format.write_archive(file, &plan)?;
    let text = format!(
        "Packed {} file(s), {} byte(s), into {} ({} bytes)",
        plan.get_file_count(),
        plan.get_total_bytes(),
        escape_path(destination),
        fs::stat(destination)?.size
    );
    Ok(Reply::text(text).remarks(plan.into_remarks()))
}

tool!(create_archive, needs: [List, Read, Create]);
