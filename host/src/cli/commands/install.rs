//! `install` and `uninstall`: add a file to the plugins directory with its grant, or remove both.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use file_manager_policy::Grant;
use tempfile::NamedTempFile;

use crate::audit::{AuditEntry, EventKind, SetupAuditor};
use crate::cli::approval::{ApprovalArgs, request_approval, update_grants};
use crate::cli::args::{find_installed, load_uninstalled, start_registry};
use crate::cli::output::print_line;
use crate::config::{FileStamp, load_grants, update_known_plugins};
use crate::fs::platform::{create_private_directory, sync_file};
use crate::registry::{LoadError, Origin, Registry, ToolStatus, compute_digest};

#[derive(clap::Args)]
pub struct Args {
    /// The .wasm file of a tool or an extractor
    file: PathBuf,
    #[command(flatten)]
    approval: ApprovalArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let registry = start_registry()?;
    let max_bytes = registry.catalog().config.get_global_limits().max_component_bytes;
    let source = args.file.display();
    let wasm = read_component(&args.file, max_bytes)
        .with_context(|| format!("cannot install {source}"))?;
    let digest = compute_digest(&wasm);
    // Before the file is compiled, or any of its code runs.
    args.approval.check_digest(&digest)?;

    let catalog = registry.wait_until_loaded().await;
    let component = load_uninstalled(&registry, &args.file).await?;
    ensure!(
        component.get_origin_and_digest().1 == digest,
        "{source} changed while it was read; try again"
    );
    catalog.check_installable(&component).with_context(|| format!("cannot install {source}"))?;
    let name = component.name();
    let destination = select_destination(&registry, name)?;
    let approval = request_approval(&component, &registry, &catalog, &args.approval)?;

    let directories = registry.directories();
    let staged = stage_file(&directories.plugin_directory(), &wasm)
        .with_context(|| format!("cannot write {}", destination.display()))?;
    let entry = approval.to_audit_entry(EventKind::Install);
    SetupAuditor::new(directories, catalog.config.audit).record_and_apply(entry, || {
        // The grant comes first, so that no server runs the new file without its narrowing.
        approval.save(directories)?;
        // A rename replaces a symlink, and leaves its target alone.
        staged
            .persist(&destination)
            .with_context(|| format!("cannot write {}", destination.display()))?;
        Ok(())
    })?;
    print_line(format!("Installed {name} as {}, and granted it.", destination.display()))?;
    if component.get_status() == ToolStatus::Disabled {
        tracing::warn!("{name} {}", ToolStatus::Disabled);
    }
    Ok(())
}

fn read_component(path: &Path, max_bytes: u64) -> Result<Vec<u8>, LoadError> {
    if FileStamp::from_path(path).map_err(LoadError::Io)?.size > max_bytes {
        return Err(LoadError::TooLarge { max_bytes });
    }
    fs::read(path).map_err(LoadError::Io)
}

/// Returns the file of the installed version of `name`, and otherwise `NAME.wasm`.
fn select_destination(registry: &Registry, name: &str) -> Result<PathBuf> {
    if let Some(path) = registry.list_files_declaring(name).pop() {
        return Ok(path);
    }
    let path = registry.directories().plugin_directory().join(format!("{name}.wasm"));
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists, and does not hold {name}; remove it with `file-manager-mcp uninstall {name}.wasm`",
        path.display()
    );
    Ok(path)
}

/// Writes `wasm` under a hidden name, which no server loads.
fn stage_file(directory: &Path, wasm: &[u8]) -> Result<NamedTempFile> {
    create_private_directory(directory)?;
    let mut staged = NamedTempFile::new_in(directory)?;
    staged.write_all(wasm)?;
    sync_file(staged.as_file())?;
    Ok(staged)
}

pub async fn run_uninstall(name: &str) -> Result<()> {
    let registry = start_registry()?;
    let catalog = registry.wait_until_loaded().await;
    let directories = registry.directories();
    let mut files = directories.list_plugin_files();
    files.retain(|path| path.file_name().is_some_and(|file_name| file_name == name));
    files.extend(registry.list_files_declaring(name));
    // A revocation stays, so that dropping the file in again does not lift it.
    let has_grant =
        matches!(load_grants(directories)?.tools.get(name), Some(Grant::Granted { .. }));
    if files.is_empty() && !has_grant {
        find_installed(&registry, name).await?;
        bail!("{name} is built in; disable it in config.toml");
    }

    let file_names = files.iter().map(|path| Origin::File(path.clone()).to_string());
    let removed =
        Vec::from_iter(file_names.chain(has_grant.then(|| "its grant".into()))).join(" and ");
    let entry = AuditEntry::for_event(EventKind::Uninstall, name, &format!("removed {removed}"));
    SetupAuditor::new(directories, catalog.config.audit).record_and_apply(entry, || {
        // The files go first, so that no server runs one without the narrowing of its grant.
        for path in &files {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        if has_grant {
            update_grants(directories, |grants| _ = grants.tools.remove(name))?;
        }
        update_known_plugins(&directories.known_plugins_file(), |plugins| plugins.forget(name))
    })?;
    print_line(format!("Uninstalled {name}: removed {removed}."))?;
    Ok(())
}
