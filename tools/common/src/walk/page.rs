//! One page of a walk, for a tool that reports some text for each entry.

use file_manager_sdk::prelude::*;

use super::{Entry, SkipReason, WalkOptions, Walker};
use crate::search::Deadline;
use crate::{fs, pagination};

/// Calls `format_entry` for the entries from `cursor` on, and returns its results as lines, until
/// the page is full or the call is nearly out of time. The remarks name the skipped entries, and end
/// with the cursor of the next page if there is one.
///
/// `format_entry` returns `None` to omit an entry. An [`fs::Error`] from it skips that entry, and
/// any other error fails the call. It must change nothing, because an entry that does not fit is
/// visited again for the next page. A page always takes its first result, regardless of size.
pub fn collect_page(
    options: WalkOptions,
    cursor: Option<&str>,
    mut format_entry: impl FnMut(&Entry) -> Result<Option<String>>,
) -> Result<Reply> {
    let mut walker = Walker::new(options);
    let previous_path = pagination::decode_cursor::<String>(cursor)?;
    match &previous_path {
        Some(path) => walker.start_at_path(path)?,
        None => walker.start()?,
    }
    let deadline = Deadline::from_budget();
    let mut skipped = walker.take_skipped();
    let mut text = String::new();
    let mut last_path = String::new();
    let mut continuation = None;
    while let Some(entry) = walker.next_entry() {
        if previous_path.as_deref() == Some(entry.path) {
            // An earlier page has reported this entry.
            walker.take_skipped();
            continue;
        }
        match format_entry(&entry) {
            Ok(None) => {}
            Ok(Some(line)) => {
                let cursor_bytes = pagination::get_cursor_bytes(entry.path.len());
                let page_bytes = text.len() + line.len() + cursor_bytes;
                if page_bytes > pagination::get_list_budget() && !text.is_empty() {
                    continuation = Some("The page is full.");
                    break;
                }
                text.extend([&line, "\n"]);
            }
            Err(error) => {
                skipped.add(SkipReason::from(&error.downcast::<fs::Error>()?), entry.path)
            }
        }
        entry.path.clone_into(&mut last_path);
        skipped.merge(&walker.take_skipped());
        if deadline.is_expired() {
            continuation = Some("The time limit was nearly reached.");
            break;
        }
    }
    let continuation = match continuation {
        Some(reason) => Some(pagination::format_continuation(reason, &last_path)?),
        None => {
            skipped.merge(&walker.take_skipped());
            None
        }
    };
    let text = text.strip_suffix('\n').unwrap_or("Nothing was found.");
    Ok(Reply::text(text).remarks(skipped.format_remark()).remarks(continuation))
}
