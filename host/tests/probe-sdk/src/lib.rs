//! A tool that uses what the SDK offers to authors: settings, the temporary directory and paged walks.

#[path = "../../probe/src/std_fs.rs"]
mod std_fs;

use std::path::Path;

use file_manager_common::documents::read_text;
use file_manager_common::fs::FileKind;
use file_manager_common::walk::{self, IgnoreMode, WalkOptions};
use file_manager_sdk::host::temporary;
use file_manager_sdk::prelude::*;

/// Runs `steps`, or without them reports the first line of each file.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The probe's `std::fs` steps, in which `$TMP` is the temporary directory.
    steps: Option<Vec<Vec<String>>>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct Settings {
    separator: Option<String>,
}

fn run(args: Args) -> Result<Reply> {
    match args.steps {
        Some(steps) => run_steps(&steps),
        None => list_first_lines(args.cursor.as_deref()),
    }
}

fn run_steps(steps: &[Vec<String>]) -> Result<Reply> {
    let directory = temporary::get_directory();
    let mut open_files = Vec::new();
    let mut lines = Vec::new();
    for step in steps {
        let words: Vec<_> = step.iter().map(|word| word.replace("$TMP", &directory)).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let result = std_fs::run_step(Path::new(""), &words, &mut open_files);
        lines.push(std_fs::format_result(result.unwrap_or_else(|| panic!("no step {words:?}"))));
    }
    Ok(Reply::text(lines.join("\n")))
}

fn list_first_lines(cursor: Option<&str>) -> Result<Reply> {
    let separator = load_settings::<Settings>()?.separator.unwrap_or(":".into());
    let options = WalkOptions { ignore_mode: IgnoreMode::SkipEntries, ..WalkOptions::new(".") };
    walk::collect_page(options, cursor, |entry| {
        if entry.kind != FileKind::File {
            return Ok(None);
        }
        let Some(file) = read_text(entry.path)? else { return Ok(None) };
        let first_line = file.text.lines().next().unwrap_or_default();
        Ok(Some([entry.path, first_line].join(&separator) + &file.remarks.concat()))
    })
}

tool!(run, needs: [List, Read, Create]);
