//! Rejects text that cannot match, before the regex engine runs.
//!
//! On WebAssembly, `regex` has no SIMD search for multiple literals, which a case-insensitive query
//! compiles to, and `memchr` incurs an epoch check every 16 bytes. This prefilter tests 128 offsets
//! per iteration for a few ASCII literals, one of which every match must contain. ASCII is the same
//! in every supported encoding except UTF-16, so most files are rejected without being decoded.

use std::{array, slice};

use memchr::arch::all::packedpair::Pair;
use regex_syntax::hir::{Class, Hir, HirKind};
use wide::u8x16;

const MAX_LITERAL_COUNT: usize = 8;
const MAX_LITERAL_BYTES: usize = 64;
const VECTOR_BYTES: usize = 16;
const ASCII_CASE_BIT: u8 = 0x20;

/// The number of start offsets that one iteration tests.
const STRIDE_BYTES: usize = 128;

/// Matches no [`MaskedByte`], since those are ASCII.
const PADDING_BYTE: u8 = 0xFF;

/// One stride, and enough further bytes for a literal that starts at its last offset.
type Window = [u8; STRIDE_BYTES + MAX_LITERAL_BYTES];

/// Matches every input byte for which `input | case_mask == value`.
#[derive(Clone, Copy)]
struct MaskedByte {
    value: u8,
    /// [`ASCII_CASE_BIT`] to match both cases of the lowercase `value`, or else 0.
    case_mask: u8,
}

type Literal = Vec<MaskedByte>;

#[derive(Clone)]
pub struct LiteralPrefilter(Vec<LiteralFinder>);

impl LiteralPrefilter {
    /// Returns `None` if `pattern` requires no small set of ASCII literals of at least two bytes.
    pub fn from_pattern(pattern: &Hir) -> Option<Self> {
        let literals = extract_required_literals(pattern)?;
        let finders = literals.into_iter().map(LiteralFinder::new).collect::<Option<_>>()?;
        Some(Self(finders))
    }

    /// Returns the offset of the first occurrence of any literal in `text`.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        match self.0.as_slice() {
            [finder] => scan_windows(text, |window| finder.find_in_window(window)),
            finders => scan_windows(text, |window| {
                finders.iter().filter_map(|finder| finder.find_in_window(window)).min()
            }),
        }
    }
}

fn scan_windows(text: &[u8], find_in_window: impl Fn(&Window) -> Option<usize>) -> Option<usize> {
    let mut start = 0;
    while let Some(window) = text[start..].first_chunk() {
        if let Some(offset) = find_in_window(window) {
            return Some(start + offset);
        }
        start += STRIDE_BYTES;
    }
    // The remainder is shorter than a window, so two padded windows cover it.
    let mut padded = [PADDING_BYTE; 2 * STRIDE_BYTES + MAX_LITERAL_BYTES];
    padded[..text.len() - start].copy_from_slice(&text[start..]);
    for window_start in [0, STRIDE_BYTES] {
        if let Some(offset) = find_in_window(padded[window_start..].first_chunk()?) {
            return Some(start + window_start + offset);
        }
    }
    None
}

#[derive(Clone)]
struct LiteralFinder {
    literal: Literal,
    /// The two bytes of `literal` that are rarest in typical text.
    probes: [Probe; 2],
}

#[derive(Clone, Copy)]
struct Probe {
    /// The index of `byte` in the literal.
    index: usize,
    byte: MaskedByte,
}

impl Probe {
    /// Tests the 16 start offsets of vector `vector_index`. A lane is set where `byte` matches.
    #[inline(always)]
    fn compare_vector(self, window: &Window, vector_index: usize) -> u8x16 {
        // The modulo never changes `index`; it lets the compiler remove the bounds check.
        let offset = self.index % MAX_LITERAL_BYTES + VECTOR_BYTES * vector_index;
        let input = u8x16::from_array(window[offset..].first_chunk().copied().unwrap_or_default());
        (input | u8x16::splat(self.byte.case_mask)).simd_eq(u8x16::splat(self.byte.value))
    }
}

impl LiteralFinder {
    /// Returns `None` if `literal` is shorter than two bytes.
    fn new(literal: Literal) -> Option<Self> {
        let values: Vec<_> = literal.iter().map(|byte| byte.value).collect();
        let rare_pair = Pair::new(&values)?;
        let indices = [rare_pair.index1(), rare_pair.index2()].map(usize::from);
        let probes = indices.map(|index| Probe { index, byte: literal[index] });
        Some(Self { literal, probes })
    }

    /// Returns the first offset below [`STRIDE_BYTES`] at which the literal starts.
    #[inline(always)]
    fn find_in_window(&self, window: &Window) -> Option<usize> {
        let [first, second] = self.probes;
        let vectors: [_; STRIDE_BYTES / VECTOR_BYTES] = array::from_fn(|index| {
            first.compare_vector(window, index) & second.compare_vector(window, index)
        });
        let union = vectors.iter().fold(u8x16::splat(0), |union, vector| union | *vector);
        if union.none() {
            return None;
        }
        let candidates = (vectors.iter().rev())
            .fold(0, |mask, vector| mask << VECTOR_BYTES | u128::from(vector.to_bitmask()));
        self.verify_candidates(candidates, window)
    }

    /// Bit `n` of `candidates` is set if both probes match for start offset `n`.
    #[cold]
    fn verify_candidates(&self, mut candidates: u128, window: &Window) -> Option<usize> {
        while candidates != 0 {
            let offset = candidates.trailing_zeros() as usize;
            let mut pairs = self.literal.iter().zip(&window[offset..]);
            if pairs.all(|(expected, input)| input | expected.case_mask == expected.value) {
                return Some(offset);
            }
            // Clears the lowest set bit.
            candidates &= candidates - 1;
        }
        None
    }
}

/// Returns a set of literals such that every match of `pattern` contains at least one.
fn extract_required_literals(pattern: &Hir) -> Option<Vec<Literal>> {
    match pattern.kind() {
        HirKind::Capture(group) => extract_required_literals(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => {
            extract_required_literals(&repetition.sub)
        }
        HirKind::Alternation(branches) => {
            let mut literals = Vec::new();
            for branch in branches {
                literals.extend(extract_required_literals(branch)?);
            }
            (literals.len() <= MAX_LITERAL_COUNT).then_some(literals)
        }
        HirKind::Concat(parts) => {
            let mut sets: Vec<_> = parts.iter().filter_map(extract_required_literals).collect();
            sets.push(vec![extract_longest_literal(parts)]);
            sets.into_iter().max_by_key(|literals| score_selectivity(literals))
        }
        _ => Some(vec![extract_longest_literal(slice::from_ref(pattern))]),
    }
}

/// Scores fewer and longer literals higher.
fn score_selectivity(literals: &[Literal]) -> usize {
    let min_length = literals.iter().map(Vec::len).min().unwrap_or(0);
    min_length * MAX_LITERAL_COUNT / literals.len()
}

/// Returns the longest run of fixed ASCII bytes in the concatenation of `parts`. It may be empty.
fn extract_longest_literal(parts: &[Hir]) -> Literal {
    // `None` separates runs.
    let mut bytes = Vec::new();
    for part in parts {
        match part.kind() {
            HirKind::Literal(literal) => bytes.extend(literal.0.iter().copied().map(convert_byte)),
            HirKind::Class(class) => bytes.push(convert_case_pair(class)),
            _ => bytes.push(None),
        }
    }
    let longest_run = bytes.split(Option::is_none).max_by_key(|run| run.len()).unwrap_or_default();
    longest_run.iter().flatten().copied().take(MAX_LITERAL_BYTES).collect()
}

/// Rejects LF, since the file may have CRLF or a block boundary in its place.
fn convert_byte(value: u8) -> Option<MaskedByte> {
    (value.is_ascii() && value != b'\n').then_some(MaskedByte { value, case_mask: 0 })
}

/// Accepts a class of exactly the two cases of one ASCII letter. That excludes case-insensitive `k`
/// and `s`, which also match the Kelvin sign and the long s.
fn convert_case_pair(class: &Class) -> Option<MaskedByte> {
    let Class::Unicode(class) = class else { return None };
    let [upper, lower] = class.ranges() else { return None };
    let value = u8::try_from(lower.start()).ok()?;
    let is_case_pair = value.is_ascii_lowercase()
        && upper.len() == 1
        && lower.len() == 1
        && upper.start() == char::from(value.to_ascii_uppercase());
    is_case_pair.then_some(MaskedByte { value, case_mask: ASCII_CASE_BIT })
}
