//! The steps of one call. Invariant: a step is in the log before it is applied.

use std::sync::Arc;

use jiff::Timestamp;

use crate::fs::{DirectoryCache, Interrupt};
use crate::history::backup_store::{BackupStore, DisplacedEntry};
use crate::history::client::Client;
use crate::history::durability;
use crate::history::error::{Error, Result};
use crate::history::log::format::{BackupId, CallId, CallOutcome, Marker, Step, VERSION};
use crate::history::log::segment::{SegmentLog, push_line};
use crate::history::retention::Retention;
use crate::history::rollback::{Leftover, LoggedStep, Rollback};
use crate::history::step::StepExecutor;
use crate::history::store::WriteLock;
use crate::roots::Roots;

/// The caller and the limits of a transaction.
#[derive(Default)]
pub struct TransactionOptions {
    pub tool_name: String,
    pub client: Option<Arc<Client>>,
    pub max_written_bytes: u64,
    /// Ends the long operations that the tool's own timeout cannot: copies, and undoing many steps.
    pub interrupt: Interrupt,
}

/// Rolls back when it is dropped, unless it was committed.
pub struct Journal {
    lock: WriteLock,
    pub options: TransactionOptions,
    pub executor: StepExecutor,
    /// Set by the first step, whose root's log then records the whole call.
    call: Option<OpenCall>,
    steps: Vec<LoggedStep>,
    pub outcome: CallOutcome,
    /// The calls that this one reverts beside `outcome.undoes`.
    pub also_undone_ids: Vec<CallId>,
}

#[derive(Clone, Copy)]
struct OpenCall {
    id: CallId,
    root_index: usize,
    /// Where the call's first line is in the log.
    offset: u64,
}

impl Journal {
    pub fn new(
        lock: WriteLock,
        options: TransactionOptions,
        directories: Vec<Arc<DirectoryCache>>,
    ) -> Self {
        let roots = directories.into_iter().map(Some).collect();
        let executor = StepExecutor::new(roots, BackupStore::default());
        Self {
            lock,
            options,
            executor,
            call: None,
            steps: Vec::new(),
            outcome: CallOutcome::default(),
            also_undone_ids: Vec::new(),
        }
    }

    pub fn roots(&self) -> &Roots {
        &self.lock.history.roots
    }

    pub fn retention(&self) -> Retention {
        self.lock.history.retention
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().map(|logged| &logged.step)
    }

    pub fn has_begun(&self) -> bool {
        self.call.is_some()
    }

    /// Returns the ID that [`Self::commit`] would return.
    pub fn get_pending_id(&self) -> Option<CallId> {
        self.call.filter(|_| !self.steps.is_empty()).map(|call| call.id)
    }

    /// Assigns the call an ID and the log of `root_index`, unless it has them already.
    pub fn begin(&mut self, root_index: usize) -> Result<()> {
        if self.has_begun() {
            return Ok(());
        }
        let log = self.lock.logs[root_index].as_ref().ok_or(Error::RootNotLocked)?;
        let last_id = self.lock.logs.iter().flatten().filter_map(SegmentLog::last_call_id).max();
        let id = last_id.map_or_else(CallId::now, CallId::next);
        self.call = Some(OpenCall { id, root_index, offset: log.len() });
        let history_directory = &self.lock.history.root_histories[root_index].directory;
        self.executor.backups = BackupStore::new(history_directory.clone());
        Ok(())
    }

    pub fn generate_backup_id(&mut self, root_index: usize) -> Result<BackupId> {
        self.begin(root_index)?;
        Ok(BackupId::generate(self.get_log().segment_id))
    }

    /// Returns where the old content of a `Replace` went.
    pub fn apply_step(&mut self, step: Step) -> Result<Option<DisplacedEntry>> {
        let interrupt = self.options.interrupt.clone();
        self.apply_steps_with([step], |executor, [step]| Ok(executor.apply_step(step, &interrupt)?))
    }

    /// Logs `steps`, and has `apply` perform them. If `apply` fails, it must have changed nothing.
    pub fn apply_steps_with<const N: usize, T>(
        &mut self,
        steps: [Step; N],
        apply: impl FnOnce(&StepExecutor, &[Step; N]) -> Result<T>,
    ) -> Result<T> {
        let offsets = self.log_steps(&steps)?;
        match apply(&self.executor, &steps) {
            Ok(value) => {
                let steps = steps.into_iter().zip(offsets);
                self.steps.extend(steps.map(|(step, offset)| LoggedStep { step, offset }));
                Ok(value)
            }
            Err(error) => {
                self.get_log().truncate(offsets[0]).map_err(Error::from_log_error)?;
                Err(error)
            }
        }
    }

    /// Replaces the last step by what really happened, where the filesystem rounded a value.
    pub fn amend_last_step(&mut self, step: Step) -> Result<()> {
        let last = self.steps.pop().expect("a step was just applied");
        self.get_log().truncate(last.offset).map_err(Error::from_log_error)?;
        self.apply_steps_with([step], |_, _| Ok(()))
    }

    /// Ends the call in the log, and returns its ID. A call without steps leaves no record.
    pub fn commit(&mut self) -> Result<Option<CallId>> {
        let Some(call) = self.call else { return Ok(None) };
        if self.steps.is_empty() {
            self.get_log().truncate(call.offset).map_err(Error::from_log_error)?;
            self.call = None;
            return Ok(None);
        }
        // A commit that was blocked may resume after its caller was told of a timeout.
        Interrupt { deadline: None, ..self.options.interrupt.clone() }.check()?;
        let mut line = Vec::new();
        push_line(&mut line, &Marker::End { id: call.id, outcome: self.outcome.clone() });
        self.get_log().append(&line).map_err(Error::from_log_error)?;
        if let Some(client) = self.options.client.as_ref().filter(|_| self.outcome.undoes.is_none())
        {
            client.record_change(call.id);
        }
        self.schedule_sync(call);
        self.call = None;
        Ok(Some(call.id))
    }

    /// Returns the changes that could not be reverted, and the ID under which they are logged.
    pub fn roll_back(&mut self) -> (Vec<Leftover>, Option<CallId>) {
        let Some(call) = self.call else { return (Vec::new(), None) };
        self.schedule_sync(call);
        let begin_marker = self.build_begin_marker(call.id);
        self.call = None;
        let log = self.lock.logs[call.root_index].as_mut().expect("`begin` checked it");
        let rollback =
            Rollback { executor: &self.executor, steps: &self.steps, is_recovery: false };
        let leftovers = rollback.run(log, call.offset, &begin_marker, call.id);
        let call_id = (!leftovers.is_empty()).then_some(call.id);
        (leftovers, call_id)
    }

    fn schedule_sync(&mut self, call: OpenCall) {
        let segment_id = self.get_log().segment_id;
        let root_history = &self.lock.history.root_histories[call.root_index];
        durability::schedule_sync(
            root_history.get_segment_path(segment_id),
            self.roots(),
            self.steps(),
        );
    }

    fn build_begin_marker(&self, id: CallId) -> Marker {
        Marker::Begin {
            version: VERSION,
            id,
            time: Timestamp::now(),
            tool: self.options.tool_name.clone(),
            roots: self.roots().iter().map(|root| root.path.clone()).collect(),
            client: self.options.client.as_ref().map(|client| client.build_label(id)),
            also_undoes: self.also_undone_ids.clone(),
        }
    }

    /// Appends `steps` in one write, and returns the offset of each.
    fn log_steps<const N: usize>(&mut self, steps: &[Step; N]) -> Result<[u64; N]> {
        self.begin(steps[0].path().root_index())?;
        let call = self.call.expect("it has just begun");
        let log_length = self.get_log().len();
        let mut lines = Vec::with_capacity(512);
        if log_length == call.offset {
            push_line(&mut lines, &self.build_begin_marker(call.id));
        }
        let offsets = steps.each_ref().map(|step| {
            let offset = log_length + lines.len() as u64;
            push_line(&mut lines, step);
            offset
        });
        self.get_log().append(&lines).map_err(Error::from_log_error)?;
        Ok(offsets)
    }

    fn get_log(&mut self) -> &mut SegmentLog {
        let call = self.call.expect("the call has begun");
        self.lock.logs[call.root_index].as_mut().expect("`begin` checked it")
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.roll_back();
    }
}
