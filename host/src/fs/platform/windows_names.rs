//! The names that Windows does not take literally. Compiled everywhere for its test.

const DEVICE_NAMES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];
const PORT_PREFIXES: [&str; 2] = ["COM", "LPT"];
const PORT_NUMBERS: [&str; 13] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "¹", "²", "³"];

/// Returns whether Windows would open another file for `name`, as `a.txt` for `a.txt.`, or a device.
pub fn is_redirected_name(name: &str) -> bool {
    // A device name keeps its meaning with any extension, and with spaces before that.
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let is_port =
        |prefix| stem.strip_prefix(prefix).is_some_and(|number| PORT_NUMBERS.contains(&number));
    name.ends_with(['.', ' '])
        || DEVICE_NAMES.contains(&&*stem)
        || PORT_PREFIXES.into_iter().any(is_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_dots_spaces_and_device_names_are_redirected() {
        for name in
            "a.txt.|a.txt |...|CON|nul.txt|Nul .tar.gz|COM1|lpt9.log|com²|conout$".split('|')
        {
            assert!(is_redirected_name(name), "{name:?}");
        }
        for name in "a.txt|.env| a|console|null.txt|COM|COM10|a.con|.nul|é".split('|') {
            assert!(!is_redirected_name(name), "{name:?}");
        }
    }
}
