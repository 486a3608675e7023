//! The single call path, shared by the command line and both transports.
//!
//! 1. `queue` orders the call after the writing calls that arrived before it.
//! 2. `supervisor` starts the call, and replies for it if `monitor` finds it blocked.
//! 3. `coercion` coerces and validates the arguments, and `path_mapping` maps their paths.
//! 4. `call` runs a new instance, and commits or rolls back its changes.
//! 5. `reply` validates the tool's reply, and `result` adds the host's notes to it.
//! 6. `auditing` appends the call to the audit log.

mod aliases;
mod auditing;
mod call;
pub mod coercion;
pub mod json_limit;
mod monitor;
pub mod path_mapping;
mod queue;
mod reply;
mod result;
mod root_notes;
mod suggestions;
mod supervisor;
mod temporary;
mod user_commands;

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use tokio::sync::Mutex;

pub use self::call::CallRequest;
use self::queue::{CallQueue, QueueLocks};
pub use self::reply::ContentBlock;
pub use self::result::CallResult;
use crate::audit::{AuditLog, CallStatus};
use crate::backlog::Backlog;
use crate::config::Limits;
use crate::guard::AccessLog;
use crate::history::History;
use crate::index::Indexes;
use crate::registry::{Registry, Tool, ToolStatus};
use crate::roots::Roots;
pub use crate::runtime::{Progress, ProgressSender};
use crate::text;

/// Bounds a tool name that comes from a client.
const MAX_QUOTED_NAME_BYTES: usize = 100;

/// The requested name is not that of an enabled tool.
#[derive(Debug, thiserror::Error)]
pub enum ToolLookupError {
    #[error("The tool {name} {status}.")]
    NotEnabled { name: String, status: ToolStatus },
    #[error(
        "There is no tool {name:?}.{} The tools are: {}.",
        suggestion.as_ref().map_or_default(|name| format!(" Did you mean {name}?")),
        enabled_names.join(", ")
    )]
    Unknown { name: String, suggestion: Option<String>, enabled_names: Vec<String> },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the time limit of {timeout_seconds} s passed while waiting for the write lock. Another call or \
     another server on this directory holds it, and may be stopped or blocked"
)]
struct WriteLockTimeout {
    timeout_seconds: u64,
}

impl WriteLockTimeout {
    fn new(limits: &Limits) -> Self {
        Self { timeout_seconds: limits.timeout_seconds }
    }
}

pub struct Dispatcher {
    roots: Arc<Roots>,
    registry: Arc<Registry>,
    history: Arc<History>,
    indexes: Indexes,
    audit_log: AuditLog,
    /// Held by the thread that audits for the event loop.
    audit_lock: Arc<Mutex<()>>,
    queue: CallQueue,
}

#[derive(Clone, Copy)]
struct StartTime {
    wall_clock: Timestamp,
    monotonic: Instant,
}

impl StartTime {
    fn now() -> Self {
        Self { wall_clock: Timestamp::now(), monotonic: Instant::now() }
    }
}

impl Dispatcher {
    pub(crate) fn new(
        roots: Arc<Roots>,
        registry: Arc<Registry>,
        history: Arc<History>,
        indexes: Indexes,
        audit_log: AuditLog,
    ) -> Arc<Self> {
        Arc::new(Self {
            roots,
            registry,
            history,
            indexes,
            audit_log,
            audit_lock: Arc::default(),
            queue: CallQueue::new(),
        })
    }

    /// No call starts while this is full. A transport that buffers replies adds them to it.
    pub fn reply_backlog(&self) -> &Backlog {
        &self.queue.reply_backlog
    }

    /// Calls the enabled tool `name`. A failure of the call itself is part of the [`CallResult`].
    pub async fn call_tool(
        self: &Arc<Self>,
        name: &str,
        request: CallRequest,
    ) -> Result<CallResult, ToolLookupError> {
        let start_time = StartTime::now();
        // This must be the first await, or calls could be queued out of their order of arrival.
        let locks = self.queue.lock_order(&request.cancellation).await;
        match self.find_enabled_tool(name).await {
            Ok(tool) => Ok(self.run_call(tool, request, start_time, locks).await),
            Err(error) => {
                drop(locks);
                let status = CallStatus::Rejected;
                let access_log = AccessLog::default();
                self.audit_on_blocking_thread(
                    name,
                    "",
                    start_time,
                    request.client,
                    status,
                    access_log,
                )
                .await;
                Err(error)
            }
        }
    }

    /// Calls a tool that is not in the catalog. The caller has obtained the user's consent, which
    /// stands in for a grant, but overrides neither `allowed_sha256` nor the administrator.
    pub async fn call_uninstalled(
        self: &Arc<Self>,
        tool: Tool,
        request: CallRequest,
    ) -> CallResult {
        let start_time = StartTime::now();
        let is_disabled_by_admin = tool.status == ToolStatus::Disabled
            && self.registry.catalog().config.is_tool_disabled_by_admin(tool.name());
        if tool.status == ToolStatus::DigestNotAllowed || is_disabled_by_admin {
            let status = CallStatus::Rejected;
            self.audit_failure(&tool, start_time, request.client, status, AccessLog::default())
                .await;
            let error =
                ToolLookupError::NotEnabled { name: tool.name().into(), status: tool.status };
            return CallResult::from_failure(status, error.to_string());
        }
        let locks = self.queue.lock_order(&request.cancellation).await;
        self.run_call(Arc::new(tool), request, start_time, locks).await
    }

    async fn find_enabled_tool(&self, name: &str) -> Result<Arc<Tool>, ToolLookupError> {
        let Some(tool) = self.registry.find_tool(name).await else {
            let catalog = self.registry.catalog();
            let enabled_names: Vec<String> =
                catalog.enabled_tools().map(|tool| tool.name().into()).collect();
            let suggestion =
                suggestions::find_similar(name, &enabled_names).into_iter().next().cloned();
            let name = text::truncate(name, MAX_QUOTED_NAME_BYTES).into();
            return Err(ToolLookupError::Unknown { name, suggestion, enabled_names });
        };
        if !tool.is_enabled() {
            return Err(ToolLookupError::NotEnabled { name: name.into(), status: tool.status });
        }
        Ok(tool)
    }

    async fn run_call(
        self: &Arc<Self>,
        tool: Arc<Tool>,
        request: CallRequest,
        start_time: StartTime,
        locks: QueueLocks,
    ) -> CallResult {
        let client_cancellation = request.cancellation.clone();
        let run = move |cancellation| {
            let request = CallRequest { cancellation, ..request };
            self.clone().supervise_call(tool, request, start_time, locks)
        };
        self.queue.run_cancellable(client_cancellation, run).await
    }

    /// Cancels every call, and waits until each has been rolled back or abandoned.
    pub async fn cancel_all(&self) {
        self.queue.cancel_all().await;
    }

    /// Waits until no call is running.
    pub async fn wait_until_idle(&self) {
        self.queue.wait_until_idle().await;
    }
}
