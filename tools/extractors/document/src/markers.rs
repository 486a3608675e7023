//! The lines that start each page, sheet and slide.

/// `anydoc` does not report where a slide starts. So this word is inserted as the first text of
/// each slide before the conversion, and its line is replaced afterwards.
pub const SLIDE_SENTINEL: &str = "slidesentinel7c1e94b2";

pub fn format_marker(unit: &str, label: impl std::fmt::Display) -> String {
    format!("<!-- {unit} {label} -->")
}

/// Replaces each sentinel with a marker. If there are not `expected_count`, a slide was skipped and
/// the numbers would be wrong, so the sentinels are only removed.
pub fn mark_slides(markdown: &str, expected_count: Option<usize>) -> String {
    let sentinel_count = markdown.matches(SLIDE_SENTINEL).count();
    let is_complete = expected_count.is_none_or(|count| count == sentinel_count);
    let mut slide_number = 0;
    replace_lines(markdown, |line| {
        if !line.contains(SLIDE_SENTINEL) {
            return None;
        }
        slide_number += 1;
        Some(if is_complete { format_marker("slide", slide_number) } else { "---".into() })
    })
}

/// Replaces the heading of each sheet with a marker. `anydoc` gives a workbook's only sheet no
/// heading, so that takes `first_sheet_name`.
pub fn mark_sheets(markdown: &str, first_sheet_name: Option<&str>) -> String {
    let format_sheet_marker = |name: &str| format_marker("sheet", name.replace(['\r', '\n'], " "));
    if let Some(name) = first_sheet_name
        && markdown.starts_with('|')
    {
        return format!("{}\n\n{markdown}", format_sheet_marker(name));
    }
    replace_lines(markdown, |line| {
        // A sheet name cannot contain a backslash, so each one is a Markdown escape.
        let name = line.strip_prefix("## ")?.replace('\\', "").replace("&amp;", "&");
        Some(format_sheet_marker(&name))
    })
}

/// Keeps each line for which `get_replacement` returns `None`.
fn replace_lines(text: &str, mut get_replacement: impl FnMut(&str) -> Option<String>) -> String {
    let mut result = String::with_capacity(text.len());
    for line in text.lines() {
        result += get_replacement(line).as_deref().unwrap_or(line);
        result.push('\n');
    }
    result
}
