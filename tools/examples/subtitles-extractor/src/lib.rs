//! Reads SubRip subtitles as a transcript, with one line for each cue.

use std::io::Write;

use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

fn list_formats() -> Vec<Format> {
    vec![Format::new(FormatKind::Document, &["srt"])]
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let text = String::from_utf8(input.read_all()?).context("the subtitles are not UTF-8")?;
    let text = text.replace("\r\n", "\n");
    let cues = text.split("\n\n").map(str::trim).filter(|cue| !cue.is_empty());
    let transcript: Vec<String> = cues.map(format_cue).collect::<Result<_>>()?;
    match request {
        Request::Text => writeln!(output, "{}", transcript.join("\n"))?,
        Request::Metadata => {}
        Request::Image(_) | Request::Entries => bail!("subtitles hold only text"),
    }
    let mut summary = Summary::new("SubRip", "text/markdown");
    summary.metadata.push(("cues".into(), transcript.len().to_string()));
    Ok(summary)
}

/// A cue is a line with its number, a line with its time range, and its text.
fn format_cue(cue: &str) -> Result<String> {
    let mut lines = cue.lines();
    let number = lines.next().unwrap_or_default();
    let time_range = lines.next().unwrap_or_default();
    let Some((start, _end)) = time_range.split_once(" --> ") else {
        bail!("cue {number} has no time range");
    };
    let text: Vec<&str> = lines.collect();
    Ok(format!("- {start} {}", text.join(" ")))
}

extractor!(extract, formats: list_formats);
