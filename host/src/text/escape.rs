//! Escapes untrusted text, so that it cannot control a terminal or forge a log line.

use std::borrow::Cow;

/// Escapes every control character and invisible character. The result is a single line.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    escape(text, &[], to_rust_escape)
}

/// Like [`escape_line`], but preserves line feeds and tabs.
pub fn escape_multiline(text: &str) -> Cow<'_, str> {
    escape(text, &['\n', '\t'], to_rust_escape)
}

/// Like [`escape_line`], but also escapes what a model reads and a person cannot see, such as
/// zero-width characters and variation selectors.
pub fn escape_for_review(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in escape_line(text).chars() {
        if character.is_ascii() {
            escaped.push(character);
        } else {
            escaped.extend(character.escape_debug());
        }
    }
    escaped
}

/// Escapes the characters that serde_json leaves in serialized JSON, without changing its value.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    escape(json, &['\n'], to_json_escape)
}

fn escape<'a>(text: &'a str, preserved: &[char], encode: fn(char) -> String) -> Cow<'a, str> {
    let needs_escape = |c: char| (c.is_control() && !preserved.contains(&c)) || is_invisible(c);
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped.push_str(&encode(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn to_rust_escape(character: char) -> String {
    character.escape_default().to_string()
}

fn to_json_escape(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// Matches Unicode line separators, bidirectional controls and tag characters.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}
