//! Writes the audit record of one call.
//!
//! A call that has changes is recorded during its commit, so that a failure to write the record
//! rolls it back. Every other call is recorded when it has its result. Either takes one write.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use file_manager_policy::RootPath;

use super::{Dispatcher, MAX_QUOTED_NAME_BYTES, StartTime};
use crate::audit::{AuditEntry, CallStatus, ClientRecord, EventKind, OperationRecord, WalkRecord};
use crate::guard::{AccessLog, Walk};
use crate::history::{CallId, Change, Client, CommitReport};
use crate::text;

pub(super) struct CallAuditor<'a> {
    dispatcher: &'a Dispatcher,
    start_time: StartTime,
    client: Option<Arc<Client>>,
    tool_name: &'a str,
    digest: &'a str,
    /// The call whose commit has been recorded.
    recorded_id: Option<CallId>,
}

impl<'a> CallAuditor<'a> {
    pub fn new(
        dispatcher: &'a Dispatcher,
        start_time: StartTime,
        client: Option<Arc<Client>>,
        tool_name: &'a str,
        digest: &'a str,
    ) -> Self {
        Self { dispatcher, start_time, client, tool_name, digest, recorded_id: None }
    }

    /// Records a commit that is about to become final. On `Err`, the caller must roll it back.
    pub fn record_commit(
        &mut self,
        access_log: &parking_lot::Mutex<AccessLog>,
        report: &CommitReport,
    ) -> io::Result<()> {
        let config = self.dispatcher.registry.catalog().config.audit;
        if config.enabled {
            // The write can block, so it must not hold the lock, which the event loop takes too.
            let entry = self.build_entry(CallStatus::Ok, &access_log.lock(), report);
            self.dispatcher.audit_log.append_entry(entry, config)?;
        }
        self.recorded_id = report.call_id;
        Ok(())
    }

    /// Records that the commit failed, if it had been recorded before it did.
    pub fn retract_commit(&mut self) {
        let Some(call_id) = self.recorded_id.take() else { return };
        let config = self.dispatcher.registry.catalog().config.audit;
        let detail = "its commit failed, and its changes were rolled back";
        let mut entry = AuditEntry::for_event(EventKind::Rollback, self.tool_name, detail);
        entry.set_roots(&self.dispatcher.roots);
        entry.history_id = Some(call_id.to_string());
        self.dispatcher.audit_log.append_or_log_error(entry, config);
    }

    /// Records how the call ended, unless its commit has been recorded.
    pub fn record_result(self, status: CallStatus, access_log: &AccessLog, report: &CommitReport) {
        let config = self.dispatcher.registry.catalog().config.audit;
        if config.enabled && self.recorded_id.is_none() {
            let entry = self.build_entry(status, access_log, report);
            self.dispatcher.audit_log.append_or_log_error(entry, config);
        }
    }

    fn build_entry(
        &self,
        status: CallStatus,
        access_log: &AccessLog,
        report: &CommitReport,
    ) -> AuditEntry {
        let roots = &self.dispatcher.roots;
        let format_path = |path: &RootPath| roots.format_path(path);
        let convert_change = |change: &Change| OperationRecord {
            action: change.kind,
            path: format_path(&change.path),
            destination: change.destination.as_ref().map(format_path),
        };
        let convert_walk = |walk: &Walk| WalkRecord {
            path: format_path(&walk.directory),
            directory_count: walk.directory_count,
            read_count: walk.read_count,
            read_paths: walk.read_paths.iter().map(format_path).collect(),
        };
        let mut listed_paths = HashSet::new();
        let changed_paths: Vec<_> = report
            .changes
            .iter()
            .flat_map(|change| std::iter::once(&change.path).chain(&change.destination))
            .filter(|path| listed_paths.insert(*path))
            .map(format_path)
            .collect();
        let tool_name = text::truncate(self.tool_name, MAX_QUOTED_NAME_BYTES).into();
        let mut entry = AuditEntry {
            digest: self.digest.into(),
            duration_microseconds: self.start_time.monotonic.elapsed().as_micros() as u64,
            history_id: report.call_id.map(|id| id.to_string()),
            changed_count: changed_paths.len() as u64,
            changed_paths,
            read_paths: access_log.read_paths.iter().map(format_path).collect(),
            read_count: access_log.read_count,
            denials: access_log.denials.clone(),
            denial_count: access_log.denial_count,
            client: self.client.as_ref().map(|client| ClientRecord {
                name: client.name().into(),
                transport: client.transport().into(),
                connection: client.id().into(),
            }),
            operations: report.changes.iter().map(convert_change).collect(),
            operation_count: report.changes.len() as u64,
            walks: access_log.walks.iter().map(convert_walk).collect(),
            ..AuditEntry::new(self.start_time.wall_clock, tool_name, status)
        };
        entry.set_roots(roots);
        entry
    }
}
