//! What the user does to the history from the command line. No component runs, but the guard does.

use std::sync::Arc;

use anyhow::{Result, bail};
use file_manager_policy::Authorizer;
use tokio::time::timeout;

use super::auditing::CallAuditor;
use super::result::format_denials;
use super::{Dispatcher, StartTime, WriteLockTimeout};
use crate::audit::CallStatus;
use crate::guard::{CallContext, Guard, UndoOptions, UndoReport};
use crate::history::{self, CallRange, CommitReport, Transaction, TransactionOptions};

/// The tool name that the history and the audit log record for the `undo` command.
const COMMAND_LINE_TOOL_NAME: &str = "(command line)";

impl Dispatcher {
    /// Returns a context with every right, under the deny rules.
    pub fn create_user_context(&self) -> Arc<CallContext> {
        let catalog = self.registry.catalog();
        let authorizer = Authorizer::for_user(catalog.policy.clone());
        CallContext::new(self.roots.clone(), authorizer.into(), catalog.config.get_global_limits())
    }

    /// Reverts the calls in `range` for the `undo` command.
    pub async fn undo_calls(
        &self,
        range: CallRange<'_>,
        options: &UndoOptions,
    ) -> Result<UndoReport> {
        self.undo_as(COMMAND_LINE_TOOL_NAME, range, options).await
    }

    /// Deletes the history of the roots. The time limit applies only to waiting for other writers.
    pub async fn purge_history(&self) -> Result<()> {
        let limits = self.registry.catalog().config.get_global_limits();
        let purge = timeout(limits.timeout(), self.history.purge());
        Ok(purge.await.map_err(|_| WriteLockTimeout::new(&limits))??)
    }

    pub(super) async fn undo_as(
        &self,
        tool_name: &str,
        range: CallRange<'_>,
        options: &UndoOptions,
    ) -> Result<UndoReport> {
        let start_time = StartTime::now();
        let context = self.create_user_context();
        let preopens = context.open_preopens(true)?;
        let lock = timeout(context.limits.timeout(), self.history.acquire_write_lock()).await;
        let lock = lock.map_err(|_| WriteLockTimeout::new(&context.limits))??;
        let transaction_options = TransactionOptions {
            tool_name: tool_name.into(),
            max_written_bytes: context.limits.max_written_bytes,
            ..TransactionOptions::default()
        };
        let transaction = Transaction::new(lock, preopens.clone(), transaction_options);
        let guard = Guard::new(context.clone(), preopens, transaction.lend());
        let selection = self.history.select_calls(range, None)?;
        let mut auditor = CallAuditor::new(self, start_time, None, tool_name, "");
        let commit_result = guard.undo(&self.history, &selection, options).and_then(|report| {
            let audit = |report: &CommitReport| auditor.record_commit(&context.access_log, report);
            let committed = transaction.commit_audited(audit).map_err(|error| error.cause)?;
            history::Result::Ok((report, committed))
        });

        let access_log = std::mem::take(&mut *context.access_log.lock());
        match commit_result {
            Ok((report, committed)) => {
                auditor.record_result(CallStatus::Ok, &access_log, &committed);
                Ok(report)
            }
            Err(error) => {
                auditor.retract_commit();
                auditor.record_result(CallStatus::Error, &access_log, &CommitReport::default());
                let denials = format_denials(&access_log.denials);
                let details: String = denials.iter().map(|line| format!("\n{line}")).collect();
                bail!("nothing was undone: {error}{details}")
            }
        }
    }
}
