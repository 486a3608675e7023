//! Formats the change of one file as a patch in git's format, or as one summary line.
//!
//! What a text patch cannot express, such as binary content, becomes comment lines that start with
//! `#`. `git apply` skips those, and still applies the rest.

mod hunks;
mod quoting;

use std::fmt::Write;

use self::hunks::LineDiff;
use self::quoting::quote_path;

/// The old and the new content, or the reason that they are unavailable.
pub type Contents = Result<(Vec<u8>, Vec<u8>), String>;

/// Converts content that is not UTF-8 to text. Returns `None` for binary content.
pub type Decode = fn(&[u8]) -> Option<String>;

/// A file or symlink at one point in time.
pub struct Version {
    pub path: String,
    pub size: u64,
    pub is_symlink: bool,
    pub is_executable: bool,
}

/// A creation has no `old`, a deletion has no `new`, and a rename has two different paths.
pub struct FileDiff {
    pub old: Option<Version>,
    pub new: Option<Version>,
    pub has_same_content: bool,
}

impl Version {
    fn get_git_mode(&self) -> &'static str {
        match (self.is_symlink, self.is_executable) {
            (true, _) => "120000",
            (false, true) => "100755",
            (false, false) => "100644",
        }
    }
}

impl FileDiff {
    /// Returns the current path, or the last one of a deleted file.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", |version| &version.path)
    }

    /// Formats one line, without a line break, such as `changed src/main.rs (+3 -1)`.
    pub fn format_summary(&self, read_contents: impl Fn() -> Contents, decode: Decode) -> String {
        let action = self.format_action();
        if self.has_same_content {
            return action;
        }
        let decode = |raw: &[u8]| as_utf8_text(raw).map(String::from).or_else(|| decode(raw));
        let detail = match read_contents().map(|(old, new)| decode(&old).zip(decode(&new))) {
            Ok(Some((old, new))) => LineDiff::new(&old, &new).format_counts(),
            Ok(None) => format!("binary, {}", self.format_sizes()),
            Err(_) => self.format_sizes(),
        };
        format!("{action} ({detail})")
    }

    /// Formats the patch. Every line ends with LF.
    pub fn format_patch(&self, read_contents: impl Fn() -> Contents, decode: Decode) -> String {
        let (old, new) = (self.old.as_ref(), self.new.as_ref());
        let has_type_changed =
            old.zip(new).is_some_and(|(old, new)| old.is_symlink != new.is_symlink);
        if self.has_same_content && !has_type_changed {
            return format_git_patch(old, new, "");
        }
        let (old_raw, new_raw) = match read_contents() {
            Ok(contents) => contents,
            Err(reason) => return self.format_comment(&reason.escape_debug().to_string()),
        };
        let (Some(old_text), Some(new_text)) = (as_utf8_text(&old_raw), as_utf8_text(&new_raw))
        else {
            return self.format_decoded(decode(&old_raw).zip(decode(&new_raw)));
        };
        if has_type_changed {
            let deletion = format_git_patch(old, None, &LineDiff::new(old_text, "").format_hunks());
            return deletion
                + &format_git_patch(None, new, &LineDiff::new("", new_text).format_hunks());
        }
        format_git_patch(old, new, &LineDiff::new(old_text, new_text).format_hunks())
    }

    fn format_decoded(&self, texts: Option<(String, String)>) -> String {
        let Some((old, new)) = texts else { return self.format_comment("binary") };
        let mut comment = self.format_comment("not UTF-8, so git cannot apply this");
        for line in LineDiff::new(&old, &new).format_hunks().split_inclusive('\n') {
            comment += "# ";
            comment += line;
        }
        comment
    }

    fn format_comment(&self, reason: &str) -> String {
        format!("# {} ({}): {reason}\n", self.format_action(), self.format_sizes())
    }

    fn format_action(&self) -> String {
        let path = quote_path("", self.path());
        let (old, new) = match (&self.old, &self.new) {
            (None, _) => return format!("created {path}"),
            (_, None) => return format!("deleted {path}"),
            (Some(old), Some(new)) => (old, new),
        };
        let mode_change = match (old.is_executable, new.is_executable) {
            (false, true) => ", now executable",
            (true, false) => ", no longer executable",
            _ => "",
        };
        if old.path == new.path {
            return format!("changed {path}{mode_change}");
        }
        format!("moved {} to {path}{mode_change}", quote_path("", &old.path))
    }

    fn format_sizes(&self) -> String {
        let sizes: Vec<_> =
            self.old.iter().chain(&self.new).map(|version| version.size.to_string()).collect();
        format!("{} bytes", sizes.join(" to "))
    }
}

fn as_utf8_text(raw: &[u8]) -> Option<&str> {
    str::from_utf8(raw).ok().filter(|text| !text.contains('\0'))
}

fn format_git_patch(old: Option<&Version>, new: Option<&Version>, hunks: &str) -> String {
    let Some((from, to)) = old.or(new).zip(new.or(old)) else { return String::new() };
    let mut patch =
        format!("diff --git {} {}\n", quote_path("a/", &from.path), quote_path("b/", &to.path));
    if old.is_none() {
        _ = writeln!(patch, "new file mode {}", to.get_git_mode());
    } else if new.is_none() {
        _ = writeln!(patch, "deleted file mode {}", from.get_git_mode());
        if from.is_symlink || from.is_executable {
            // Without this line, `git apply --reverse` of git 2.47 restores a plain file.
            _ = writeln!(patch, "new mode {}", from.get_git_mode());
        }
    } else if from.get_git_mode() != to.get_git_mode() {
        _ = writeln!(patch, "old mode {}\nnew mode {}", from.get_git_mode(), to.get_git_mode());
    }
    if from.path != to.path {
        _ = writeln!(
            patch,
            "rename from {}\nrename to {}",
            quote_path("", &from.path),
            quote_path("", &to.path)
        );
    }
    if !hunks.is_empty() {
        _ = write!(
            patch,
            "--- {}\n+++ {}\n{hunks}",
            format_label("a/", old),
            format_label("b/", new)
        );
    }
    patch
}

fn format_label(prefix: &str, version: Option<&Version>) -> String {
    let Some(version) = version else { return "/dev/null".into() };
    // The tab marks the end of a name that contains spaces.
    let terminator = if version.path.contains(' ') { "\t" } else { "" };
    format!("{}{terminator}", quote_path(prefix, &version.path))
}
