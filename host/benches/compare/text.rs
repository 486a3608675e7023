//! Generates file content, and formats answers and figures.

/// Returns lines that resemble source code, at most `byte_count` bytes in total.
pub fn generate_source(byte_count: usize) -> String {
    let format_line =
        |index| format!("    let value_{index:06} = compute(\"item\", {index:06}); // note\n");
    let line_count = byte_count / format_line(0).len();
    (0..line_count).map(format_line).collect()
}

/// Joins search or listing results in sorted order. Panics if there are none, because subjects
/// that all find nothing would otherwise agree.
pub fn join_sorted<T: ToString>(results: impl IntoIterator<Item = T>) -> String {
    let mut lines: Vec<_> = results.into_iter().map(|result| result.to_string()).collect();
    assert!(!lines.is_empty(), "expected at least one result");
    lines.sort();
    lines.join("\n")
}

/// Formats `value` with about three significant digits, and at most three decimals.
pub fn format_figure(value: f64) -> String {
    let decimal_count = match value {
        100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimal_count$}")
}
