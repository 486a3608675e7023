//! The identity of a client, which limits a plain `undo` to its own calls.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::log::format::{CallId, ClientLabel};
use crate::text;

const MAX_NAME_BYTES: usize = 60;

/// One connection of an MCP client.
#[derive(Serialize, Deserialize)]
pub struct Client {
    id: String,
    name: String,
    transport: String,
    #[serde(skip)]
    first_change_id: OnceLock<CallId>,
}

impl Client {
    /// Creates a client with a new random ID. `name` is what the client calls itself.
    pub fn new(name: &str, transport: &str) -> Arc<Self> {
        Arc::new(Self {
            id: format!("{:016x}", getrandom::u64().expect("the OS provides randomness")),
            name: text::truncate(name, MAX_NAME_BYTES).into(),
            transport: transport.into(),
            first_change_id: OnceLock::new(),
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn transport(&self) -> &str {
        &self.transport
    }

    /// Returns the label to store with the client's call `call_id`.
    pub(super) fn build_label(&self, call_id: CallId) -> ClientLabel {
        let first_change_id = self.first_change_id.get().copied().unwrap_or(call_id);
        ClientLabel { id: self.id.clone(), name: self.name.clone(), first_change_id }
    }

    /// Returns `None` until the client has committed a call that is not an undo.
    pub(super) fn get_label_if_active(&self) -> Option<ClientLabel> {
        self.first_change_id.get().map(|&id| self.build_label(id))
    }

    pub(super) fn record_change(&self, id: CallId) {
        _ = self.first_change_id.set(id);
    }
}
