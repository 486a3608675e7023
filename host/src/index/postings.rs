//! Encodes the posting lists of one page.
//!
//! A page is a sequence of Elias gamma codes, least significant bit first. Each list is its gram,
//! its length and its ascending document numbers. Grams and documents are stored as differences.
//! A long list also states its size in bits, so that a lookup can skip it.

use std::mem;
use std::ops::RangeInclusive;

use fixedbitset::FixedBitSet;

use super::grams::Gram;

const MIN_SKIPPABLE_LENGTH: u32 = 16;

#[derive(Default)]
pub struct PageEncoder {
    bytes: Vec<u8>,
    pending_bits: u128,
    pending_bit_count: u32,
    /// One more than the previous gram.
    next_gram: Gram,
}

impl PageEncoder {
    /// `gram` must exceed that of every earlier list, and `documents` must not be empty.
    pub fn push_list(&mut self, gram: Gram, documents: impl ExactSizeIterator<Item = u32> + Clone) {
        self.push_code(gram + 1 - self.next_gram);
        self.next_gram = gram + 1;
        let length = documents.len() as u32;
        self.push_code(length);
        let differences = documents.scan(0, |next_document, document| {
            Some(document + 1 - mem::replace(next_document, document + 1))
        });
        if length >= MIN_SKIPPABLE_LENGTH {
            self.push_code(differences.clone().map(|difference| 2 * difference.ilog2() + 1).sum());
        }
        differences.for_each(|difference| self.push_code(difference));
    }

    pub fn get_size(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let length = self.pending_bit_count.div_ceil(8) as usize;
        self.bytes.extend(&self.pending_bits.to_le_bytes()[..length]);
        self.bytes
    }

    /// Writes `n` zeros, a one, and the low `n` bits of a `value` that has `n + 1` bits.
    fn push_code(&mut self, value: u32) {
        let low_bit_count = value.ilog2();
        let low_bits = u64::from(value ^ 1 << low_bit_count);
        let code = (low_bits << 1 | 1) << low_bit_count;
        self.pending_bits |= u128::from(code) << self.pending_bit_count;
        self.pending_bit_count += 2 * low_bit_count + 1;
        if self.pending_bit_count >= u64::BITS {
            self.bytes.extend((self.pending_bits as u64).to_le_bytes());
            self.pending_bits >>= u64::BITS;
            self.pending_bit_count -= u64::BITS;
        }
    }
}

/// Adds to `documents` those that have one of `grams`. Returns `None` if `page` is malformed.
pub fn decode_page(
    page: &[u8],
    grams: &RangeInclusive<Gram>,
    documents: &mut FixedBitSet,
) -> Option<()> {
    let mut reader = CodeReader { page, bit_offset: 0 };
    let mut next_gram: Gram = 0;
    while next_gram <= *grams.end()
        && let Some(difference) = reader.read_code()
    {
        next_gram = next_gram.checked_add(difference)?;
        let is_requested = grams.contains(&(next_gram - 1));
        let length = reader.read_code()?;
        if length >= MIN_SKIPPABLE_LENGTH {
            let bit_count = reader.read_code()?;
            if !is_requested {
                reader.bit_offset += bit_count as usize;
                continue;
            }
        }
        let mut next_document = 0;
        for _ in 0..length {
            next_document += reader.read_code()? as usize;
            if next_document > documents.len() {
                return None;
            }
            if is_requested {
                documents.insert(next_document - 1);
            }
        }
    }
    Some(())
}

struct CodeReader<'a> {
    page: &'a [u8],
    bit_offset: usize,
}

impl CodeReader<'_> {
    /// A longer code would not fit in one unaligned read.
    const MAX_LOW_BIT_COUNT: u32 = 28;

    /// Returns `None` at the end of the page, where only zeros remain.
    #[inline]
    fn read_code(&mut self) -> Option<u32> {
        let remaining = self.page.get(self.bit_offset / 8..)?;
        let word = remaining.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..remaining.len()].copy_from_slice(remaining);
            padded
        });
        let bits = u64::from_le_bytes(word) >> (self.bit_offset % 8);
        let low_bit_count = bits.trailing_zeros();
        if low_bit_count > Self::MAX_LOW_BIT_COUNT {
            return None;
        }
        self.bit_offset += 2 * low_bit_count as usize + 1;
        let high_bit = 1 << low_bit_count;
        Some(high_bit | (bits >> (low_bit_count + 1)) as u32 & (high_bit - 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, btree_set, vec};

    use super::*;
    use crate::index::grams::GRAM_LIMIT;

    const DOCUMENT_COUNT: u32 = 1 << 16;

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config(200))]

        #[test]
        fn each_list_decodes_to_its_documents(
            lists in btree_map(0..GRAM_LIMIT as Gram, btree_set(0..DOCUMENT_COUNT, 1..40), 0..20),
        ) {
            let mut encoder = PageEncoder::default();
            for (gram, documents) in &lists {
                encoder.push_list(*gram, documents.iter().copied());
            }
            let page = encoder.into_bytes();
            for (&gram, expected) in &lists {
                let mut documents = FixedBitSet::with_capacity(DOCUMENT_COUNT as usize);
                decode_page(&page, &(gram..=gram), &mut documents).unwrap();
                assert!(documents.ones().eq(expected.iter().map(|&document| document as usize)));
            }
        }

        #[test]
        fn arbitrary_page_yields_only_existing_documents(page in vec(0..=u8::MAX, 0..64)) {
            let mut documents = FixedBitSet::with_capacity(100);
            decode_page(&page, &(0..=Gram::MAX), &mut documents);
            assert!(documents.maximum() < Some(100));
        }
    }
}
