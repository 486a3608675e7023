//! The data of a store: everything that host functions can access on behalf of one instance.

use std::sync::Arc;

use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::documents::{DocumentAccess, ExtractorIo};
use super::engine::RUNTIME;
use super::error::ExecutionError;
use super::limiter::MemoryLimiter;
use super::output::{CapturedOutput, get_output_tail};
use super::progress::ProgressReporter;
use super::worker_pool::LazyWorkerPool;
use crate::config::{Limits, ToolSettings};
use crate::deadline::Deadline;
use crate::fs::Interrupt;
use crate::git_ignore::RepositoryFinder;
use crate::guard::{Guard, ReadableChanges};
use crate::history::{Client, History};
use crate::index::Indexes;
use crate::text;

/// Added to the hostcall fuel, which is only a coarse bound. The dispatcher checks the exact size.
const HOSTCALL_FUEL_MARGIN_BYTES: usize = 1 << 20;

/// Two rather than one, because the first tick may occur immediately.
pub(super) const FIRST_TIME_SLICE_TICKS: u64 = 2;

pub(super) struct StoreState {
    wasi: WasiCtx,
    pub table: ResourceTable,
    /// The size of the directory listings that the host holds for the tool.
    pub listing_bytes: u64,
    limits: Limits,
    pub guard: Guard,
    pub repositories: RepositoryFinder,
    pub limiter: MemoryLimiter,
    pub output: CapturedOutput,
    pub deadline: Deadline,
    /// `None` in a worker and during `describe`.
    pub history: Option<Arc<History>>,
    pub client: Option<Arc<Client>>,
    /// Ends the long host functions, which no epoch interrupts.
    pub interrupt: Interrupt,
    /// The result of the latest `list-changes`.
    pub listed_changes: Option<ReadableChanges>,
    pub progress_reporter: Option<ProgressReporter>,
    pub workers: LazyWorkerPool,
    pub tool_settings: ToolSettings,
    pub documents: DocumentAccess,
    /// `None` if the index is off.
    pub indexes: Option<Indexes>,
    /// `None` unless the instance is an extractor that has been given a file.
    pub extractor_io: Option<ExtractorIo>,
    pub has_called_host: bool,
}

impl StoreState {
    pub fn new(guard: Guard, deadline: Deadline) -> Self {
        let limits = guard.context().limits;
        let output = CapturedOutput::new();
        let wasi = WasiCtx::builder()
            .stdout(output.clone_pipe())
            .stderr(output.clone_pipe())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.max_handle_count as usize);
        Self {
            wasi,
            table,
            listing_bytes: 0,
            limits,
            guard,
            repositories: RepositoryFinder::default(),
            limiter: MemoryLimiter::new(limits.max_memory_bytes),
            output,
            deadline,
            history: None,
            client: None,
            interrupt: Interrupt::default(),
            listed_changes: None,
            progress_reporter: None,
            workers: LazyWorkerPool::default(),
            tool_settings: ToolSettings::default(),
            documents: DocumentAccess::default(),
            indexes: None,
            extractor_io: None,
            has_called_host: false,
        }
    }

    /// Creates a store that enforces the memory limit and yields at each epoch tick.
    /// `max_transfer_bytes` bounds what the guest can pass to the host at once.
    pub fn into_store(self, max_transfer_bytes: u64) -> Store<Self> {
        let mut store = Store::new(&RUNTIME.engine, self);
        store.limiter(|state| &mut state.limiter);
        store.set_hostcall_fuel(max_transfer_bytes as usize + HOSTCALL_FUEL_MARGIN_BYTES);
        store.epoch_deadline_callback(|store| {
            store.data().output.check_limit()?;
            Ok(UpdateDeadline::Yield(1))
        });
        store.set_epoch_deadline(FIRST_TIME_SLICE_TICKS);
        store
    }

    /// As [`Self::into_store`], for the transfer of a tool's arguments and reply.
    pub fn into_tool_store(self) -> Store<Self> {
        let max_transfer_bytes = self.limits.max_reply_bytes.max(self.limits.max_argument_bytes);
        self.into_store(max_transfer_bytes)
    }

    /// Every host function obtains the state through this.
    pub fn enter_host(&mut self) -> &mut Self {
        self.has_called_host = true;
        self
    }

    /// Determines the cause of a trap in this store.
    pub fn classify_trap(&self, error: &wasmtime::Error) -> ExecutionError {
        // A denied allocation is not a trap itself; the guest aborts afterwards.
        if self.limiter.is_exceeded() {
            return ExecutionError::MemoryLimitExceeded { max_bytes: self.limits.max_memory_bytes };
        }
        if let Some(ResourceTableError::Full) = error.downcast_ref() {
            return ExecutionError::HandleLimitExceeded { max_count: self.limits.max_handle_count };
        }
        match error.downcast_ref() {
            Some(Trap::StackOverflow) => ExecutionError::StackOverflow,
            Some(Trap::HostcallFuelExhausted) => {
                ExecutionError::ReplyLimitExceeded { max_bytes: self.limits.max_reply_bytes }
            }
            _ => {
                // A panic message or a traceback is more informative than the trap that follows it.
                let output_tail = get_output_tail(&self.output.get_text());
                let cause = error.root_cause();
                let message = if output_tail.is_empty() {
                    cause.to_string()
                } else {
                    format!("{output_tail} ({cause})")
                };
                ExecutionError::Trapped { message: text::escape_multiline(&message).into() }
            }
        }
    }
}

impl WasiView for StoreState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let state = self.enter_host();
        WasiCtxView { ctx: &mut state.wasi, table: &mut state.table }
    }
}
