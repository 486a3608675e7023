//! `helper`: the unconfined process that does for a server what its Landlock ruleset cannot allow.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::Directories;
use crate::confinement::{self, Request};
use crate::roots::Roots;
use crate::{git_ignore, registry};

#[derive(clap::Args)]
pub struct Args {
    /// The server's roots, as JSON
    pub(super) roots: String,
}

pub fn run(args: &Args) -> Result<()> {
    let directories = Directories::from_environment()?;
    let roots = Roots::from_json(&args.roots)?;
    let root_paths: Vec<_> = roots.iter().map(|root| root.path.clone()).collect();
    let handle = move |request| handle_request(request, &root_paths, &directories);
    Ok(confinement::serve_requests(&roots, handle)?)
}

fn handle_request(
    request: Request,
    roots: &[PathBuf],
    directories: &Directories,
) -> Result<Vec<u8>> {
    match request {
        Request::Compile { digest } => {
            registry::run_compiler_process(digest.as_deref())?;
            Ok(Vec::new())
        }
        Request::ListIgnoreFiles { work_tree, root } => {
            let is_related = root.starts_with(&work_tree) || work_tree.starts_with(&root);
            ensure!(
                roots.contains(&root) && is_related && is_normalized(&work_tree),
                "{work_tree:?} is neither inside nor above a root"
            );
            Ok(serde_json::to_vec(&git_ignore::list_ignore_files(&work_tree, &root))?)
        }
        Request::ReadFile { path } => {
            ensure!(
                directories.is_input_file(&path),
                "{path:?} is neither a config file nor a plugin"
            );
            Ok(fs::read(path)?)
        }
    }
}

fn is_normalized(path: &Path) -> bool {
    path.components().all(|component| component != Component::ParentDir)
}
