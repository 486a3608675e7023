//! Watches the config files and the plugins for changes.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use notify::{Event, EventKind, RecursiveMode, Watcher};

use super::directories::Directories;
use crate::fs::platform::create_private_directory;

/// A reload waits for this long without events, so that it does not read a partially copied file.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(100);

/// Bounds the debounce, so that a continuous stream of events cannot postpone a reload forever.
const MAX_DEBOUNCED_EVENT_COUNT: usize = 1000;

/// Used when a watch cannot be registered, such as when Linux has no free inotify instance.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Calls `reload` once, and again after each change to a config directory, the plugin directory
/// or the target of a symlink in them.
pub fn watch_for_changes(directories: &Directories, mut reload: impl FnMut()) -> ! {
    let (sender, events) = mpsc::channel();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        let is_access = event.is_ok_and(|event| matches!(event.kind, EventKind::Access(_)));
        if !is_access {
            _ = sender.send(());
        }
    });
    _ = create_private_directory(&directories.plugin_directory());
    loop {
        // Registered in every iteration, because a directory may have been deleted and recreated.
        let is_watching =
            watcher.as_mut().is_ok_and(|watcher| register_watches(watcher, directories).is_ok());
        reload();
        if !is_watching || events.recv().is_err() {
            std::thread::sleep(POLL_INTERVAL);
        }
        for _ in 0..MAX_DEBOUNCED_EVENT_COUNT {
            if events.recv_timeout(DEBOUNCE_INTERVAL).is_err() {
                break;
            }
        }
    }
}

fn register_watches(watcher: &mut impl Watcher, directories: &Directories) -> notify::Result<()> {
    let mut watch = |directory: &Path| watcher.watch(directory, RecursiveMode::NonRecursive);
    watch(directories.config_directory())?;
    watch(&directories.plugin_directory())?;
    for directory in directories.admin_config_files().filter_map(Path::parent) {
        if directory.exists() {
            watch(directory)?;
        }
    }
    for symlink in directories.list_symlinked_files() {
        let target = dunce::canonicalize(symlink)?;
        watch(target.parent().unwrap_or(&target))?;
    }
    Ok(())
}
