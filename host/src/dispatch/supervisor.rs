//! Admits a call, starts it, and replies for it if it blocks. This runs on the event loop, so it
//! leaves all file access to `execute_and_audit`.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::auditing::CallAuditor;
use super::call::{self, AdmittedCall, CallOutcome, CallRequest, PrepareError};
use super::monitor::{CallMonitor, Phase};
use super::queue::QueueLocks;
use super::result::CallResult;
use super::{Dispatcher, StartTime, WriteLockTimeout};
use crate::audit::CallStatus;
use crate::deadline::Deadline;
use crate::executor::{run_deferred, start_inline};
use crate::guard::{AccessLog, CallContext, UndoOptions};
use crate::history::{CallRange, Client, CommitReport};
use crate::registry::Tool;
use crate::runtime::{ExecutionError, Instance, InstanceSlot, prepare_instance};

// The filesystem of the audit log can stall too. These bound the wait of a reply and of an entry.
const MAX_AUDIT_REPLY_DELAY: Duration = Duration::from_millis(500);
const AUDIT_TIMEOUT: Duration = Duration::from_secs(10);

/// The tool name that the history records for reverting a commit that outlasted its call.
const ROLLBACK_TOOL_NAME: &str = "(rollback)";

const UNFINISHED_WRITE_NOTE: &str =
    "An earlier call that changes files has stalled, so this result may not include its changes.";

impl Dispatcher {
    pub(super) async fn supervise_call(
        self: Arc<Self>,
        tool: Arc<Tool>,
        request: CallRequest,
        start_time: StartTime,
        mut locks: QueueLocks,
    ) -> CallResult {
        let can_write = tool.authorizer.rights().can_write();
        let has_overtaken_write = !can_write && self.queue.has_writer();
        let admission = self.admit_call(&tool, &request, &mut locks);
        let admission = request.cancellation.run_until_cancelled(admission).await;
        let call = match admission.unwrap_or(Err(PrepareError::Cancelled)) {
            Ok(call) => Arc::new(call),
            Err(error) => {
                drop(locks);
                let result = error.into_result(&tool);
                let access_log = AccessLog::default();
                self.audit_failure(&tool, start_time, request.client, result.status, access_log)
                    .await;
                return result;
            }
        };

        let expects_more_calls = request.client.is_some();
        // The future is large, and every enclosing one would otherwise copy it.
        let execution = Box::pin(self.clone().execute_and_audit(call.clone(), request, start_time));
        let output = start_inline(execution).await;
        let on_stall = || {
            locks.admit_later_reads();
            call.slot.mark_blocked();
        };
        let output = call.monitor.wait_for_output(output, on_stall).await;
        drop(locks);
        let mut result = match output {
            Some(FinishedCall { result, instance }) => {
                // Both would delay the response, and closing a file can block.
                run_deferred(move || {
                    drop(instance);
                    if expects_more_calls {
                        prepare_instance(&call.component, call.tool.limits);
                    }
                });
                result
            }
            None => self.abandon_call(&call, start_time).await,
        };
        if has_overtaken_write {
            result.add_notes([UNFINISHED_WRITE_NOTE.into()]);
        }
        result
    }

    /// Of the waits in here, only that for a stalled writer counts against the time limit.
    async fn admit_call(
        &self,
        tool: &Arc<Tool>,
        request: &CallRequest,
        locks: &mut QueueLocks,
    ) -> Result<AdmittedCall, PrepareError> {
        let can_write = tool.authorizer.rights().can_write();
        let mut remaining_time = tool.limits.timeout();
        if can_write {
            let wait_start = Instant::now();
            timeout(remaining_time, self.queue.lock_writer(locks))
                .await
                .map_err(|_| WriteLockTimeout::new(&tool.limits))?;
            remaining_time = remaining_time.saturating_sub(wait_start.elapsed());
        }
        let slot = acquire_slot(tool.limits.timeout()).await?;
        if !can_write {
            locks.admit_later_reads();
        }
        let component = tool.component.get_or_load().await.map_err(PrepareError::Load)?;
        let deadline = Deadline::after(remaining_time);
        Ok(AdmittedCall {
            monitor: CallMonitor::new(
                deadline,
                request.cancellation.clone(),
                component.has_workers(),
            ),
            registry: self.registry.clone(),
            indexes: self.registry.catalog().config.index.enabled.then(|| self.indexes.clone()),
            context: CallContext::new(self.roots.clone(), tool.authorizer.clone(), tool.limits),
            tool: tool.clone(),
            client: request.client.clone(),
            component,
            slot,
        })
    }

    async fn execute_and_audit(
        self: Arc<Self>,
        call: Arc<AdmittedCall>,
        request: CallRequest,
        start_time: StartTime,
    ) -> FinishedCall {
        let digest = &call.tool.component.digest;
        let mut auditor =
            CallAuditor::new(&self, start_time, call.client.clone(), call.tool.name(), digest);
        let execution = call::execute_call(&call, &self.history, request, &mut auditor);
        let CallOutcome { result, committed, access_log, instance } =
            call.monitor.count_polls(execution).await;
        let call_id = committed.call_id;
        // An abandoned call is already in the audit log, without any changes.
        if call.monitor.get_phase() != Phase::Abandoned || call_id.is_some() {
            auditor.record_result(result.status, &access_log, &committed);
        }
        if call.monitor.enter_phase(Phase::Finished) {
            return FinishedCall { result, instance };
        }
        drop(instance);
        // The call was abandoned while it was blocked in its commit, or after it.
        if let Some(call_id) = call_id
            && let Err(error) = Box::pin(self.undo_as(
                ROLLBACK_TOOL_NAME,
                CallRange::Call(&call_id.to_string()),
                &UndoOptions::default(),
            ))
            .await
        {
            tracing::warn!("cannot revert the abandoned call {call_id}: {error:#}");
        }
        FinishedCall { result, instance: None }
    }

    async fn abandon_call(
        self: &Arc<Self>,
        call: &AdmittedCall,
        start_time: StartTime,
    ) -> CallResult {
        let result = call.monitor.take_fallback_result().unwrap_or_else(|| describe_blocked(call));
        call.monitor.cancellation.cancel();
        call.slot.mark_blocked();
        let access_log = std::mem::take(&mut *call.context.access_log.lock());
        self.audit_failure(&call.tool, start_time, call.client.clone(), result.status, access_log)
            .await;
        result
    }

    pub(super) async fn audit_failure(
        self: &Arc<Self>,
        tool: &Tool,
        start_time: StartTime,
        client: Option<Arc<Client>>,
        status: CallStatus,
        access_log: AccessLog,
    ) {
        let digest = &tool.component.digest;
        self.audit_on_blocking_thread(tool.name(), digest, start_time, client, status, access_log)
            .await;
    }

    /// Audits a call that has no thread of its own. At most one thread blocks in here.
    pub(super) async fn audit_on_blocking_thread(
        self: &Arc<Self>,
        tool_name: &str,
        digest: &str,
        start_time: StartTime,
        client: Option<Arc<Client>>,
        status: CallStatus,
        access_log: AccessLog,
    ) {
        let dispatcher = self.clone();
        let tool_name = tool_name.to_owned();
        let digest = digest.to_owned();
        let audit = async move {
            let Ok(lock) = timeout(AUDIT_TIMEOUT, dispatcher.audit_lock.clone().lock_owned()).await
            else {
                tracing::warn!("timed out after {AUDIT_TIMEOUT:?} waiting for the audit log");
                return;
            };
            _ = tokio::task::spawn_blocking(move || {
                let _lock = lock;
                let auditor =
                    CallAuditor::new(&dispatcher, start_time, client, &tool_name, &digest);
                auditor.record_result(status, &access_log, &CommitReport::default());
            })
            .await;
        };
        _ = timeout(MAX_AUDIT_REPLY_DELAY, tokio::spawn(audit)).await;
    }
}

struct FinishedCall {
    result: CallResult,
    instance: Option<Instance>,
}

/// Waits while slots are busy, but fails after `max_wait` if blocked calls have exhausted them.
async fn acquire_slot(max_wait: Duration) -> Result<InstanceSlot, PrepareError> {
    let mut acquisition = pin!(InstanceSlot::acquire());
    loop {
        if let Ok(slot) = timeout(max_wait, &mut acquisition).await {
            return Ok(slot);
        }
        if InstanceSlot::is_blocked_limit_reached() {
            return Err(PrepareError::TooManyBlockedCalls);
        }
    }
}

fn describe_blocked(call: &AdmittedCall) -> CallResult {
    let error = if call.monitor.cancellation.is_cancelled() {
        ExecutionError::Cancelled
    } else {
        ExecutionError::Timeout { timeout_seconds: call.tool.limits.timeout_seconds }
    };
    let mut result = CallResult::from_execution_error(&error, &call.tool);
    let mut note = String::from(
        "A filesystem operation has not returned. A network or FUSE mount may not be responding.",
    );
    if call.tool.authorizer.rights().can_write() {
        note += " Any change of this call is rolled back when it returns, or at the next start.";
    }
    result.add_notes([note]);
    result
}
