//! Decides in constant memory whether a query that can span lines matches a file of any size.

use std::ops::Range;

use file_manager_sdk::prelude::*;
use memchr::memmem;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_syntax::hir::{Hir, HirKind, LookSet, Repetition};

use super::Matcher;
use super::searcher::Sink;

/// Matches wherever the query does, and also where only a Unicode word boundary prevents that.
pub(super) struct StreamMatcher {
    dfa: DFA,
    /// As in `replace-text`, CRLF is matched as LF unless the query has a CR.
    keeps_crlf: bool,
}

impl StreamMatcher {
    pub fn new(matcher: &Matcher) -> Result<Self> {
        let nfa = thompson::Compiler::new()
            .configure(thompson::Config::new().which_captures(WhichCaptures::None))
            .build_from_hir(&remove_unicode_word_boundaries(&matcher.pattern))?;
        let dfa = DFA::builder()
            .configure(DFA::config().skip_cache_capacity_check(true))
            .build_from_nfa(nfa)?;
        Ok(Self { dfa, keeps_crlf: matcher.has_literal_cr() })
    }
}

/// A DFA cannot evaluate them.
fn remove_unicode_word_boundaries(pattern: &Hir) -> Hir {
    let convert_all = |parts: &[Hir]| parts.iter().map(remove_unicode_word_boundaries).collect();
    match pattern.kind() {
        HirKind::Look(look) if LookSet::singleton(*look).contains_word_unicode() => Hir::empty(),
        HirKind::Capture(capture) => remove_unicode_word_boundaries(&capture.sub),
        HirKind::Repetition(repetition) => {
            let sub = remove_unicode_word_boundaries(&repetition.sub).into();
            Hir::repetition(Repetition { sub, ..*repetition })
        }
        HirKind::Concat(parts) => Hir::concat(convert_all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(convert_all(parts)),
        _ => pattern.clone(),
    }
}

/// The lazy DFA has no quit bytes and no limit on clearing its cache.
const DFA_INVARIANT: &str = "the lazy DFA is configured never to give up";

/// Feeds the blocks of one file to a [`StreamMatcher`].
pub(super) struct MultilineSink<'a> {
    matcher: &'a StreamMatcher,
    /// `None` before the first block, so a file that the prefilter rejects costs no allocation.
    scan: Option<Scan>,
}

struct Scan {
    cache: Cache,
    state: LazyStateID,
}

impl Scan {
    fn start(dfa: &DFA) -> Self {
        let mut cache = dfa.create_cache();
        let state = dfa.start_state(&mut cache, &start::Config::new()).expect(DFA_INVARIANT);
        Self { cache, state }
    }

    fn is_decided(&self) -> bool {
        self.state.is_match() || self.state.is_dead()
    }

    fn advance(&mut self, dfa: &DFA, text: &[u8]) {
        for &byte in text {
            if self.is_decided() {
                return;
            }
            self.state = dfa.next_state(&mut self.cache, self.state, byte).expect(DFA_INVARIANT);
        }
    }
}

impl<'a> MultilineSink<'a> {
    pub fn new(matcher: &'a StreamMatcher) -> Self {
        Self { matcher, scan: None }
    }

    /// Ends the input, and returns whether it matched.
    pub fn finish_input(self) -> bool {
        let Some(Scan { mut cache, state }) = self.scan else { return false };
        state.is_match()
            || self.matcher.dfa.next_eoi_state(&mut cache, state).expect(DFA_INVARIANT).is_match()
    }
}

impl Sink for MultilineSink<'_> {
    /// A match can span blocks, so only a file of one block can be rejected by the prefilter.
    fn needs_unmatched_block(&self, is_last_block: bool) -> bool {
        self.scan.is_some() || !is_last_block
    }

    fn consume_block(&mut self, text: &[u8], _: impl Iterator<Item = Range<usize>>) {
        let StreamMatcher { dfa, keeps_crlf } = self.matcher;
        let scan = self.scan.get_or_insert_with(|| Scan::start(dfa));
        let mut offset = 0;
        if !keeps_crlf {
            for cr_offset in memmem::find_iter(text, b"\r\n") {
                scan.advance(dfa, &text[offset..cr_offset]);
                offset = cr_offset + 1;
            }
        }
        scan.advance(dfa, &text[offset..]);
    }

    fn is_finished(&self) -> bool {
        self.scan.as_ref().is_some_and(Scan::is_decided)
    }
}
