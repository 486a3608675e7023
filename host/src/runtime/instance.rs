//! A single-use instance of a component, and the workers that it can spawn.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use wasmtime::Store;

use super::bindings::ExtendedPlugin;
use super::bindings::tool::{Manifest, Reply};
use super::component::LinkedComponent;
use super::documents::ExtractorSource;
use super::error::ExecutionError;
use super::prepared::PreparedInstance;
use super::progress::{ProgressReporter, ProgressSender};
use super::slot::InstanceSlot;
use super::state::{FIRST_TIME_SLICE_TICKS, StoreState};
use super::watchdog::Watchdog;
use super::worker_pool::{JobMessage, LazyWorkerPool, WorkerChannel, WorkerError, WorkerPool};
use crate::config::ToolSettings;
use crate::deadline::Deadline;
use crate::fs::Interrupt;
use crate::guard::{CallContext, Guard};
use crate::history::{Client, History};
use crate::index::Indexes;

const MAX_WORKERS_PER_CALL: usize = 8;

/// The inputs of one call, other than its filesystem.
#[derive(Clone)]
pub struct Invocation {
    pub component: Arc<LinkedComponent>,
    /// JSON. Converting it to `Arc<str>` would copy it.
    pub arguments: Arc<String>,
    pub cancellation: CancellationToken,
    pub deadline: Deadline,
    pub history: Option<Arc<History>>,
    pub client: Option<Arc<Client>>,
    pub tool_settings: ToolSettings,
    pub extractors: Option<Arc<dyn ExtractorSource>>,
    pub indexes: Option<Indexes>,
}

pub struct Instance {
    store: Store<StoreState>,
    /// Set if `store` was prepared, and already holds the instance.
    plugin: Option<ExtendedPlugin>,
    component: Arc<LinkedComponent>,
    arguments: Arc<String>,
    watchdog: Watchdog,
    /// Declared after `store`, so that the permit is released only when the pool slot is free.
    _slot: InstanceSlot,
}

impl Instance {
    pub fn new(
        slot: InstanceSlot,
        invocation: Invocation,
        guard: Guard,
        progress: Option<ProgressSender>,
    ) -> Self {
        let workers = prepare_workers(&invocation, guard.context());
        let prepared = PreparedInstance::take(&invocation.component, &guard.context().limits);
        let mut instance = Self::without_workers(slot, invocation, guard, prepared);
        let state = instance.store.data_mut();
        state.progress_reporter = progress.map(ProgressReporter::new);
        state.workers = workers;
        instance
    }

    fn without_workers(
        slot: InstanceSlot,
        invocation: Invocation,
        guard: Guard,
        prepared: Option<PreparedInstance>,
    ) -> Self {
        let Invocation {
            component,
            arguments,
            cancellation,
            deadline,
            history,
            client,
            tool_settings,
            extractors,
            indexes,
        } = invocation;
        let limits = guard.context().limits;
        let (mut store, plugin) = match prepared {
            Some(PreparedInstance { mut store, plugin, .. }) => {
                store.data_mut().guard = guard;
                store.data_mut().deadline = deadline.clone();
                store.set_epoch_deadline(FIRST_TIME_SLICE_TICKS);
                (store, Some(plugin))
            }
            None => (StoreState::new(guard, deadline.clone()).into_tool_store(), None),
        };
        let state = store.data_mut();
        state.history = history;
        state.tool_settings = tool_settings;
        state.client = client;
        state.documents.source = extractors;
        state.indexes = indexes;
        state.interrupt = Interrupt {
            deadline: Some(deadline.clone()),
            cancellation: Some(cancellation.clone()),
        };

        let watchdog = Watchdog { cancellation, deadline, timeout_seconds: limits.timeout_seconds };
        Self { store, plugin, component, arguments, watchdog, _slot: slot }
    }

    /// Calls the `describe` export.
    pub async fn describe_tool(&mut self) -> Result<Manifest, ExecutionError> {
        let execution = async {
            let plugin = self.component.plugin.instantiate_async(&mut self.store).await?;
            plugin.file_manager_tool_tool().call_describe(&mut self.store).await
        };
        let result = self.watchdog.supervise(execution).await;
        self.finish_execution(result)
    }

    /// Calls the `call` export. The inner error is the message that the tool returned.
    pub async fn call_tool(&mut self) -> Result<Result<Reply, String>, ExecutionError> {
        let execution = async {
            let plugin = match self.plugin.take() {
                Some(plugin) => plugin,
                None => self.component.plugin.instantiate_async(&mut self.store).await?,
            };
            plugin.file_manager_tool_tool().call_call(&mut self.store, &self.arguments).await
        };
        let result = self.watchdog.supervise(execution).await;
        self.finish_execution(result)
    }

    /// Calls the `work` export for each job, until the pool is dropped.
    async fn process_jobs(&mut self, channel: &WorkerChannel) -> Result<(), ExecutionError> {
        let Some(worker) = &self.component.worker else { return Ok(()) };
        let execution = async {
            let exports = worker.instantiate_async(&mut self.store).await?;
            let interface = exports.file_manager_tool_worker();
            while let Some(JobMessage { id, payload }) = channel.receive_job().await {
                let result =
                    interface.call_work(&mut self.store, &self.arguments, &payload).await?;
                if self.store.data().output.check_limit().is_err() {
                    // `finish_execution` reports the error.
                    break;
                }
                channel.send_result(
                    result
                        .map(|payload| JobMessage { id, payload })
                        .map_err(WorkerError::JobFailed),
                );
            }
            Ok(())
        };
        let result = self.watchdog.supervise(execution).await;
        self.finish_execution(result)
    }

    /// Stops the workers, closes the progress channel, and converts a trap to its cause.
    fn finish_execution<T>(
        &mut self,
        result: Result<wasmtime::Result<T>, ExecutionError>,
    ) -> Result<T, ExecutionError> {
        let state = self.store.data_mut();
        state.workers = LazyWorkerPool::default();
        state.progress_reporter = None;
        state.output.check_limit()?;
        result?.map_err(|trap| state.classify_trap(&trap))
    }

    /// Returns what the tool wrote to stdout and stderr.
    pub fn get_captured_output(&self) -> String {
        self.store.data().output.get_text()
    }
}

/// Returns a pool that spawns its workers when the tool first uses the `workers` import.
fn prepare_workers(invocation: &Invocation, context: &Arc<CallContext>) -> LazyWorkerPool {
    if invocation.component.worker.is_none() {
        return LazyWorkerPool::default();
    }
    let invocation = invocation.clone();
    let context = context.clone();
    LazyWorkerPool::new(move || {
        WorkerPool::new(invocation.cancellation.child_token(), |channel| {
            spawn_workers(&invocation, &context, channel)
        })
    })
}

/// Spawns up to one worker per core while slots are free, and returns the worker count.
fn spawn_workers(parent: &Invocation, context: &Arc<CallContext>, channel: &WorkerChannel) -> u32 {
    static CORE_COUNT: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    if *CORE_COUNT == 1 {
        return 0;
    }
    let mut worker_count = 0;
    for _ in 0..MAX_WORKERS_PER_CALL.min(*CORE_COUNT) {
        let Some(slot) = InstanceSlot::try_acquire_for_worker() else { break };
        let Ok(guard) = Guard::open_read_only(context.clone()) else { continue };
        let invocation = Invocation {
            cancellation: channel.cancellation.clone(),
            history: None,
            ..parent.clone()
        };
        let mut instance = Instance::without_workers(slot, invocation, guard, None);
        let channel = channel.clone();
        let executor = Handle::current();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = executor.block_on(instance.process_jobs(&channel)) {
                channel.send_result(Err(WorkerError::Terminated(error)));
            }
        });
        worker_count += 1;
    }
    worker_count
}
