//! Derives from a regex the grams that every matching text must have.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::grams::{
    Gram, SEPARATOR, Symbol, complete_prefix, concatenate_symbols, fold_text, visit_grams,
};

// A tool supplies the regex, so these bound the host's work. Beyond them a query is less selective.
const MAX_REGEX_BYTES: usize = 2048;
const MAX_CLASS_SIZE: usize = 64;
const MAX_ALTERNATIVE_COUNT: usize = 8;
const MAX_GRAMS_PER_LITERAL: usize = 20;

#[derive(Debug, PartialEq)]
pub enum GramQuery {
    /// The text has one of these grams.
    Grams(RangeInclusive<Gram>),
    /// If it is empty, it matches every text.
    And(Vec<Self>),
    Or(Vec<Self>),
}

/// The folded forms that the matches of a pattern can have.
type Alternatives = Vec<Vec<Symbol>>;

impl GramQuery {
    const ANY_TEXT: Self = Self::And(Vec::new());

    /// A regex that is invalid or too long rules nothing out.
    pub fn from_regex(regex: &str) -> Self {
        if regex.len() > MAX_REGEX_BYTES {
            return Self::ANY_TEXT;
        }
        regex_syntax::parse(regex).map_or(Self::ANY_TEXT, |pattern| Self::from_pattern(&pattern))
    }

    fn from_pattern(pattern: &Hir) -> Self {
        match pattern.kind() {
            HirKind::Concat(parts) => Self::from_sequence(parts),
            HirKind::Alternation(branches) => Self::any_of(branches.iter().map(Self::from_pattern)),
            HirKind::Capture(group) => Self::from_pattern(&group.sub),
            HirKind::Repetition(repetition) if repetition.min > 0 => {
                Self::from_pattern(&repetition.sub)
            }
            _ => list_alternatives(pattern).map_or(Self::ANY_TEXT, Self::from_alternatives),
        }
    }

    /// Joins adjacent parts into literals for as long as they have few alternatives.
    fn from_sequence(parts: &[Hir]) -> Self {
        let mut conditions = Vec::new();
        let mut run = vec![Vec::new()];
        for part in parts {
            let alternatives = list_alternatives(part);
            if let Some(joined) =
                alternatives.as_ref().and_then(|next| join_alternatives(&run, next))
            {
                run = joined;
                continue;
            }
            conditions.push(Self::from_alternatives(run));
            run = alternatives.unwrap_or_else(|| {
                conditions.push(Self::from_pattern(part));
                vec![Vec::new()]
            });
        }
        conditions.push(Self::from_alternatives(run));
        conditions.retain(|condition| *condition != Self::ANY_TEXT);
        Self::And(conditions)
    }

    fn from_alternatives(alternatives: Alternatives) -> Self {
        Self::any_of(alternatives.iter().map(|symbols| Self::from_literal(symbols)))
    }

    fn from_literal(symbols: &[Symbol]) -> Self {
        if let Some(grams) = complete_prefix(symbols) {
            return Self::Grams(grams);
        }
        // The junctions come first, and are the most selective.
        let mut grams = Vec::new();
        visit_grams(symbols, |gram| {
            if grams.len() < MAX_GRAMS_PER_LITERAL && !grams.contains(&gram) {
                grams.push(gram);
            }
        });
        Self::And(grams.into_iter().map(|gram| Self::Grams(gram..=gram)).collect())
    }

    fn any_of(conditions: impl Iterator<Item = Self>) -> Self {
        let conditions = Vec::from_iter(conditions);
        if conditions.contains(&Self::ANY_TEXT) { Self::ANY_TEXT } else { Self::Or(conditions) }
    }
}

/// Returns `None` if there are too many.
fn list_alternatives(pattern: &Hir) -> Option<Alternatives> {
    let mut alternatives = match pattern.kind() {
        HirKind::Empty => vec![Vec::new()],
        HirKind::Literal(literal) => vec![fold_literal(str::from_utf8(&literal.0).ok()?)],
        HirKind::Class(class) => fold_class(class)?,
        HirKind::Look(look) => vec![Vec::from_iter(adjoins_separator(*look).then_some(SEPARATOR))],
        HirKind::Capture(group) => list_alternatives(&group.sub)?,
        HirKind::Repetition(repetition) => fold_repetition(repetition)?,
        HirKind::Concat(parts) => parts.iter().try_fold(vec![Vec::new()], |run, part| {
            join_alternatives(&run, &list_alternatives(part)?)
        })?,
        HirKind::Alternation(branches) => {
            branches.iter().map(list_alternatives).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    alternatives.sort();
    alternatives.dedup();
    (alternatives.len() <= MAX_ALTERNATIVE_COUNT).then_some(alternatives)
}

fn join_alternatives(prefixes: &Alternatives, suffixes: &Alternatives) -> Option<Alternatives> {
    let mut joined = Vec::new();
    for prefix in prefixes {
        for suffix in suffixes {
            let mut symbols = prefix.clone();
            concatenate_symbols(&mut symbols, suffix);
            if !joined.contains(&symbols) {
                joined.push(symbols);
            }
        }
    }
    (joined.len() <= MAX_ALTERNATIVE_COUNT).then_some(joined)
}

fn fold_literal(text: &str) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    fold_text(text, &mut symbols);
    symbols
}

fn fold_class(class: &Class) -> Option<Alternatives> {
    let class = match class {
        Class::Unicode(class) => class,
        Class::Bytes(class) => &class.to_unicode_class()?,
    };
    let characters = class.iter().flat_map(|range| range.start()..=range.end());
    let characters: Vec<_> = characters.take(MAX_CLASS_SIZE + 1).collect();
    let fold_character = |character: &char| fold_literal(character.encode_utf8(&mut [0; 4]));
    (characters.len() <= MAX_CLASS_SIZE).then(|| characters.iter().map(fold_character).collect())
}

/// Covers an optional pattern, and any number of separators, which fold to one.
fn fold_repetition(repetition: &Repetition) -> Option<Alternatives> {
    let mut alternatives = list_alternatives(&repetition.sub)?;
    if repetition.max != Some(1) && alternatives != [[SEPARATOR]] {
        return None;
    }
    if repetition.min == 0 {
        alternatives.push(Vec::new());
    }
    Some(alternatives)
}

/// Whether `look` holds only beside a character that is no part of a word, or at an end of the text.
fn adjoins_separator(look: Look) -> bool {
    use Look::{
        End, EndCRLF, EndLF, Start, StartCRLF, StartLF, WordEndHalfUnicode, WordEndUnicode,
        WordStartHalfUnicode, WordStartUnicode, WordUnicode,
    };
    matches!(look, Start | End | StartLF | EndLF | StartCRLF | EndCRLF)
        || matches!(look, WordUnicode | WordStartUnicode | WordEndUnicode)
        || matches!(look, WordStartHalfUnicode | WordEndHalfUnicode)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::grams::GramSet;

    fn may_match(query: &GramQuery, grams: &[Gram]) -> bool {
        match query {
            GramQuery::Grams(range) => grams.iter().any(|gram| range.contains(gram)),
            GramQuery::And(conditions) => conditions.iter().all(|query| may_match(query, grams)),
            GramQuery::Or(conditions) => conditions.iter().any(|query| may_match(query, grams)),
        }
    }

    fn is_candidate(regex: &str, parts: &[&str]) -> bool {
        let mut set = GramSet::new();
        set.start_text();
        parts.iter().for_each(|part| set.add_part(part));
        may_match(&GramQuery::from_regex(regex), set.finish_text())
    }

    #[test]
    fn each_kind_of_query_rules_out_other_text() {
        let text = "fn alloc_pages(node) { Привет 文件管理 }";
        for regex in
            ["free_pages", "(?i)ALLOX", "xyz", r"\bloc_", r"fn\s+free", "nod[ax]", "мир!", "目录"]
        {
            assert!(!is_candidate(regex, &[text]), "{regex}");
        }
        for regex in ["alloc_pages", "(?i)пРИВ", "文件", r"fn\s+\w+\(node", "x|node", ".", "("]
        {
            assert!(is_candidate(regex, &[text]), "{regex}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config(1000))]

        #[test]
        fn matching_text_is_never_ruled_out(
            regex in r"(\(\?i\))?(\(\?mR\))?(ab|B_a|ks|é|文|1|-|\^|\$|\\b|\\B|\\s\+|\\s\*|\[ab_\]|\[\^a\]|\(ab\|k\)|a\?|\(ab\)\+|-\{2\}|\|){1,5}",
            parts in proptest::collection::vec("(ab|AB|a|B_a|_|ks|\u{212a}ſ|é|É|文|1| |-|\u{a0}|\n|\r\n){0,30}", 1..4),
        ) {
            let parts: Vec<_> = parts.iter().map(String::as_str).collect();
            let is_match = regex::Regex::new(&regex).unwrap().is_match(&parts.concat());
            assert!(!is_match || is_candidate(&regex, &parts));
        }
    }
}
