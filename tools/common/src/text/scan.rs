//! Scans of a whole block. Each loop iteration costs an epoch check, so these take many bytes at
//! once, in a form that the compiler vectorizes.

const STRIDE_BYTES: usize = 128;

pub fn count_line_feeds(bytes: &[u8]) -> usize {
    let count_in = |bytes: &[u8]| bytes.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
    let (strides, remainder) = bytes.as_chunks::<STRIDE_BYTES>();
    let stride_counts = strides.iter().map(|stride| usize::from(count_in(stride)));
    stride_counts.sum::<usize>() + usize::from(count_in(remainder))
}

/// Returns the offset of the first byte that is not ASCII.
pub fn find_non_ascii(bytes: &[u8]) -> Option<usize> {
    let (strides, _) = bytes.as_chunks::<STRIDE_BYTES>();
    let is_ascii =
        |stride: &&[u8; STRIDE_BYTES]| stride.iter().fold(0u8, |all, byte| all | byte).is_ascii();
    let start = strides.iter().take_while(is_ascii).count() * STRIDE_BYTES;
    bytes[start..].iter().position(|byte| !byte.is_ascii()).map(|distance| start + distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config())]

        #[test]
        fn scans_equal_bytewise_scans(text in "(\n{1,140}|x{1,140}){0,6}é?[x\n]{0,200}") {
            assert_eq!(count_line_feeds(text.as_bytes()), text.matches('\n').count());
            assert_eq!(find_non_ascii(text.as_bytes()), text.find('é'));
        }
    }
}
