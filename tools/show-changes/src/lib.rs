use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Error;
use file_manager_common::format::{escape_path, truncate};
use file_manager_common::{pagination, text};
use file_manager_diff::{FileDiff, Version};
use file_manager_sdk::host::changes::{self, Change, ChangeList, FileVersion};
use file_manager_sdk::prelude::*;

const MAX_NAMED_PATH_COUNT: usize = 10;
const MAX_NAMED_PATH_BYTES: usize = 120;

/// Review a task: the net change of all calls so far, as one git diff. Needs no git.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A call id (inclusive), 30m, an RFC 3339 time, or start (default): your first change.
    since: Option<String>,
    /// Only changes beneath it.
    #[serde(default)]
    directory: SandboxPath,
    /// One line per file.
    #[serde(default)]
    summary: bool,
    /// From the previous page.
    cursor: Option<String>,
}

/// Where the next page starts.
#[derive(Serialize, Deserialize)]
struct Cursor {
    token: u64,
    path: String,
    /// The number of bytes of that file's patch on earlier pages.
    offset: usize,
    patch_hash: u64,
}

#[derive(Default)]
struct Page {
    text: String,
    external_paths: Vec<String>,
    next_cursor: Option<Cursor>,
}

fn show_changes(args: Args) -> Result<Reply> {
    let cursor: Option<Cursor> = pagination::decode_cursor(args.cursor.as_deref())?;
    let since = args.since.as_deref().filter(|since| !since.is_empty()).unwrap_or("start");
    let token = cursor.as_ref().map(|cursor| cursor.token);
    let list = changes::list_changes(since, &args.directory, token).map_err(Error::msg)?;
    let page = build_page(&list, cursor.as_ref(), args.summary)?;
    let mut remarks = format_remarks(&list, &page.external_paths);
    if let Some(next_cursor) = &page.next_cursor {
        remarks.push(pagination::format_continuation("There is more.", next_cursor)?);
    }
    let text = if page.text.is_empty() { "No changes.".into() } else { page.text };
    Ok(Reply::text(text).remarks(remarks))
}

/// The pages of one diff concatenate to the whole diff.
fn build_page(list: &ChangeList, cursor: Option<&Cursor>, is_summary: bool) -> Result<Page> {
    let start_path = cursor.map_or("", |cursor| &cursor.path);
    let start_index = list.changes.partition_point(|change| get_path(change) < start_path);
    let mut page = Page::default();
    for (index, change) in list.changes.iter().enumerate().skip(start_index) {
        let path = get_path(change);
        let patch = format_change(change, index, is_summary);
        let mut offset = 0;
        if let Some(cursor) = cursor.filter(|cursor| index == start_index && cursor.offset > 0) {
            ensure!(
                hash_patch(&patch) == cursor.patch_hash && patch.is_char_boundary(cursor.offset),
                "{} has changed since the previous page. Omit cursor to start over.",
                escape_path(&cursor.path)
            );
            offset = cursor.offset;
        }
        let used_bytes = page.text.len() + pagination::get_cursor_bytes(path.len());
        let free_bytes = pagination::get_list_budget().saturating_sub(used_bytes);
        let part = take_part(&patch[offset..], free_bytes, page.text.is_empty());
        page.text += part;
        if change.is_external && !part.is_empty() {
            page.external_paths.push(path.into());
        }
        offset += part.len();
        if offset < patch.len() {
            let patch_hash = hash_patch(&patch);
            page.next_cursor =
                Some(Cursor { token: list.token, path: path.into(), offset, patch_hash });
            break;
        }
    }
    Ok(page)
}

/// Splits a patch only if it exceeds a whole page, and then at a line break where there is one.
fn take_part(patch: &str, free_bytes: usize, is_page_empty: bool) -> &str {
    if patch.len() <= free_bytes {
        return patch;
    }
    if !is_page_empty {
        return "";
    }
    let part = &patch[..patch.ceil_char_boundary(free_bytes.max(1))];
    part.rfind('\n').map_or(part, |index| &part[..=index])
}

fn format_change(change: &Change, index: usize, is_summary: bool) -> String {
    let convert = |version: &FileVersion| Version {
        path: version.path.clone(),
        size: version.size,
        is_symlink: version.is_symlink,
        is_executable: version.is_executable,
    };
    let diff = FileDiff {
        old: change.old.as_ref().map(convert),
        new: change.new.as_ref().map(convert),
        has_same_content: change.has_same_content,
    };
    let read_contents = || changes::read_contents(index as u32);
    if is_summary {
        return diff.format_summary(read_contents, text::decode_content) + "\n";
    }
    diff.format_patch(read_contents, text::decode_content)
}

fn format_remarks(list: &ChangeList, external_paths: &[String]) -> Vec<String> {
    let mut remarks = Vec::new();
    if list.call_count > 0 {
        let ChangeList { call_count, first_call_id, .. } = list;
        let owner =
            if list.is_other_client { " by another client, since you have made none" } else { "" };
        remarks.push(format!(
            "{} file(s) changed in {call_count} call(s) since {first_call_id}{owner}.",
            list.changes.len()
        ));
    }
    if !external_paths.is_empty() {
        let named_paths = external_paths.iter().take(MAX_NAMED_PATH_COUNT);
        let mut names: Vec<_> = named_paths
            .map(|path| truncate(&escape_path(path), MAX_NAMED_PATH_BYTES).into_owned())
            .collect();
        if external_paths.len() > names.len() {
            names.push(format!("and {} more", external_paths.len() - names.len()));
        }
        remarks.push(format!("Another program has also changed: {}", names.join(", ")));
    }
    if list.omitted_count > 0 {
        remarks.push(format!("{} protected file(s) are not shown.", list.omitted_count));
    }
    remarks
}

fn get_path(change: &Change) -> &str {
    change.new.as_ref().or(change.old.as_ref()).map_or("", |version| &version.path)
}

fn hash_patch(patch: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    patch.hash(&mut hasher);
    hasher.finish()
}

tool!(show_changes, needs: [List, Read]);
