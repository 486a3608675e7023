//! The `history` interface.

use std::collections::HashMap;

use file_manager_policy::{DenialReason, Right, RootPath};

use crate::executor::yield_to_blocking_thread;
use crate::history::{History, HistoryEntry, NoOpReason};
use crate::runtime::bindings::history;
use crate::runtime::state::StoreState;

const MAX_LISTED_CHANGE_COUNT: usize = 5;
const MAX_LISTED_CALL_COUNT: u32 = 1000;

impl StoreState {
    fn get_history(&self) -> Result<&History, String> {
        let has_right = self.guard.context().authorizer.rights().contains(Right::Undo);
        let history = self.history.as_deref().filter(|_| has_right);
        history.ok_or_else(|| DenialReason::MissingRight(Right::Undo).to_string())
    }

    fn convert_entry(
        &self,
        entry: &HistoryEntry,
        skipped: &HashMap<RootPath, NoOpReason>,
    ) -> history::PastCall {
        let mut changes = entry.format_changes(&self.guard.context().roots, skipped);
        let change_count = changes.len() as u32;
        changes.truncate(MAX_LISTED_CHANGE_COUNT);
        history::PastCall {
            id: entry.call.id.to_string(),
            time: format!("{:.0}", entry.call.time),
            tool: entry.format_tool(),
            undone: entry.is_undone,
            changes,
            change_count,
        }
    }
}

impl history::Host for StoreState {
    async fn recent(&mut self, limit: u32) -> Result<Vec<history::PastCall>, String> {
        let entries =
            self.get_history()?.list_entries().take(limit.min(MAX_LISTED_CALL_COUNT) as usize);
        let visible_entries = entries.filter(|entry| self.guard.can_see_entry(entry));
        Ok(visible_entries.map(|entry| self.convert_entry(&entry, &HashMap::new())).collect())
    }

    async fn undo(&mut self, id: Option<String>) -> Result<history::PastCall, String> {
        yield_to_blocking_thread().await;
        match self.guard.undo(self.get_history()?, id.as_deref()) {
            Ok(undone) => Ok(self.convert_entry(&undone.entry, &undone.skipped)),
            Err(error) => Err(format!("Nothing was undone: {error}.")),
        }
    }
}
