//! Looks up `core.excludesFile` in git's config files.

use std::env;
use std::path::{Path, PathBuf};

use gix_ignore::glob::wildmatch;

use super::read_file;
use crate::fs::platform;
use crate::roots::expand_home;

/// Ends a cycle of includes.
const MAX_CONFIG_FILE_COUNT: usize = 32;

/// Returns the path of the global excludes. A relative path is relative to the work tree.
pub(super) fn find_excludes_file(git_directory: &Path, common_directory: &Path) -> Option<PathBuf> {
    let xdg_directory = get_path_variable("XDG_CONFIG_HOME")
        .unwrap_or_else(|| expand_home("~/.config"))
        .join("git");
    let mut lookup =
        Lookup { git_directory, file_count: 0, excludes_file: Some(xdg_directory.join("ignore")) };
    if get_path_variable("GIT_CONFIG_NOSYSTEM").is_none() {
        lookup.read_config(
            &get_path_variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()),
        );
    }
    if let Some(global_config) = get_path_variable("GIT_CONFIG_GLOBAL") {
        lookup.read_config(&global_config);
    } else {
        lookup.read_config(&xdg_directory.join("config"));
        lookup.read_config(&expand_home("~/.gitconfig"));
    }
    lookup.read_config(&common_directory.join("config"));
    lookup.excludes_file
}

fn get_path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

struct Lookup<'a> {
    git_directory: &'a Path,
    file_count: usize,
    /// The last value read. An empty value turns the global excludes off.
    excludes_file: Option<PathBuf>,
}

impl Lookup<'_> {
    fn read_config(&mut self, path: &Path) {
        if self.file_count == MAX_CONFIG_FILE_COUNT {
            return;
        }
        let Some(content) = read_file(path) else { return };
        self.file_count += 1;
        let mut section = "";
        for line in content.trim_start_matches('\u{feff}').lines() {
            let mut assignment = line.trim_start();
            if let Some(header) = assignment.strip_prefix('[') {
                (section, assignment) = header.split_once(']').unwrap_or_default();
            }
            let Some((key, value)) = assignment.split_once('=') else { continue };
            let key = key.trim();
            if section.eq_ignore_ascii_case("core") && key.eq_ignore_ascii_case("excludesFile") {
                let value = parse_value(value);
                self.excludes_file = (!value.is_empty()).then(|| expand_home(&value));
            } else if key.eq_ignore_ascii_case("path") && self.is_active_include(section) {
                self.read_config(&path.with_file_name(expand_home(&parse_value(value))));
            }
        }
    }

    /// Whether `section` is `include`, or an `includeIf` whose `gitdir` condition holds.
    fn is_active_include(&self, section: &str) -> bool {
        let Some((name, condition)) = section.split_once(' ') else {
            return section.eq_ignore_ascii_case("include");
        };
        let condition = parse_value(condition);
        let (case_mode, pattern) = match condition.split_once(':') {
            Some(("gitdir", pattern)) => (wildmatch::Mode::empty(), pattern),
            Some(("gitdir/i", pattern)) => (wildmatch::Mode::IGNORE_CASE, pattern),
            _ => return false,
        };
        let format_path =
            |path: &Path| platform::normalize_separators(path.to_string_lossy().into());
        // `join` drops `**` if the pattern is absolute.
        let mut glob = format_path(&Path::new("**").join(expand_home(pattern)));
        if glob.ends_with('/') {
            glob += "**";
        }
        let git_directory = format_path(self.git_directory);
        let mode = case_mode | wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        name.eq_ignore_ascii_case("includeIf")
            && wildmatch(glob.as_str().into(), git_directory.as_str().into(), mode)
    }
}

/// Removes quotes, backslash escapes, a trailing comment and surrounding whitespace.
fn parse_value(source: &str) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => value.push(character),
        }
    }
    value.trim().into()
}
