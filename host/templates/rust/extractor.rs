use std::io::{BufRead, BufReader, Write};

use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

fn list_formats() -> Vec<Format> {
    vec![Format::new(FormatKind::Document, &["pairs"])]
}

/// Turns lines of the form `key=value` into a table.
fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    if request == Request::Text {
        writeln!(output, "| Key | Value |\n|---|---|")?;
        for line in BufReader::new(input).lines() {
            writeln!(output, "{}", format_row(&line?)?)?;
        }
    }
    Ok(Summary::new("Pairs", "text/markdown"))
}

fn format_row(line: &str) -> Result<String> {
    let (key, value) = line.split_once('=').context("a line has no `=`")?;
    Ok(format!("| {key} | {value} |"))
}

extractor!(extract, formats: list_formats);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_is_split_at_first_equals_sign() {
        assert_eq!(format_row("a=b=c").unwrap(), "| a | b=c |");
    }
}
