//! Compiles a query, and finds its matches in UTF-8 text. Performs no I/O.

use std::iter;
use std::ops::Range;

use file_manager_sdk::prelude::*;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_syntax::ast::{self, Ast, Flag};
use regex_syntax::hir::{Hir, HirKind, Look};

use super::prefilter::LiteralPrefilter;
use crate::text::get_first_line;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Query {
    /// The text to find.
    pub query: String,
    /// The query is a Rust regex.
    #[serde(default)]
    pub regex: bool,
    /// Ignore letter case.
    #[serde(default)]
    pub ignore_case: bool,
    /// Match whole words only.
    #[serde(default)]
    pub whole_word: bool,
}

#[derive(Clone)]
pub struct Matcher {
    /// The query as a regex, with its options as inline syntax.
    source: String,
    pub(super) pattern: Hir,
    pub(super) engine: Engine,
    prefilter: Option<LiteralPrefilter>,
    /// The pattern has `\A` or `\z`, which match on every line only if each is searched alone.
    pub(super) has_text_anchor: bool,
    /// The number of explicit capture groups.
    pub(super) group_count: usize,
    has_literal_cr: bool,
    is_multiline: bool,
    /// A search reports all the lines of each match, as the `multiline` argument requests.
    pub(super) finds_spans: bool,
}

#[derive(Clone)]
pub(super) enum Engine {
    /// Avoids compiling a regex for the most common kind of query.
    Literal(Box<Finder<'static>>),
    Regex(Regex),
}

impl Matcher {
    /// Fails if the query is empty, is an invalid regex, or exceeds the regex size limit.
    pub fn new(query: &Query) -> Result<Self> {
        let pattern = parse_query(query)?;
        let engine = match pattern.kind() {
            HirKind::Literal(literal) => {
                Engine::Literal(Finder::new(&literal.0).into_owned().into())
            }
            _ => Engine::Regex(
                Regex::builder().build_from_hir(&pattern).context("query is too complex")?,
            ),
        };
        let has_literal_cr = contains_literal_byte(&pattern, b'\r');
        Ok(Self {
            source: format_regex(query),
            engine,
            prefilter: LiteralPrefilter::from_pattern(&pattern),
            has_text_anchor: pattern.properties().look_set().contains_anchor_haystack(),
            group_count: pattern.properties().explicit_captures_len(),
            has_literal_cr,
            is_multiline: has_literal_cr || contains_literal_byte(&pattern, b'\n'),
            finds_spans: false,
            pattern,
        })
    }

    /// Like [`Self::new`], but `\A`, `\z` and `(?s)` also make the query apply to the whole file.
    pub fn for_replacement(query: &Query) -> Result<Self> {
        let mut matcher = Self::new(query)?;
        let has_dot_all_flag =
            query.regex && enables_dot_all(&ast::parse::Parser::new().parse(&query.query)?);
        matcher.is_multiline |= matcher.has_text_anchor || has_dot_all_flag;
        Ok(matcher)
    }

    /// Like [`Self::new`], but any match can span lines.
    pub fn for_multiline_search(query: &Query) -> Result<Self> {
        Ok(Self { is_multiline: true, finds_spans: true, ..Self::new(query)? })
    }

    /// Returns a regex that matches wherever the query does.
    pub fn as_regex(&self) -> &str {
        &self.source
    }

    pub fn has_literal_cr(&self) -> bool {
        self.has_literal_cr
    }

    /// Whether the query applies to the whole text instead of to each line.
    pub fn is_multiline(&self) -> bool {
        self.is_multiline
    }

    /// Returns false only if `raw` cannot match in any ASCII-compatible encoding.
    pub(super) fn may_match(&self, raw: &[u8]) -> bool {
        self.prefilter.as_ref().is_none_or(|prefilter| prefilter.find(raw).is_some())
    }

    /// Returns the range of the first match in `text`.
    pub(super) fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        match &self.engine {
            Engine::Literal(finder) => {
                finder.find(text).map(|start| start..start + finder.needle().len())
            }
            Engine::Regex(regex) => regex.find(text).map(|found| found.range()),
        }
    }

    /// Iterates over the range of each matching line, excluding its line ending.
    pub(super) fn find_lines(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        // Always the start of a line, or past the end of `text`.
        let mut offset = 0;
        iter::from_fn(move || {
            while offset < text.len() {
                let remaining = &text[offset..];
                let candidate = self.find_candidate(remaining)?;
                let previous_lf = memrchr(b'\n', &remaining[..candidate]);
                let line_start = offset + previous_lf.map_or(0, |index| index + 1);
                // An empty match after the final line break is in no line.
                if line_start == text.len() {
                    return None;
                }
                let line = get_first_line(&text[line_start..]);
                let line_end = line_start + line.len();
                offset = skip_line_ending(text, line_end);
                if self.find(line).is_some() {
                    return Some(line_start..line_end);
                }
            }
            None
        })
    }

    /// Returns an offset in the first line that may match. The caller must verify that line.
    fn find_candidate(&self, text: &[u8]) -> Option<usize> {
        if let Some(prefilter) = &self.prefilter {
            return prefilter.find(text);
        }
        let regex = match &self.engine {
            Engine::Literal(finder) => return finder.find(text),
            Engine::Regex(regex) => regex,
        };
        if self.has_text_anchor {
            return Some(0);
        }
        let match_end = regex.search_half(&Input::new(text).earliest(true))?;
        Some(match_end.offset())
    }
}

/// Returns the offset after the first LF at or after `offset`, or the length of `text`.
pub(super) fn skip_line_ending(text: &[u8], offset: usize) -> usize {
    memchr(b'\n', &text[offset..]).map_or(text.len(), |distance| offset + distance + 1)
}

fn escape_unless_regex(query: &Query) -> String {
    if query.regex { query.query.clone() } else { regex_syntax::escape(&query.query) }
}

fn format_regex(query: &Query) -> String {
    let flags = if query.ignore_case { "(?imR)" } else { "(?mR)" };
    let source = escape_unless_regex(query);
    // In a regex, a trailing `(?x)` comment would swallow the suffix.
    if query.whole_word && !query.regex {
        return format!(r"{flags}\b{{start-half}}{source}\b{{end-half}}");
    }
    format!("{flags}{source}")
}

fn parse_query(query: &Query) -> Result<Hir> {
    ensure!(!query.query.is_empty(), "query is empty. Specify the text to find.");
    let pattern = regex_syntax::ParserBuilder::new()
        .case_insensitive(query.ignore_case)
        .multi_line(true)
        .crlf(true)
        .build()
        .parse(&escape_unless_regex(query))
        .context("query is not a valid Rust regex. Fix it, or omit regex to match it literally")?;
    if !query.whole_word {
        return Ok(pattern);
    }
    let word_start = Hir::look(Look::WordStartHalfUnicode);
    let word_end = Hir::look(Look::WordEndHalfUnicode);
    Ok(Hir::concat(vec![word_start, pattern, word_end]))
}

/// Whether any part of `pattern` sets the `s` flag.
fn enables_dot_all(pattern: &Ast) -> bool {
    let sets_flag = |flags: &ast::Flags| flags.flag_state(Flag::DotMatchesNewLine) == Some(true);
    match pattern {
        Ast::Flags(set_flags) => sets_flag(&set_flags.flags),
        Ast::Group(group) => group.flags().is_some_and(sets_flag) || enables_dot_all(&group.ast),
        Ast::Repetition(repetition) => enables_dot_all(&repetition.ast),
        Ast::Alternation(alternation) => alternation.asts.iter().any(enables_dot_all),
        Ast::Concat(concatenation) => concatenation.asts.iter().any(enables_dot_all),
        _ => false,
    }
}

/// Whether a literal in `pattern` contains `byte`. Classes such as `\s` do not count.
fn contains_literal_byte(pattern: &Hir, byte: u8) -> bool {
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.contains(&byte),
        other => other.subs().iter().any(|part| contains_literal_byte(part, byte)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config())]

        #[test]
        fn matching_lines_equal_those_of_reference_regex(
            query in r"\^?(ab|Ba|ks|é|\\s\+|\[\^a\]\*|\(aab\|bb\)|a\?|\(ab\)\+|\\A){1,3}\$?",
            ignore_case: bool,
            whole_word: bool,
            text in "(ab|AB|a|b|ks|\u{212a}S|é|É| |\n|\r\n|x{120}){0,40}",
        ) {
            let flags = if ignore_case { "(?i)" } else { "" };
            let reference = if whole_word {
                format!(r"{flags}\b{{start-half}}(?:{query})\b{{end-half}}")
            } else {
                format!("{flags}{query}")
            };
            let reference = Regex::new(&reference).unwrap();
            let expected: Vec<_> = text.lines().filter(|line| reference.is_match(line)).collect();

            let matcher = Matcher::new(&Query { query, regex: true, ignore_case, whole_word }).unwrap();
            let actual: Vec<_> = matcher.find_lines(text.as_bytes()).map(|line| &text[line]).collect();
            assert_eq!(actual, expected);
            assert!(expected.is_empty() || matcher.may_match(text.as_bytes()));
        }
    }
}
