//! Names the invisible difference between an `old_text` and a part of the file that looks like it.

use std::array;

use unicode_normalization::char::is_combining_mark;
use unicode_security::skeleton;

/// Bounds the time and memory that a failed edit takes.
const MAX_SEARCHED_BYTES: usize = 8 << 20;
const MAX_COMBINING_MARK_COUNT: usize = 4;

/// The characters that are ignored in addition to white space and control characters.
const ZERO_WIDTH_RANGES: [(char, char); 7] = [
    ('\u{ad}', '\u{ad}'),
    ('\u{61c}', '\u{61c}'),
    ('\u{200b}', '\u{200f}'),
    ('\u{202a}', '\u{202e}'),
    ('\u{2060}', '\u{206f}'),
    ('\u{fe00}', '\u{fe0f}'),
    ('\u{feff}', '\u{feff}'),
];

/// Formats a sentence, preceded by a space, about the first difference. Returns `None` unless a
/// part of `text` differs from `old_text` only in invisible or confusable characters.
pub fn describe_difference(text: &[u8], old_text: &str) -> Option<String> {
    let text = String::from_utf8_lossy(&text[..text.len().min(MAX_SEARCHED_BYTES)]);
    let old_start = old_text.find(|character| !is_invisible(character))?;
    let start = find_lookalike(&text, old_text)?;
    let Some(difference) = find_difference(&text, start, old_text, old_start) else {
        return old_text.contains(char::REPLACEMENT_CHARACTER).then(|| {
            " Its U+FFFD stands for bytes that are not valid UTF-8, and cannot match them.".into()
        });
    };
    let line_number = 1 + text[..difference.offset].matches('\n').count();
    Some(format!(
        " Line {line_number} looks the same, but has {} where old_text has {}.",
        describe_character(&text[difference.offset..]),
        describe_character(&old_text[difference.old_offset..]),
    ))
}

fn is_invisible(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || ZERO_WIDTH_RANGES.iter().any(|&(first, last)| (first..=last).contains(&character))
}

/// Returns a string that is equal for characters that look alike, as Unicode TS 39 defines.
fn compute_skeleton(character: char) -> String {
    if is_invisible(character) {
        return String::new();
    }
    skeleton(character.encode_utf8(&mut [0; char::MAX_LEN_UTF8])).collect()
}

/// Returns the offset of the first visible character of the part of `text` that looks like
/// `old_text`.
fn find_lookalike(text: &str, old_text: &str) -> Option<usize> {
    let ascii_skeletons: [String; 128] =
        array::from_fn(|code| compute_skeleton(code as u8 as char));
    let append_skeleton =
        |output: &mut String, character: char| match ascii_skeletons.get(character as usize) {
            Some(skeleton) => output.push_str(skeleton),
            None => output.push_str(&compute_skeleton(character)),
        };
    let mut old_skeleton = String::new();
    old_text.chars().for_each(|character| append_skeleton(&mut old_skeleton, character));
    let mut text_skeleton = String::new();
    text.chars().for_each(|character| append_skeleton(&mut text_skeleton, character));
    let skeleton_offset = text_skeleton.find(&old_skeleton)?;

    // A second pass maps the offset back, which takes less memory than a table of offsets.
    text_skeleton.clear();
    for (offset, character) in text.char_indices() {
        append_skeleton(&mut text_skeleton, character);
        if text_skeleton.len() > skeleton_offset {
            return Some(offset);
        }
    }
    None
}

/// The positions of two differing characters.
struct Difference {
    offset: usize,
    old_offset: usize,
}

/// Compares the characters before the aligned offsets `start` and `old_start`, which are the
/// indentation, and then those after them.
fn find_difference(
    text: &str,
    start: usize,
    old_text: &str,
    old_start: usize,
) -> Option<Difference> {
    let preceding = text[..start].char_indices().rev();
    let old_preceding = old_text[..old_start].char_indices().rev();
    for ((offset, character), (old_offset, old_character)) in preceding.zip(old_preceding) {
        if character != old_character {
            return Some(Difference { offset, old_offset });
        }
    }
    for (distance, old_character) in old_text[old_start..].char_indices() {
        let offset = start + distance;
        if !text[offset..].starts_with(old_character) {
            return Some(Difference { offset, old_offset: old_start + distance });
        }
    }
    None
}

/// Formats the code points of the first character of `text` and of its combining marks.
fn describe_character(text: &str) -> String {
    let mut characters = text.chars();
    let Some(first) = characters.next() else { return "the end of the file".into() };
    let mut description = format!("U+{:04X}", u32::from(first));
    let marks = characters.take_while(|&character| is_combining_mark(character));
    for mark in marks.take(MAX_COMBINING_MARK_COUNT) {
        description += &format!(" with the combining mark U+{:04X}", u32::from(mark));
    }
    match get_character_name(first) {
        Some(name) => format!("{description} ({name})"),
        None => format!("{description} ({first})"),
    }
}

/// Returns `None` for a visible character.
fn get_character_name(character: char) -> Option<&'static str> {
    let name = match character {
        '\t' => "tab",
        '\n' => "line feed",
        '\r' => "carriage return",
        ' ' => "space",
        '\u{a0}' => "no-break space",
        '\u{ad}' => "soft hyphen",
        '\u{200b}' => "zero-width space",
        '\u{202f}' => "narrow no-break space",
        '\u{feff}' => "byte order mark",
        other if other.is_whitespace() => "white space",
        other if is_invisible(other) => "invisible",
        _ => return None,
    };
    Some(name)
}
