//! `grant` and `revoke`: update the entry of a drop-in tool or extractor in `grants.toml`.

use anyhow::{Result, ensure};
use file_manager_policy::Grant;

use crate::audit::{AuditEntry, EventKind, SetupAuditor};
use crate::cli::approval::{ApprovalArgs, request_approval, update_grants};
use crate::cli::args::{find_installed, start_registry};
use crate::cli::output::print_line;
use crate::config::{Directories, load_config, load_grants};
use crate::registry::Origin;
use crate::roots::Roots;

#[derive(clap::Args)]
pub struct Args {
    /// The name of the tool or extractor
    tool: String,
    #[command(flatten)]
    approval: ApprovalArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let name = &args.tool;
    let registry = start_registry()?;
    let catalog = registry.wait_until_loaded().await;
    let installed = find_installed(&registry, name).await?;
    let (origin, _) = installed.get_origin_and_digest();
    ensure!(
        matches!(origin, Origin::File(_)),
        "{name} is built in, and needs no grant; restrict it in config.toml"
    );
    let approval = request_approval(&installed, &registry, &catalog, &args.approval)?;

    let directories = registry.directories();
    let entry = approval.to_audit_entry(EventKind::Grant);
    SetupAuditor::new(directories, catalog.config.audit)
        .record_and_apply(entry, || approval.save(directories))?;
    print_line(format!("Granted. The grant is valid until {origin} changes."))?;
    Ok(())
}

pub async fn run_revoke(name: &str) -> Result<()> {
    let directories = Directories::from_environment()?;
    // An existing grant can be revoked even if the tool's file has been removed.
    if !load_grants(&directories)?.tools.contains_key(name) {
        let registry = start_registry()?;
        let installed = find_installed(&registry, name).await?;
        let (origin, _) = installed.get_origin_and_digest();
        ensure!(matches!(origin, Origin::File(_)), "{name} is built in; disable it in config.toml");
    }
    // An invalid config must not keep the user from revoking.
    let config = load_config(&directories, &Roots::default()).unwrap_or_default();
    let entry = AuditEntry::for_event(EventKind::Revoke, name, "revoked");
    SetupAuditor::new(&directories, config.audit).record_and_apply(entry, || {
        update_grants(&directories, |grants| _ = grants.tools.insert(name.into(), Grant::Revoked))
    })?;
    print_line(format!("Revoked. No server runs {name} until it is granted again."))?;
    Ok(())
}
