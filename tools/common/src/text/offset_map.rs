//! Maps offsets in decoded text to offsets in the raw bytes.

use super::{Encoding, EncodingError};

/// The maximum length of one character in any supported encoding.
pub const MAX_CHARACTER_BYTES: usize = 4;

const MAX_STEP_BYTES: usize = 512;

/// A raw byte decodes to at most 3 bytes, so a step of an eighth of the remaining text cannot
/// overshoot. Near the target the steps shrink to single bytes.
const STEP_DIVISOR: usize = 8;

/// Returns the length of the prefix of `raw` that decodes to `text_length` bytes.
///
/// Fails with `UnmappableOffset` if no prefix decodes to exactly that length.
pub fn get_raw_length(
    encoding: Encoding,
    raw: &[u8],
    text_length: usize,
) -> Result<usize, EncodingError> {
    if encoding == Encoding::UTF_8 {
        return Ok(text_length);
    }
    let mut decoder = encoding.0.new_decoder_without_bom_handling();
    let mut buffer = [0; 4 * MAX_STEP_BYTES];
    let mut raw_offset = 0;
    let mut text_offset = 0;
    while text_offset < text_length && raw_offset < raw.len() {
        let step_bytes = ((text_length - text_offset) / STEP_DIVISOR).clamp(1, MAX_STEP_BYTES);
        let step_end = raw.len().min(raw_offset + step_bytes);
        let (_, read_bytes, written_bytes, _) =
            decoder.decode_to_utf8(&raw[raw_offset..step_end], &mut buffer, step_end == raw.len());
        raw_offset += read_bytes;
        text_offset += written_bytes;
    }
    if text_offset != text_length {
        return Err(EncodingError::UnmappableOffset { encoding });
    }
    Ok(raw_offset)
}

/// Returns the last character boundary in `raw` at or before `limit`. `raw` must be longer than
/// `limit`.
pub fn floor_char_boundary(encoding: Encoding, raw: &[u8], limit: usize) -> usize {
    let raw = &raw[..raw.len().min(limit + MAX_CHARACTER_BYTES)];
    let text = encoding.decode(raw);
    // An offset is a boundary if the two halves decode to the same text as the whole.
    let is_boundary = |&offset: &usize| {
        let (head, tail) = raw.split_at(offset);
        text.strip_prefix(&*encoding.decode(head)) == Some(&*encoding.decode(tail))
    };
    let candidates = limit.saturating_sub(MAX_CHARACTER_BYTES - 1)..=limit;
    candidates.rev().find(is_boundary).unwrap_or(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config())]

        #[test]
        fn raw_offsets_correspond_to_text_offsets(
            head in "[a\n界ソ]{0,40}",
            tail in "[a\n界ソ]{4,9}",
            name in "utf-8|utf-16le|utf-16be|shift_jis|gb18030",
        ) {
            let encoding = Encoding::from_name(&name).unwrap();
            let mut raw = Vec::new();
            encoding.encode(head.as_bytes(), &mut raw).unwrap();
            let head_end = raw.len();
            encoding.encode(tail.as_bytes(), &mut raw).unwrap();

            assert_eq!(get_raw_length(encoding, &raw, head.len()).unwrap(), head_end);
            let line_count = head.matches('\n').count() as u64;
            assert_eq!(encoding.count_line_ends(&raw[..head_end]), line_count);
            let (before, after) = raw.split_at(floor_char_boundary(encoding, &raw, head_end + 1));
            assert_eq!(encoding.decode(before) + encoding.decode(after), head + &tail);
        }
    }
}
