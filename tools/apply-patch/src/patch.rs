//! A parsed patch, in any of the supported formats.

use file_manager_common::format::{MAX_ECHO_BYTES, escape_path, truncate};

/// File patches whose rename and copy sources all refer to the state before the first of them.
pub type Commit<'a> = Vec<FilePatch<'a>>;

pub struct FilePatch<'a> {
    /// The path of the result, or of the file to delete.
    pub path: String,
    pub operation: Operation,
    /// `None` keeps the mode.
    pub is_executable: Option<bool>,
    pub hunks: Vec<Hunk<'a>>,
}

pub enum Operation {
    Create,
    Modify,
    /// If `lists_content` is set, the hunks must remove every line.
    Delete {
        lists_content: bool,
    },
    Rename {
        source: String,
    },
    Copy {
        source: String,
    },
}

pub struct Hunk<'a> {
    pub location: Location<'a>,
    pub lines: Vec<Line<'a>>,
    /// Whether the old lines must be the last ones of the file.
    pub is_at_end: bool,
    pub old_lacks_final_newline: bool,
    pub new_lacks_final_newline: bool,
}

/// What the header of a hunk says about its position.
pub enum Location<'a> {
    /// A unified diff: the index of the first old line, if the header has a usable one.
    LineIndex(Option<usize>),
    /// `*** Begin Patch`: after the previous hunk, and after each of these lines.
    Anchors(Vec<&'a str>),
}

pub struct Line<'a> {
    pub kind: LineKind,
    /// Excludes the LF, but includes a CR before it.
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Removed,
    Added,
}

impl<'a> Line<'a> {
    /// Returns `None` unless `line` is hunk content. An empty line is context that lost its space.
    pub fn parse(line: &'a str) -> Option<Self> {
        let kind = match line.bytes().next() {
            None | Some(b' ') => LineKind::Context,
            Some(b'-') => LineKind::Removed,
            Some(b'+') => LineKind::Added,
            Some(_) => return None,
        };
        Some(Self { kind, text: line.get(1..).unwrap_or_default() })
    }
}

impl<'a> Hunk<'a> {
    /// Iterates over the context and removed lines.
    pub fn iter_old_lines(&self) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(|line| line.kind != LineKind::Added).map(|line| line.text)
    }

    pub fn count_old_lines(&self) -> usize {
        self.iter_old_lines().count()
    }
}

impl FilePatch<'_> {
    /// Formats the line of the reply, such as `Modified a.rs (+2 -1)`.
    pub fn format_line(&self) -> String {
        let path = format_path(&self.path);
        let mut line = match &self.operation {
            Operation::Create => format!("Created {path}"),
            Operation::Modify => format!("Modified {path}"),
            Operation::Delete { .. } => format!("Deleted {path}"),
            Operation::Rename { source } => format!("Moved {} -> {path}", format_path(source)),
            Operation::Copy { source } => format!("Copied {} -> {path}", format_path(source)),
        };
        if !self.hunks.is_empty() {
            let added_count = self.count_lines(LineKind::Added);
            let removed_count = self.count_lines(LineKind::Removed);
            line += &format!(" (+{added_count} -{removed_count})");
        }
        match self.is_executable {
            Some(true) => line + ", executable",
            Some(false) => line + ", not executable",
            None => line,
        }
    }

    fn count_lines(&self, kind: LineKind) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == kind).count()
    }
}

/// Formats a path from the patch on one line of bounded length.
pub fn format_path(path: &str) -> String {
    escape_path(&truncate(path, MAX_ECHO_BYTES)).into_owned()
}
