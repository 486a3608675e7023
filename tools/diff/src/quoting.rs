//! Quotes a path as git does with `core.quotePath` off.

use std::fmt::Write;

pub fn quote_path(prefix: &str, path: &str) -> String {
    let needs_escape =
        |c: char| c.is_control() || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}');
    if !path.contains(needs_escape) {
        return format!("{prefix}{path}");
    }
    let mut quoted = format!("\"{prefix}");
    for character in path.chars() {
        match character {
            '"' | '\\' | '\t' | '\n' | '\r' => quoted.extend(character.escape_default()),
            _ if needs_escape(character) => {
                for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                    _ = write!(quoted, "\\{byte:03o}");
                }
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
