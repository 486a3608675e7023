//! What the queries and the updates of one root share.

use std::sync::Arc;
use std::thread;

use super::inputs::Inputs;
use super::snapshot::Snapshot;
use super::store::Store;
use super::tree::Tree;

/// Invariant: the documents in `tree` are those of `snapshot`, and its keys those of `inputs`.
#[derive(Default)]
pub struct State {
    pub snapshot: Arc<Snapshot>,
    pub tree: Option<Tree>,
    /// Changes whenever slots or document numbers lose their meaning.
    pub generation: u64,
    inputs: Option<Inputs>,
}

impl State {
    /// The barrier: afterwards `tree` reflects every completed change, under `inputs`.
    pub fn synchronize(&mut self, inputs: &Inputs) {
        let is_current = self.has_inputs(inputs)
            && self.tree.as_mut().is_none_or(|tree| tree.apply_events().is_ok());
        if is_current {
            return;
        }
        self.inputs = Some(inputs.clone());
        self.generation += 1;
        if let Some(tree) = self.tree.take() {
            // The kernel takes a long time to remove many watches.
            _ = thread::Builder::new().spawn(|| drop(tree));
        }
    }

    pub fn has_inputs(&self, inputs: &Inputs) -> bool {
        self.inputs.as_ref().is_some_and(|current| current.is_equivalent(inputs))
    }

    /// Returns the tree, unless its keys were computed under other `inputs`.
    pub fn get_tree(&mut self, inputs: &Inputs) -> Option<&mut Tree> {
        if self.has_inputs(inputs) { self.tree.as_mut() } else { None }
    }

    pub fn reload_snapshot(&mut self, store: &Store) {
        let snapshot = store.load_snapshot(&self.snapshot);
        if Arc::ptr_eq(&snapshot, &self.snapshot) {
            return;
        }
        if let Some(tree) = &mut self.tree {
            tree.look_up_documents(&snapshot);
        }
        self.snapshot = snapshot;
        self.generation += 1;
    }
}
