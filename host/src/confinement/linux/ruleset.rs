//! The Landlock ruleset of a server. Whatever this file does not allow, the kernel refuses.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use crate::config::Directories;
use crate::confinement::LandlockStatus;
use crate::fs::platform;
use crate::roots::Roots;

/// An older kernel enforces the subset that it knows.
const NEWEST_ABI: ABI = ABI::V10;

/// For the mount table, the inotify and CPU limits, and the time zone. Landlock itself hides the
/// memory, environment and descriptors of other processes in `/proc`.
const SYSTEM_PATHS: [&str; 5] =
    ["/dev/null", "/etc/localtime", "/proc", "/sys/fs/cgroup", "/usr/share/zoneinfo"];

pub(in crate::confinement) fn query_kernel() -> LandlockStatus {
    let new_ruleset = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    // Without `Refer`, Landlock refuses every rename between two directories.
    if new_ruleset().handle_access(AccessFs::Refer).is_err() {
        return LandlockStatus::Unavailable;
    }
    match new_ruleset().handle_access(AccessNet::ConnectTcp) {
        Ok(_) => LandlockStatus::InForce,
        Err(_) => LandlockStatus::FilesOnly,
    }
}

pub fn enforce_ruleset(
    directories: &Directories,
    roots: &Roots,
    http_port: Option<u16>,
) -> Result<()> {
    let read_access = AccessFs::ReadFile | AccessFs::ReadDir;
    let write_access = AccessFs::from_all(NEWEST_ABI)
        & !(AccessFs::Execute | AccessFs::IoctlDev | AccessFs::ResolveUnix);

    let mut readable_paths = Vec::from(SYSTEM_PATHS.map(PathBuf::from));
    let mut writable_paths = Vec::new();
    for directory in directories.list_home_directories() {
        // The server could not create it afterwards. Its first write reports any failure.
        _ = platform::create_private_directory(directory);
        writable_paths.push(directory.to_owned());
        for link in list_symlinks(directory) {
            if link.is_dir() { &mut writable_paths } else { &mut readable_paths }.push(link);
        }
    }
    for root in roots.iter().filter(|root| root.startup_error.is_none()) {
        if root.is_writable { &mut writable_paths } else { &mut readable_paths }
            .push(root.path.clone());
    }
    for path in readable_paths.iter().chain(&writable_paths) {
        if platform::has_transient_inodes(path) {
            // The rule would stop matching once the kernel drops the directory from its cache.
            std::mem::forget(PathFd::new(path));
        }
    }

    Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_ABI))?
        .handle_access(AccessNet::from_all(NEWEST_ABI))?
        .scope(Scope::from_all(NEWEST_ABI))?
        .create()?
        .add_rules(path_beneath_rules(readable_paths, read_access))?
        .add_rules(path_beneath_rules(writable_paths, write_access))?
        .add_rules(http_port.map(|port| anyhow::Ok(NetPort::new(port, AccessNet::BindTcp))))?
        .restrict_self()?;
    Ok(())
}

fn list_symlinks(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
}
