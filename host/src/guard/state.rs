//! The state of a guard. The other files of this module add its operations.

use std::sync::Arc;

use file_manager_policy::{Authorized, Operation, RootPath, Target};

use super::context::{CallContext, Preopens};
use super::error::Result;
use crate::fs::DirectoryCache;
use crate::history::TransactionHandle;

/// The filesystem of one instance.
pub struct Guard {
    pub(super) context: Arc<CallContext>,
    pub(super) preopens: Preopens,
    pub(super) transaction: TransactionHandle,
}

impl Guard {
    /// Creates a guard that makes its changes in `transaction`, which must use the same `preopens`.
    pub fn new(
        context: Arc<CallContext>,
        preopens: Preopens,
        transaction: TransactionHandle,
    ) -> Self {
        Self { context, preopens, transaction }
    }

    /// Creates a guard with read-only preopens and no transaction.
    ///
    /// # Errors
    ///
    /// If a root cannot be opened.
    pub fn open_read_only(context: Arc<CallContext>) -> std::io::Result<Self> {
        let preopens = context.open_preopens(false)?;
        Ok(Self::new(context, preopens, TransactionHandle::default()))
    }

    /// Returns what all instances of the call share.
    pub fn context(&self) -> &Arc<CallContext> {
        &self.context
    }

    /// Yields each available root with its name in the sandbox: `/`, or `/NAME` if there are
    /// several. A tool never learns a host path.
    pub fn list_preopens(&self) -> impl Iterator<Item = (RootPath, String)> {
        let get_name = |index| format!("/{}", self.context.roots.get_prefix(index));
        (0..self.preopens.len())
            .filter(|index| self.context.is_root_available(*index))
            .map(move |index| (RootPath::root(index), get_name(index)))
    }

    /// Returns how many more bytes the call may write, which is 0 without a transaction.
    pub fn get_remaining_write_bytes(&self) -> u64 {
        self.transaction.get_remaining_write_bytes()
    }

    pub(super) fn authorize<'a>(
        &self,
        operation: Operation<'a>,
        target: Target<'a>,
    ) -> Result<Authorized<'a>> {
        Ok(self.context.authorizer.authorize(operation, target)?)
    }

    pub(super) fn get_root(&self, path: &RootPath) -> &DirectoryCache {
        &self.preopens[path.root_index()]
    }
}
