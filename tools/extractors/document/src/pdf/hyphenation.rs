//! Rejoins words that were hyphenated at the end of a line, so that a search finds them.
//!
//! `pdf-inspector` can do this too, but only for a word that also occurs unbroken, and it compiles
//! regexes that take longer than the rest of a short conversion.

use std::cell::LazyCell;
use std::collections::HashSet;

const CODE_FENCE: &str = "```";
/// What remains of a hyphen and a line break.
const BREAK: &str = "- ";
const BREAK_IN_BOLD_TEXT: &str = "-** **";
const MIN_SYLLABLE_LENGTH: usize = 2;
const MIN_COMPOUND_PART_LENGTH: usize = 4;
/// A hyphen before one of these is suspended, as in `pre- and post-war`.
const CONJUNCTIONS: [&str; 16] = [
    "and", "bis", "bzw", "eller", "en", "et", "ja", "och", "oder", "of", "og", "or", "ou", "sowie",
    "to", "und",
];

/// The words and compounds that a document has unbroken, in lower case.
struct Vocabulary(HashSet<String>);

impl Vocabulary {
    fn new(markdown: &str) -> Self {
        let mut words = HashSet::new();
        let mut follows_break = false;
        for token in markdown.split(|c: char| !c.is_alphabetic() && c != '-') {
            let precedes_break = token.ends_with('-');
            if !precedes_break && !follows_break {
                words.insert(token.to_lowercase());
            }
            follows_break = precedes_break;
        }
        Self(words)
    }

    fn contains(&self, word: &str) -> bool {
        self.0.contains(&word.to_lowercase())
    }

    /// Returns whether the hyphen between `head` and `tail` belongs to the word.
    fn is_compound(&self, head: &str, tail: &str) -> bool {
        if self.contains(&format!("{head}{tail}")) {
            return false;
        }
        let are_both_words =
            tail.len() >= MIN_COMPOUND_PART_LENGTH && self.contains(head) && self.contains(tail);
        are_both_words
            || tail.starts_with(char::is_uppercase)
            || self.contains(&format!("{head}-{tail}"))
    }
}

pub fn join_hyphenated_words(markdown: &str) -> String {
    let vocabulary = LazyCell::new(|| Vocabulary::new(markdown));
    let is_compound = |head: &str, tail: &str| vocabulary.is_compound(head, tail);
    let mut sections = Vec::from_iter(markdown.split(CODE_FENCE).map(String::from));
    // Every second section is code.
    for prose in sections.iter_mut().step_by(2) {
        *prose = join_in_prose(&prose.replace(BREAK_IN_BOLD_TEXT, BREAK), is_compound);
    }
    sections.join(CODE_FENCE)
}

fn join_in_prose(prose: &str, is_compound: impl Fn(&str, &str) -> bool) -> String {
    let is_separator = |c: char| !c.is_alphabetic();
    let mut fragments = prose.split(BREAK);
    let mut previous = fragments.next().unwrap_or_default();
    let mut joined = String::from(previous);
    for fragment in fragments {
        let head = previous.rsplit(is_separator).next().unwrap_or_default();
        let tail = fragment.split(is_separator).next().unwrap_or_default();
        if !is_broken_word(head, tail) {
            joined += BREAK;
        } else if is_compound(head, tail) {
            joined += "-";
        }
        joined += fragment;
        previous = fragment;
    }
    joined
}

fn is_broken_word(head: &str, tail: &str) -> bool {
    let is_syllable = |text: &str| text.chars().count() >= MIN_SYLLABLE_LENGTH;
    is_syllable(head) && is_syllable(tail) && !CONJUNCTIONS.contains(&tail)
}
