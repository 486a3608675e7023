//! The `changes` and `revert` interfaces.

use std::sync::Arc;

use file_manager_policy::FileKind;
use parking_lot::Mutex;

use crate::executor::yield_to_blocking_thread;
use crate::history::{CallRange, FileVersion, History, NetChanges, UndoError};
use crate::runtime::bindings::{changes, revert};
use crate::runtime::state::StoreState;

/// An unfiltered comparison, which each call filters by its own rights.
#[derive(Default)]
struct Comparison {
    token: u64,
    /// That of the history when the comparison was made.
    write_count: u64,
    net_changes: Arc<NetChanges>,
    first_call_id: String,
    call_count: u32,
    is_other_client: bool,
}

/// The latest comparison, for its later pages.
static LAST_COMPARISON: Mutex<Option<Arc<Comparison>>> = Mutex::new(None);

impl StoreState {
    fn compare_since(&self, history: &History, since: &str) -> Result<Arc<Comparison>, String> {
        let write_count = history.get_write_count();
        let selection = match history.select_calls(CallRange::Since(since), self.client.as_deref())
        {
            Ok(selection) => selection,
            Err(UndoError::NoCallsSince) => return Ok(Arc::default()),
            Err(error) => return Err(error.to_string()),
        };
        let net_changes = self.guard.compute_net_changes(history, &selection, &self.interrupt);
        let comparison = Arc::new(Comparison {
            token: getrandom::u64().map_err(|error| error.to_string())?,
            write_count,
            net_changes: net_changes.map_err(|error| error.to_string())?.into(),
            first_call_id: selection.first_entry().call.id.to_string(),
            call_count: selection.entries.len() as u32,
            is_other_client: selection.is_other_client,
        });
        *LAST_COMPARISON.lock() = Some(comparison.clone());
        Ok(comparison)
    }

    fn convert_version(&self, version: &FileVersion) -> changes::FileVersion {
        changes::FileVersion {
            path: self.guard.context().roots.format_path(&version.path),
            size: version.size,
            is_symlink: version.kind == FileKind::Symlink,
            is_executable: version.is_executable,
        }
    }
}

impl changes::Host for StoreState {
    async fn list_changes(
        &mut self,
        since: String,
        directory: String,
        token: Option<u64>,
    ) -> Result<changes::ChangeList, String> {
        yield_to_blocking_thread().await;
        let history = self.history.clone().ok_or("this instance has no access to the history")?;
        let is_current = |last: &Arc<Comparison>| {
            Some(last.token) == token && last.write_count == history.get_write_count()
        };
        let cached = LAST_COMPARISON.lock().clone().filter(is_current);
        let comparison = match cached {
            Some(comparison) => comparison,
            None => self.compare_since(&history, &since)?,
        };
        let readable = self.guard.filter_readable_changes(
            &history,
            comparison.net_changes.clone(),
            &directory,
        );
        let changes = readable.iter().map(|change| changes::Change {
            old: change.old.as_ref().map(|version| self.convert_version(version)),
            new: change.new.as_ref().map(|version| self.convert_version(version)),
            has_same_content: change.has_same_content,
            is_external: change.is_external,
        });
        let list = changes::ChangeList {
            changes: changes.collect(),
            first_call_id: comparison.first_call_id.clone(),
            call_count: comparison.call_count,
            omitted_count: readable.omitted_count,
            is_other_client: comparison.is_other_client,
            token: comparison.token,
        };
        self.listed_changes = Some(readable);
        Ok(list)
    }

    fn read_contents(&mut self, index: u32) -> Result<(Vec<u8>, Vec<u8>), String> {
        let changes = self.listed_changes.as_ref().ok_or("call list-changes first")?;
        self.guard.read_change(changes, index as usize).map_err(|error| error.to_string())
    }
}

impl revert::Host for StoreState {
    async fn revert(
        &mut self,
        target: revert::Target,
        dry_run: bool,
        force: bool,
    ) -> Result<revert::Report, String> {
        yield_to_blocking_thread().await;
        let range = match &target {
            revert::Target::Latest => CallRange::Latest,
            revert::Target::Call(id) => CallRange::Call(id),
            revert::Target::Since(since) => CallRange::Since(since),
        };
        let (report, _time) = self.undo_calls(range, dry_run, force)?;
        Ok(revert::Report {
            first_call_id: report.first_call_id.to_string(),
            tool: report.tool_name,
            call_count: report.call_count as u32,
            changes: report.changes,
            omitted_count: report.omitted_count as u32,
            conflicts: report.conflicts,
        })
    }
}
