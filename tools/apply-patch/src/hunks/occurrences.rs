//! Finds the first and last occurrence of every hunk in one pass over the file.
//!
//! This is the Aho–Corasick algorithm with whole lines as symbols. A library would report every
//! match, and their number is not linear in a file of repeated lines.

use std::collections::HashMap;

use file_manager_sdk::prelude::*;

use super::Lines;
use crate::patch::Hunk;

const ROOT_STATE: usize = 0;

/// Line indices, which are equal if there is only one occurrence.
#[derive(Clone, Copy)]
pub struct Occurrences {
    pub first: usize,
    pub last: usize,
}

impl Occurrences {
    pub fn require_unique(self) -> Result<usize> {
        ensure!(
            self.first == self.last,
            "its context matches more than once, first at line {} and last at line {}. \
             Add context lines.",
            self.first + 1,
            self.last + 1
        );
        Ok(self.first)
    }

    fn merge_into(self, target: &mut Option<Self>) {
        let other = target.unwrap_or(self);
        *target =
            Some(Self { first: self.first.min(other.first), last: self.last.max(other.last) });
    }
}

/// A state is a prefix of a pattern. States are numbered in order of length.
struct Automaton {
    /// Keyed by state and symbol.
    transitions: HashMap<(usize, usize), usize>,
    /// For each state, its longest proper suffix that is also a state.
    suffix_links: Vec<usize>,
    /// For each pattern, the state that equals it.
    final_states: Vec<usize>,
}

impl Automaton {
    fn build(patterns: &[Vec<usize>]) -> Self {
        let mut automaton = Self {
            transitions: HashMap::new(),
            suffix_links: vec![ROOT_STATE],
            final_states: vec![ROOT_STATE; patterns.len()],
        };
        let mut unfinished_indices = Vec::from_iter(0..patterns.len());
        let mut depth = 0;
        while !unfinished_indices.is_empty() {
            unfinished_indices.retain(|&index| depth < patterns[index].len());
            for &index in &unfinished_indices {
                let parent = automaton.final_states[index];
                automaton.final_states[index] = automaton.add_state(parent, patterns[index][depth]);
            }
            depth += 1;
        }
        automaton
    }

    fn add_state(&mut self, parent: usize, symbol: usize) -> usize {
        if let Some(&state) = self.transitions.get(&(parent, symbol)) {
            return state;
        }
        // For a child of the root this is the root, since its transition does not exist yet.
        let suffix_link = self.get_next_state(self.suffix_links[parent], symbol);
        let state = self.suffix_links.len();
        self.suffix_links.push(suffix_link);
        self.transitions.insert((parent, symbol), state);
        state
    }

    fn get_next_state(&self, mut state: usize, symbol: usize) -> usize {
        loop {
            if let Some(&next_state) = self.transitions.get(&(state, symbol)) {
                return next_state;
            }
            if state == ROOT_STATE {
                return ROOT_STATE;
            }
            state = self.suffix_links[state];
        }
    }
}

/// Returns, for each of `hunks`, the indices at which its old lines start in `lines`.
pub fn find_occurrences(lines: &Lines, hunks: &[Hunk]) -> Vec<Option<Occurrences>> {
    let mut symbols = HashMap::new();
    let mut patterns = Vec::new();
    for hunk in hunks {
        let pattern = hunk.iter_old_lines().map(|line| {
            let unused_symbol = symbols.len();
            *symbols.entry(line.as_bytes()).or_insert(unused_symbol)
        });
        patterns.push(Vec::from_iter(pattern));
    }
    let automaton = Automaton::build(&patterns);

    // For each state, the indices of the lines after its occurrences.
    let mut ends = vec![None; automaton.suffix_links.len()];
    let mut state = ROOT_STATE;
    for (end, line) in (1..).zip(lines.iter()) {
        state = match symbols.get(line) {
            Some(&symbol) => automaton.get_next_state(state, symbol),
            None => ROOT_STATE,
        };
        Occurrences { first: end, last: end }.merge_into(&mut ends[state]);
    }
    for (state, &suffix) in automaton.suffix_links.iter().enumerate().rev() {
        if let Some(occurrences) = ends[state] {
            occurrences.merge_into(&mut ends[suffix]);
        }
    }

    let get_starts = |(pattern, &state): (&Vec<usize>, &usize)| {
        let Occurrences { first, last } = ends[state]?;
        Some(Occurrences { first: first - pattern.len(), last: last - pattern.len() })
    };
    patterns.iter().zip(&automaton.final_states).map(get_starts).collect()
}
