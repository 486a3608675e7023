//! The result that a client receives: the tool's reply or an error, and the host's notes.

use std::collections::{BTreeMap, BTreeSet};

use file_manager_policy::{Action, Remedy, Right};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reply::{ContentBlock, ValidatedReply};
use crate::audit::{CallStatus, DenialRecord};
use crate::guard::AccessLog;
use crate::registry::{Registry, Tool};
use crate::runtime::{ExecutionError, Reply};
use crate::text;

const MAX_NOTE_COUNT: usize = 10;
const MAX_NOTE_BYTES: usize = 800;
const MAX_DENIAL_LINE_COUNT: usize = 4;
const MAX_PATHS_PER_DENIAL_LINE: usize = 3;
const MAX_DENIED_PATH_BYTES: usize = 150;

const LIMIT_HINT: &str =
    " Reduce the size of the request, or ask the user to raise the limit in config.toml.";

#[derive(Clone, Serialize, Deserialize)]
pub struct CallResult {
    pub status: CallStatus,
    pub blocks: Vec<ContentBlock>,
    pub structured_output: Option<Value>,
    /// What the tool wrote to stdout and stderr.
    pub captured_output: String,
}

impl CallResult {
    pub fn is_error(&self) -> bool {
        self.status != CallStatus::Ok
    }

    pub fn from_failure(status: CallStatus, message: impl Into<String>) -> Self {
        let blocks = vec![ContentBlock::Text(message.into())];
        Self { status, blocks, structured_output: None, captured_output: String::new() }
    }

    pub(super) fn from_execution_error(error: &ExecutionError, tool: &Tool) -> Self {
        let status = match error {
            ExecutionError::Cancelled => CallStatus::Cancelled,
            _ => CallStatus::Stopped,
        };
        let hint = match error {
            ExecutionError::Timeout { .. }
            | ExecutionError::MemoryLimitExceeded { .. }
            | ExecutionError::HandleLimitExceeded { .. }
            | ExecutionError::ReplyLimitExceeded { .. } => LIMIT_HINT,
            _ => "",
        };
        Self::from_failure(status, format!("{} was stopped: {error}.{hint}", tool.name()))
    }

    /// Returns a failure if `reply` is invalid or exceeds the tool's reply limit.
    pub(super) fn from_reply(reply: Reply, tool: &Tool) -> Self {
        let reply = match ValidatedReply::new(reply, tool.component.manifest.output_schema.as_ref())
        {
            Ok(reply) => reply,
            Err(error) => {
                let message = format!("{} returned an invalid reply: {error}.", tool.name());
                return Self::from_failure(CallStatus::Stopped, message);
            }
        };
        let max_bytes = tool.limits.max_reply_bytes;
        if !reply.fits_within(max_bytes) {
            return Self::from_execution_error(
                &ExecutionError::ReplyLimitExceeded { max_bytes },
                tool,
            );
        }
        let ValidatedReply { mut blocks, structured_output } = reply;
        // Some clients show the model only the text blocks.
        if blocks.is_empty()
            && let Some(json) = &structured_output
        {
            blocks.push(ContentBlock::Text(json.to_string()));
        }
        Self { status: CallStatus::Ok, blocks, structured_output, captured_output: String::new() }
    }

    /// Adds one escaped line per note. They are prepended to an existing second text block,
    /// because its `Continue with` line must remain last.
    pub(super) fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        let lines: Vec<String> = notes
            .into_iter()
            .take(MAX_NOTE_COUNT)
            .map(|note| text::escape_line(&text::truncate(&note, MAX_NOTE_BYTES)).into())
            .collect();
        let notes = lines.join("\n");
        if notes.is_empty() {
            return;
        }
        match self.blocks.as_mut_slice() {
            [_, ContentBlock::Text(second)] => *second = format!("{notes}\n{second}"),
            _ => self.blocks.push(ContentBlock::Text(notes)),
        }
    }

    /// Formats the reasons for the denials in `access_log`, and how the user can lift the first.
    pub(super) fn format_denial_notes(
        &self,
        access_log: &AccessLog,
        registry: &Registry,
    ) -> Vec<String> {
        let mut denials = access_log.denials.clone();
        // A traversal reports the files that it could not read in its own remark.
        if self.status == CallStatus::Ok && access_log.is_traversal {
            let read_action = Action::Use(Right::Read).to_string();
            denials.retain(|denial| denial.action != read_action);
        }
        let mut lines = format_denials(&denials);
        // A call that skipped many protected files needs no remedy.
        let needs_remedy = self.is_error() || denials.len() <= MAX_PATHS_PER_DENIAL_LINE;
        if needs_remedy
            && !denials.is_empty()
            && let Some(remedy) = &access_log.remedy
        {
            lines.push(format_remedy(remedy, registry));
        }
        lines
    }

    /// Returns the tool's error message, or `None` if the call succeeded or the host stopped it.
    pub(super) fn get_tool_error(&self) -> Option<&str> {
        match self.blocks.first() {
            Some(ContentBlock::Text(message)) if self.status == CallStatus::Error => Some(message),
            _ => None,
        }
    }
}

/// Returns one line for each combination of reason and action.
pub(super) fn format_denials(denials: &[DenialRecord]) -> Vec<String> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for DenialRecord { action, path, reason } in denials {
        groups
            .entry((reason, action))
            .or_default()
            .insert(text::truncate(path, MAX_DENIED_PATH_BYTES));
    }
    let omitted_count = groups.len().saturating_sub(MAX_DENIAL_LINE_COUNT);
    let mut lines = Vec::new();
    for ((reason, action), paths) in groups.into_iter().take(MAX_DENIAL_LINE_COUNT) {
        let suffix = if paths.len() > MAX_PATHS_PER_DENIAL_LINE { " and others" } else { "" };
        let paths: Vec<_> = paths.into_iter().take(MAX_PATHS_PER_DENIAL_LINE).collect();
        lines.push(format!("Refused to {action} {}{suffix}: {reason}.", paths.join(", ")));
    }
    if omitted_count > 0 {
        lines.push(format!("The audit log has {omitted_count} more kind(s) of denial."));
    }
    lines
}

fn format_remedy(remedy: &Remedy, registry: &Registry) -> String {
    let config_file = registry.directories().config_file();
    let config_file = config_file.display();
    if let Some(admin_file) = registry.catalog().config.admin_files.first()
        && *remedy != Remedy::RepairConfig
    {
        let admin_file = admin_file.display();
        return format!(
            "Only the administrator can lift a rule in {admin_file}, and only the user one in {config_file}."
        );
    }
    match remedy {
        Remedy::Allow(globs) => {
            let line = format!("allow = {}", toml::Value::from(globs.clone()));
            format!("Only the user can lift that, with `{line}` under `[deny]` in {config_file}.")
        }
        Remedy::EditRule(name) => {
            format!("Only the user can lift that, at the rule `name = {name:?}` in {config_file}.")
        }
        Remedy::RepairConfig => {
            format!("The user must repair {config_file}; `file-manager-mcp inspect` shows how.")
        }
    }
}
