//! Reduces text to the grams that the index stores.
//!
//! Text is first folded to symbols of six bits. Folding maps each character on its own, and then
//! merges adjacent separators, so the symbols of a substring are a substring of the symbols. The
//! grams of a query are therefore a subset of those of every text that contains it.

use std::array;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

pub type Symbol = u8;
pub type Gram = u32;

/// Stands for a run of characters that are no part of a word, and for both ends of a text.
pub const SEPARATOR: Symbol = 0;
const FIRST_LETTER: Symbol = 1;
const UNDERSCORE: Symbol = 27;
const FIRST_DIGIT: Symbol = 28;
/// Digits share symbols, because numbers would otherwise fill the index with rare grams.
const DIGIT_SYMBOL_COUNT: u8 = 5;
const FIRST_NON_ASCII: Symbol = FIRST_DIGIT + DIGIT_SYMBOL_COUNT;
const NON_ASCII_SYMBOL_COUNT: u32 = (1 << SYMBOL_BITS) - FIRST_NON_ASCII as u32;
/// Scripts from here on have many characters and short words, so each takes two symbols.
const FIRST_WIDE_CHARACTER: u32 = 0x2e80;

const SYMBOL_BITS: u32 = 6;
const GRAM_LENGTH: u32 = 4;
const GRAM_BITS: u32 = GRAM_LENGTH * SYMBOL_BITS;

/// A junction is an underscore with this many symbols after it, and two or three before it. The
/// short grams of `alloc_pages_node` occur in most large source files, but its junctions do not.
const JUNCTION_SUFFIX_LENGTH: u32 = 3;
const JUNCTION_LENGTHS: [u32; 2] = [6, 7];
const JUNCTION_HASH_BITS: u32 = 20;

/// Every gram is less than this.
pub const GRAM_LIMIT: usize = (1 << GRAM_BITS) + (1 << JUNCTION_HASH_BITS);

static ASCII_SYMBOLS: LazyLock<[Symbol; 256]> = LazyLock::new(|| {
    array::from_fn(|index| match (index as u8).to_ascii_lowercase() {
        letter @ b'a'..=b'z' => FIRST_LETTER + letter - b'a',
        digit @ b'0'..=b'9' => FIRST_DIGIT + (digit - b'0') % DIGIT_SYMBOL_COUNT,
        b'_' => UNDERSCORE,
        _ => SEPARATOR,
    })
});

/// Appends the symbols of `text`. All cases of a letter have the same symbols.
pub fn fold_text(mut text: &str, symbols: &mut Vec<Symbol>) {
    loop {
        let (ascii, rest) =
            text.split_at(encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes()));
        fold_ascii(ascii.as_bytes(), symbols);
        let mut characters = rest.chars();
        let Some(character) = characters.next() else { return };
        fold_non_ascii(character, symbols);
        text = characters.as_str();
    }
}

/// Appends `suffix`, and merges the separators at the boundary.
pub fn concatenate_symbols(symbols: &mut Vec<Symbol>, suffix: &[Symbol]) {
    let is_merged = symbols.last() == Some(&SEPARATOR) && suffix.first() == Some(&SEPARATOR);
    symbols.extend(&suffix[usize::from(is_merged)..]);
}

/// Does not branch on the text, because separators are unpredictable.
fn fold_ascii(text: &[u8], symbols: &mut Vec<Symbol>) {
    let table = &*ASCII_SYMBOLS;
    let mut previous = symbols.last().copied().unwrap_or(FIRST_LETTER);
    let mut length = symbols.len();
    symbols.resize(length + text.len(), SEPARATOR);
    let output = symbols.as_mut_slice();
    for &byte in text {
        let symbol = table[usize::from(byte)];
        output[length] = symbol;
        length += usize::from(symbol | previous != SEPARATOR);
        previous = symbol;
    }
    symbols.truncate(length);
}

fn fold_non_ascii(character: char, symbols: &mut Vec<Symbol>) {
    if !regex_syntax::is_word_character(character) {
        return concatenate_symbols(symbols, &[SEPARATOR]);
    }
    // Upper case first, so that `ſ` becomes `s`.
    let folded = character.to_uppercase().flat_map(char::to_lowercase).next().unwrap_or(character);
    let code_point = u32::from(folded);
    if folded.is_ascii() {
        return symbols.push(ASCII_SYMBOLS[code_point as usize]);
    }
    let to_symbol = |value: u32| FIRST_NON_ASCII + (value % NON_ASCII_SYMBOL_COUNT) as Symbol;
    symbols.push(to_symbol(code_point));
    if code_point >= FIRST_WIDE_CHARACTER {
        symbols.push(to_symbol(code_point / NON_ASCII_SYMBOL_COUNT));
    }
}

/// The number of symbols that a text must repeat from its previous part, so that no gram is lost.
pub const OVERLAP_LENGTH: usize = JUNCTION_LENGTHS[1] as usize - 1;

/// Calls `visit` for each gram of `symbols`, with repetitions.
#[inline]
pub fn visit_grams(symbols: &[Symbol], mut visit: impl FnMut(Gram)) {
    visit_junctions(symbols, &mut visit);
    let Some((prefix, rest)) = symbols.split_at_checked(GRAM_LENGTH as usize - 1) else { return };
    let mut window = pack_symbols(prefix) as Gram;
    for &symbol in rest {
        window = (window << SYMBOL_BITS | Gram::from(symbol)) % (1 << GRAM_BITS);
        visit(window);
    }
}

fn visit_junctions(symbols: &[Symbol], visit: &mut impl FnMut(Gram)) {
    const GOLDEN_RATIO_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    for index in memchr::memchr_iter(UNDERSCORE, symbols) {
        let end = index + 1 + JUNCTION_SUFFIX_LENGTH as usize;
        for length in JUNCTION_LENGTHS {
            if let Some(start) = end.checked_sub(length as usize)
                && let Some(junction) = symbols.get(start..end)
                && !junction.contains(&SEPARATOR)
            {
                let hash = pack_symbols(junction).wrapping_mul(GOLDEN_RATIO_MULTIPLIER);
                visit(1 << GRAM_BITS | (hash >> (u64::BITS - JUNCTION_HASH_BITS)) as Gram);
            }
        }
    }
}

/// Returns the grams that start with `symbols`, if that is one symbol short of a gram.
pub fn complete_prefix(symbols: &[Symbol]) -> Option<RangeInclusive<Gram>> {
    if symbols.len() != GRAM_LENGTH as usize - 1 {
        return None;
    }
    let first = (pack_symbols(symbols) as Gram) << SYMBOL_BITS;
    Some(first..=first + (1 << SYMBOL_BITS) - 1)
}

fn pack_symbols(symbols: &[Symbol]) -> u64 {
    symbols.iter().fold(0, |packed, &symbol| packed << SYMBOL_BITS | u64::from(symbol))
}

/// Collects the distinct grams of one text at a time.
pub struct GramSet {
    /// One bit for each gram.
    seen: Vec<u64>,
    grams: Vec<Gram>,
    /// The end of the text so far.
    symbols: Vec<Symbol>,
}

impl GramSet {
    pub fn new() -> Self {
        Self { seen: vec![0; GRAM_LIMIT / 64], grams: Vec::new(), symbols: Vec::new() }
    }

    pub fn start_text(&mut self) {
        for gram in self.grams.drain(..) {
            self.seen[gram as usize / 64] = 0;
        }
        self.symbols.clear();
        self.symbols.push(SEPARATOR);
    }

    pub fn add_part(&mut self, text: &str) {
        fold_text(text, &mut self.symbols);
        self.consume_symbols();
    }

    /// Returns the grams in no order.
    pub fn finish_text(&mut self) -> &[Gram] {
        concatenate_symbols(&mut self.symbols, &[SEPARATOR]);
        // A query of three symbols must be the prefix of a gram, even if it ends the text.
        self.symbols.push(SEPARATOR);
        self.consume_symbols();
        &self.grams
    }

    pub fn len(&self) -> usize {
        self.grams.len()
    }

    fn consume_symbols(&mut self) {
        let mut count = self.grams.len();
        self.grams.resize(count + (1 + JUNCTION_LENGTHS.len()) * self.symbols.len(), 0);
        let (seen, grams) = (self.seen.as_mut_slice(), self.grams.as_mut_slice());
        // Does not branch, because whether a gram is new is unpredictable.
        visit_grams(&self.symbols, |gram| {
            let word = &mut seen[gram as usize / 64];
            let bit = 1 << (gram % 64);
            grams[count] = gram;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        });
        self.grams.truncate(count);
        self.symbols.drain(..self.symbols.len().saturating_sub(OVERLAP_LENGTH));
    }
}
