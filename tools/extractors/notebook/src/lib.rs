//! Copies a notebook byte for byte, except for its embedded images. Every line keeps its number,
//! so that search results and edits apply to the original file.

use std::io::Write;
use std::ops::Range;

use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;
use memchr::{memchr3, memmem};

const DATA_URL_PREFIX: &[u8] = b"data:image/";
const BASE64_PARAMETER: &[u8] = b";base64,";
/// A shorter data URL is more likely source code than an image.
const MIN_DATA_URL_BYTES: usize = 256;

extractor!(extract, formats: list_formats);

fn list_formats() -> Vec<Format> {
    vec![Format::new(FormatKind::Document, &["ipynb"])]
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let mut summary = Summary::new("Jupyter notebook", "application/x-ipynb+json");
    match request {
        Request::Text => {}
        Request::Metadata => return Ok(summary),
        Request::Image(_) | Request::Entries => bail!("a notebook has only text"),
    }
    let json = input.read_all()?;
    let images = find_images(&json);
    let mut offset = 0;
    for image in &images {
        let encoded_bytes: usize = image.iter().map(Range::len).sum();
        for (index, range) in image.iter().enumerate() {
            output.write_all(&json[offset..range.start])?;
            if index == 0 {
                write!(output, "[image omitted: {encoded_bytes} characters]")?;
            }
            offset = range.end;
        }
    }
    output.write_all(&json[offset..])?;
    if !images.is_empty() {
        summary
            .remarks
            .push(format!("Embedded images replaced by placeholders: {}.", images.len()));
    }
    Ok(summary)
}

/// The byte ranges of one image's data. An image can be an array with a string for each line.
type Image = Vec<Range<usize>>;

/// Scans only the strings of `json`, so a notebook with a syntax error, such as a merge conflict,
/// is still readable.
fn find_images(json: &[u8]) -> Vec<Image> {
    let mut images = Vec::new();
    let mut offset = 0;
    while let Some(string) = find_string(json, offset) {
        offset = string.end + 1;
        if !is_image_media_type(&json[string.clone()]) {
            images.extend(find_data_urls(json, string));
            continue;
        }
        let image = list_value_strings(json, offset);
        if let Some(last_string) = image.last() {
            offset = last_string.end + 1;
            images.push(image);
        }
    }
    images
}

fn is_image_media_type(string: &[u8]) -> bool {
    string.starts_with(b"image/") || string.starts_with(br"image\/")
}

/// Returns the content of the next string at or after `offset`. A quote that is not closed on its
/// line is skipped.
fn find_string(json: &[u8], mut offset: usize) -> Option<Range<usize>> {
    let mut start = None;
    loop {
        let index = offset + memchr3(b'"', b'\\', b'\n', json.get(offset..)?)?;
        offset = index + 1;
        match (json[index], start) {
            (b'"', Some(start)) => return Some(start..index),
            (b'"', None) => start = Some(offset),
            (b'\\', _) => offset += 1,
            _ => start = None,
        }
    }
}

/// Returns the string, or the array of strings, that is the value of the key that ends at `offset`.
fn list_value_strings(json: &[u8], mut offset: usize) -> Vec<Range<usize>> {
    let mut strings = Vec::new();
    while let Some(string) = find_string(json, offset) {
        let separator = json[offset..string.start - 1].iter().copied();
        let separator: Vec<u8> = separator.filter(|byte| !byte.is_ascii_whitespace()).collect();
        offset = string.end + 1;
        match (strings.is_empty(), separator.as_slice()) {
            (true, b":") => return vec![string],
            (true, b":[") | (false, b",") => strings.push(string),
            _ => break,
        }
    }
    strings
}

/// Finds the base64 payload of each `data:image/…` URL in `string`, as in Markdown or HTML.
fn find_data_urls(json: &[u8], string: Range<usize>) -> Vec<Image> {
    let mut images = Vec::new();
    for index in memmem::find_iter(&json[string.clone()], DATA_URL_PREFIX) {
        let subtype_start = string.start + index + DATA_URL_PREFIX.len();
        let subtype_end = subtype_start + count_base64_bytes(&json[subtype_start..string.end]);
        if !json[subtype_end..string.end].starts_with(BASE64_PARAMETER) {
            continue;
        }
        let start = subtype_end + BASE64_PARAMETER.len();
        let payload = start..start + count_base64_bytes(&json[start..string.end]);
        if payload.len() >= MIN_DATA_URL_BYTES {
            images.push(Vec::from([payload]));
        }
    }
    images
}

/// Counts the leading bytes in the base64 alphabet, which also covers a subtype such as `svg+xml`.
fn count_base64_bytes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count()
}
