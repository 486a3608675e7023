//! The composition root: constructs the long-lived components and connects them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::audit::AuditLog;
use crate::config::Directories;
use crate::dispatch::Dispatcher;
use crate::history::{History, Retention};
use crate::index::{Indexes, create_indexes};
use crate::registry::Registry;
use crate::roots::Roots;

/// The state that the transports and the commands share.
pub struct Server {
    roots: Arc<Roots>,
    registry: Arc<Registry>,
    history: Arc<History>,
    indexes: Indexes,
    dispatcher: Arc<Dispatcher>,
}

impl Server {
    /// Reads the config and rolls back any transaction that a crashed process left incomplete.
    /// No tool is available until the caller starts loading the [`Registry`].
    pub fn new(directories: Directories, roots: Roots) -> Result<Arc<Self>> {
        let roots = Arc::new(roots);
        let registry = Registry::new(directories.clone(), roots.clone())?;

        let config = registry.catalog().config.clone();
        let retention = Retention {
            max_age: Duration::from_hours(24 * u64::from(config.history.days)),
            max_bytes: config.history.max_bytes(),
        };
        let history = History::new(directories.history_directory(), roots.clone(), retention);
        history.recover();

        let indexes = create_indexes(&directories.index_directory(), &roots);
        let audit_log = AuditLog::new(directories.audit_directory());
        let dispatcher = Dispatcher::new(
            roots.clone(),
            registry.clone(),
            history.clone(),
            indexes.clone(),
            audit_log,
        );
        Ok(Arc::new(Self { roots, registry, history, indexes, dispatcher }))
    }

    pub fn roots(&self) -> &Arc<Roots> {
        &self.roots
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    pub fn history(&self) -> &Arc<History> {
        &self.history
    }

    pub fn indexes(&self) -> &Indexes {
        &self.indexes
    }

    pub fn dispatcher(&self) -> &Arc<Dispatcher> {
        &self.dispatcher
    }
}
