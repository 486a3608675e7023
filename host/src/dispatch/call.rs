//! Executes one call: prepares its arguments and instance, runs it, and commits or rolls back.

use std::io;
use std::sync::Arc;

use file_manager_policy::RootPath;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::WriteLockTimeout;
use super::auditing::CallAuditor;
use super::coercion::{ArgumentError, coerce_arguments};
use super::monitor::{CallMonitor, Phase};
use super::path_mapping::{PathError, map_path_arguments};
use super::result::CallResult;
use super::root_notes::{RepeatedRootName, are_all_unavailable, describe_unavailable_roots};
use super::suggestions::suggest_paths;
use super::temporary::{prepare_temporary_directory, remove_temporary_directory};
use crate::audit::CallStatus;
use crate::executor::yield_to_blocking_thread;
use crate::fs::{Entry, Interrupt};
use crate::guard::{AccessLog, CallContext, Guard, Preopens};
use crate::history::{
    self, CommitReport, History, Leftover, RollbackReport, Transaction, TransactionOptions,
    WriteLock,
};
use crate::index::Indexes;
use crate::registry::{LoadError, Registry, Tool};
use crate::roots::Roots;
use crate::runtime::{
    ExecutionError, Instance, InstanceSlot, Invocation, LinkedComponent, ProgressSender,
};
use crate::text;

/// The part of a page that an error message leaves for the host's notes.
const NOTE_RESERVE_BYTES: usize = 1024;

pub struct CallRequest {
    pub arguments: Map<String, Value>,
    pub cancellation: CancellationToken,
    pub progress: Option<ProgressSender>,
    /// `None` on the command line.
    pub client: Option<Arc<history::Client>>,
}

/// A call that has left the queue.
pub(super) struct AdmittedCall {
    pub registry: Arc<Registry>,
    /// `None` if the index is off.
    pub indexes: Option<Indexes>,
    pub tool: Arc<Tool>,
    pub client: Option<Arc<history::Client>>,
    pub component: Arc<LinkedComponent>,
    pub context: Arc<CallContext>,
    pub slot: InstanceSlot,
    pub monitor: CallMonitor,
}

pub(super) struct CallOutcome {
    pub result: CallResult,
    pub committed: CommitReport,
    pub access_log: AccessLog,
    /// Returned so that the caller can drop it after the response.
    pub instance: Option<Instance>,
}

struct PreparedCall {
    instance: Instance,
    transaction: Option<Transaction>,
    repeated_root_name: Option<RepeatedRootName>,
}

/// A failure before the tool runs.
#[derive(Debug, thiserror::Error)]
pub(super) enum PrepareError {
    #[error(transparent)]
    Arguments(#[from] ArgumentError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("The arguments are larger than the limit of {}. Send the content in parts.", text::format_size(*max_bytes))]
    ArgumentsTooLarge { max_bytes: u64 },
    #[error("The tool cannot be loaded: {0}.")]
    Load(LoadError),
    #[error("A root cannot be opened: {0}.")]
    OpenRoot(io::Error),
    #[error("Nothing was changed: {0}.")]
    WriteLock(history::Error),
    #[error("Nothing was changed: {0}.")]
    WriteLockTimeout(#[from] WriteLockTimeout),
    #[error("A root cannot be opened.")]
    RootUnavailable,
    #[error(
        "Too many calls are blocked on a filesystem that is not responding. Ask the user to \
         reconnect or unmount it."
    )]
    TooManyBlockedCalls,
    #[error("the call was cancelled")]
    Cancelled,
}

impl PrepareError {
    pub fn into_result(self, tool: &Tool) -> CallResult {
        let status = match self {
            Self::Arguments(_) | Self::Path(_) | Self::ArgumentsTooLarge { .. } => {
                CallStatus::Rejected
            }
            Self::Load(_) | Self::OpenRoot(_) | Self::RootUnavailable | Self::WriteLock(_) => {
                CallStatus::Error
            }
            Self::WriteLockTimeout(_) | Self::TooManyBlockedCalls => CallStatus::Stopped,
            Self::Cancelled => {
                return CallResult::from_execution_error(&ExecutionError::Cancelled, tool);
            }
        };
        CallResult::from_failure(status, self.to_string())
    }
}

/// Any step of this may block in the kernel.
pub(super) async fn execute_call(
    call: &AdmittedCall,
    history: &Arc<History>,
    request: CallRequest,
    auditor: &mut CallAuditor<'_>,
) -> CallOutcome {
    let mut argument_paths = Vec::new();
    let mut outcome = match prepare_call(call, history, request, &mut argument_paths).await {
        Ok(prepared) => run_tool(call, prepared, auditor).await,
        Err(error) => CallOutcome {
            result: error.into_result(&call.tool),
            committed: CommitReport::default(),
            access_log: AccessLog::default(),
            instance: None,
        },
    };
    add_diagnostics(&mut outcome.result, call, &argument_paths);
    outcome.access_log = std::mem::take(&mut *call.context.access_log.lock());
    outcome
}

async fn run_tool(
    call: &AdmittedCall,
    prepared: PreparedCall,
    auditor: &mut CallAuditor<'_>,
) -> CallOutcome {
    let PreparedCall { mut instance, transaction, repeated_root_name } = prepared;
    let tool = &call.tool;
    prepare_temporary_directory(call);
    let mut result = match instance.call_tool().await {
        Ok(Ok(reply)) => CallResult::from_reply(reply, tool),
        Ok(Err(message)) => CallResult::from_failure(
            CallStatus::Error,
            text::truncate(&message, tool.limits.max_page_bytes as usize - NOTE_RESERVE_BYTES),
        ),
        Err(error) => CallResult::from_execution_error(&error, tool),
    };
    let mut committed = CommitReport::default();
    if let Some(transaction) = transaction {
        let phase = if result.is_error() { Phase::RollingBack } else { Phase::Committing };
        if !call.monitor.enter_phase(phase) {
            result = CallResult::from_execution_error(&ExecutionError::Cancelled, tool);
        }
        committed = commit_or_roll_back(transaction, &mut result, &call.context, auditor).await;
    }
    if let Some(repeated) = repeated_root_name {
        result.add_notes(repeated.describe_creation(&call.context));
    }
    result.add_notes(remove_temporary_directory(&call.context));
    result.captured_output = instance.get_captured_output();
    CallOutcome { result, committed, access_log: AccessLog::default(), instance: Some(instance) }
}

/// Adds what a WASI error code cannot convey: the unavailable roots, and the reason for each denial
/// or the alternatives to a missing path.
fn add_diagnostics(result: &mut CallResult, call: &AdmittedCall, argument_paths: &[RootPath]) {
    result.add_notes(describe_unavailable_roots(argument_paths, &call.context));
    let access_log = call.context.access_log.lock();
    let denial_lines = result.format_denial_notes(&access_log, &call.registry);
    let dangling_symlink_note = access_log.dangling_symlink_note.clone();
    let last_missing_path = access_log.last_missing_path.clone();
    // The event loop takes this lock if the search for suggestions blocks.
    drop(access_log);
    if result.status == CallStatus::Error && dangling_symlink_note.is_some() {
        result.add_notes(dangling_symlink_note);
    } else if denial_lines.is_empty()
        && let Some(message) = result.get_tool_error()
    {
        call.monitor.set_fallback_result(result.clone());
        let last_missing_path = last_missing_path.as_ref();
        let suggestion = suggest_paths(message, argument_paths, last_missing_path, &call.context);
        result.add_notes(suggestion);
    }
    // The message of a rejected call already states its denial.
    if result.status != CallStatus::Rejected {
        result.add_notes(denial_lines);
    }
}

async fn prepare_call(
    call: &AdmittedCall,
    history: &Arc<History>,
    request: CallRequest,
    argument_paths: &mut Vec<RootPath>,
) -> Result<PreparedCall, PrepareError> {
    let AdmittedCall { tool, context, monitor, .. } = call;
    let CallRequest { arguments, cancellation, progress, client } = request;
    let deadline = monitor.deadline.clone();
    let arguments = Arc::new(prepare_arguments(tool, context, arguments, argument_paths)?);
    let preopens = context.open_preopens(true).map_err(PrepareError::OpenRoot)?;
    if are_all_unavailable(argument_paths, context) {
        return Err(PrepareError::RootUnavailable);
    }
    let mut transaction = None;
    if tool.authorizer.rights().can_write() {
        look_up_paths(argument_paths, &preopens);
        let lock = acquire_write_lock(call, history).await?;
        let options = TransactionOptions {
            tool_name: tool.name().into(),
            client: client.clone(),
            max_written_bytes: tool.limits.max_written_bytes,
            interrupt: Interrupt {
                deadline: Some(deadline.clone()),
                cancellation: Some(cancellation.clone()),
            },
        };
        transaction = Some(Transaction::new(lock, preopens.clone(), options));
    }
    let guard = Guard::new(
        context.clone(),
        preopens,
        transaction.as_ref().map_or_default(Transaction::lend),
    );
    let mut repeated_root_name = None;
    if transaction.is_some() {
        repeated_root_name = RepeatedRootName::find_missing(argument_paths, &guard);
    }
    let invocation = Invocation {
        component: call.component.clone(),
        arguments,
        cancellation,
        deadline,
        history: Some(history.clone()),
        client,
        tool_settings: tool.settings.clone(),
        extractors: Some(call.registry.clone()),
        indexes: call.indexes.clone(),
    };
    let instance = Instance::new(call.slot.clone(), invocation, guard, progress);
    Ok(PreparedCall { instance, transaction, repeated_root_name })
}

/// Makes a call whose path is on a stalled mount block here, where it holds no write lock.
fn look_up_paths(paths: &[RootPath], preopens: &Preopens) {
    for path in paths.iter().filter(|path| !path.is_root()) {
        // This bypasses the directory cache: until the lock is held, another writer can move one.
        _ = Entry::new(preopens[path.root_index()].preopen(), path.as_str()).stat();
    }
}

async fn acquire_write_lock(
    call: &AdmittedCall,
    history: &Arc<History>,
) -> Result<WriteLock, PrepareError> {
    let monitor = &call.monitor;
    monitor.enter_phase(Phase::WaitingForLock);
    let acquisition = monitor.deadline.limit(history.acquire_write_lock());
    let lock = monitor.cancellation.run_until_cancelled(acquisition).await;
    monitor.enter_phase(Phase::Running);
    lock.ok_or(PrepareError::Cancelled)?
        .ok_or_else(|| WriteLockTimeout::new(&call.tool.limits))?
        .map_err(PrepareError::WriteLock)
}

/// Returns the JSON that the tool receives.
fn prepare_arguments(
    tool: &Tool,
    context: &Arc<CallContext>,
    arguments: Map<String, Value>,
    argument_paths: &mut Vec<RootPath>,
) -> Result<String, PrepareError> {
    let schema = &tool.component.manifest.input_schema;
    let mut arguments = coerce_arguments(schema, arguments)?;
    map_path_arguments(&schema.json, &mut arguments, context, argument_paths)?;
    context.access_log.lock().set_argument_paths(argument_paths);
    let json = serde_json::to_string(&arguments).expect("a JSON value is serializable");
    let max_bytes = tool.limits.max_argument_bytes;
    if json.len() as u64 > max_bytes {
        return Err(PrepareError::ArgumentsTooLarge { max_bytes });
    }
    Ok(json)
}

/// Commits `transaction` if `result` is a success, and otherwise rolls it back.
/// A failed commit replaces `result` with an error.
async fn commit_or_roll_back(
    transaction: Transaction,
    result: &mut CallResult,
    context: &CallContext,
    auditor: &mut CallAuditor<'_>,
) -> CommitReport {
    if !transaction.is_small() {
        yield_to_blocking_thread().await;
    }
    let rollback = if result.is_error() {
        let rollback = transaction.roll_back();
        // A write error reaches the tool as a bare code. An undo error reaches it as text.
        if let Some(cause) = &rollback.failure
            && !matches!(cause, history::Error::Undo(_))
        {
            result.add_notes([format!("The cause: {cause}.")]);
        }
        rollback
    } else {
        let audit = |report: &CommitReport| auditor.record_commit(&context.access_log, report);
        let error = match transaction.commit_audited(audit) {
            Ok(report) => {
                result.add_notes(report.retention_notice.as_ref().map(ToString::to_string));
                result.add_notes(report.call_id.map(|id| format!("Call id: {id}")));
                return report;
            }
            Err(error) => error,
        };
        auditor.retract_commit();
        *result = CallResult::from_failure(
            CallStatus::Error,
            format!("The call failed: {}.", error.cause),
        );
        error.rollback
    };
    result.add_notes(format_rollback(&rollback, &context.roots));
    // The audit log records what was left as the changes of the call.
    rollback.to_commit_report()
}

fn format_rollback(rollback: &RollbackReport, roots: &Roots) -> Vec<String> {
    if rollback.had_changes && rollback.leftovers.is_empty() {
        return vec!["The changes of this call were rolled back.".into()];
    }
    let format_leftover = |Leftover { path, reason, .. }: &Leftover| {
        format!("{} was not rolled back: {reason}.", roots.format_path(path))
    };
    let summary = rollback.leftover_call_id.map(|id| {
        format!(
            "{} change(s) remain. The history lists them, with their backups, as call {id}.",
            rollback.leftovers.len()
        )
    });
    summary.into_iter().chain(rollback.leftovers.iter().map(format_leftover)).collect()
}
