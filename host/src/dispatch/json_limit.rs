//! Bounds the number of values in JSON before it is parsed. A limit on bytes is not enough, because
//! a parsed value occupies about forty times the two bytes of `0,`.

pub const MAX_VALUE_COUNT: usize = 100_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the JSON has more than {MAX_VALUE_COUNT} values")]
pub struct TooManyValues;

/// Returns an upper bound on the number of values nested in `json`, which need not be valid.
/// Allocates nothing.
pub fn count_values(json: &[u8]) -> Result<usize, TooManyValues> {
    let mut value_count = 0;
    let mut remaining = json;
    while let Some((byte, rest)) = remaining.split_first() {
        remaining = rest;
        match byte {
            b'"' => remaining = skip_string(rest),
            b',' | b'[' | b'{' => value_count += 1,
            _ => {}
        }
        if value_count > MAX_VALUE_COUNT {
            return Err(TooManyValues);
        }
    }
    Ok(value_count)
}

/// Returns what follows the first quote that is not escaped.
fn skip_string(json: &[u8]) -> &[u8] {
    for index in memchr::memchr_iter(b'"', json) {
        let backslash_count = json[..index].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslash_count.is_multiple_of(2) {
            return &json[index + 1..];
        }
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a,[":"\",{","b\\":[1,2]}"#), Ok(4));
    }
}
