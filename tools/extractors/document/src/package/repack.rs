//! Builds the copy of a package that `anydoc` converts.
//!
//! `anydoc` needs its whole input in memory, so media is left out: a presentation with videos can
//! then be larger than the memory limit. Some XML parts are edited on the way.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::io::{Cursor, Write};

use file_manager_sdk::prelude::*;
use regex::bytes::Regex;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{Package, check_expanded_size};
use crate::DAMAGED;
use crate::markers::SLIDE_SENTINEL;

/// Directories whose parts contribute no text.
const OMITTED_DIRECTORIES: [&str; 10] = [
    "ObjectReplacements/",
    "Pictures/",
    "ppt/embeddings/",
    "ppt/fonts/",
    "word/embeddings/",
    "word/fonts/",
    "xl/embeddings/",
    "xl/externalLinks/",
    "xl/model/",
    "xl/pivotCache/",
];
const MEDIA_EXTENSIONS: [&str; 22] = [
    "avi", "bmp", "emf", "gif", "jpeg", "jpg", "m4a", "m4v", "mov", "mp3", "mp4", "otf", "png",
    "tif", "tiff", "ttf", "wav", "wdp", "webp", "wmf", "wmv", "woff",
];

/// A substitution in the XML parts whose names start with `part_prefix`. A pattern that starts with
/// `<` matches only markup, because XML escapes that character in text.
struct Edit {
    part_prefix: &'static str,
    pattern: &'static str,
    replacement: String,
    regex: OnceCell<Regex>,
}

impl Edit {
    fn new(part_prefix: &'static str, pattern: &'static str, replacement: &str) -> Self {
        Self { part_prefix, pattern, replacement: replacement.into(), regex: OnceCell::new() }
    }

    fn apply(&self, xml: &mut Vec<u8>) {
        let regex = self.regex.get_or_init(|| Regex::new(self.pattern).expect("a valid pattern"));
        if let Cow::Owned(edited) = regex.replace_all(xml, self.replacement.as_bytes()) {
            *xml = edited;
        }
    }
}

fn list_edits() -> [Edit; 6] {
    let sentinel_shape = format!(
        "$0<${{1}}sp><${{1}}txBody><p xmlns='http://schemas.openxmlformats.org/drawingml/2006/main'>\
         <r><t>{SLIDE_SENTINEL}</t></r></p></${{1}}txBody></${{1}}sp>"
    );
    // A title, because `anydoc` moves the titles of an OpenDocument slide before its other text.
    let sentinel_frame = format!(
        "$0<draw:frame presentation:class='title'><draw:text-box><text:p>{SLIDE_SENTINEL}</text:p>\
         </draw:text-box></draw:frame>"
    );
    [
        // `anydoc` omits hidden sheets, rows and columns, including the rows that a filter hides.
        Edit::new("xl/workbook.xml", r"(?-u)(<(?:\w+:)?sheet\b[^>]*\s)state=", "${1}unused="),
        Edit::new("xl/worksheets/", r"(?-u)(<(?:\w+:)?(?:row|col)\b[^>]*\s)hidden=", "${1}unused="),
        Edit::new("ppt/slides/", r"(?-u)<(\w+:)?spTree(?:\s[^>]*[^/])?>", &sentinel_shape),
        Edit::new("content.xml", r"(?-u)(<draw:page(?:\s[^>]*)?)/>", "$1></draw:page>"),
        Edit::new("content.xml", r"(?-u)<draw:page(?:\s[^>]*)?>", &sentinel_frame),
        // With a second, empty sheet, `anydoc` names the first.
        Edit::new("content.xml", "</office:spreadsheet>", "<table:table/>$0"),
    ]
}

pub fn repack(package: &mut Package) -> Result<Vec<u8>> {
    let edits = list_edits();
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let mut expanded_bytes = 0u64;
    for (index, name) in package.part_names.clone().iter().enumerate() {
        if is_omitted(name) {
            // An empty part, since a missing one causes a warning.
            writer.start_file(name, options).context(DAMAGED)?;
            continue;
        }
        let size = package.archive.by_index_data(index)?.size();
        expanded_bytes = expanded_bytes.saturating_add(size);
        check_expanded_size(expanded_bytes)?;

        let part_edits =
            Vec::from_iter(edits.iter().filter(|edit| name.starts_with(edit.part_prefix)));
        // `anydoc` decides whether an unreadable part is fatal, so that is copied too.
        if !part_edits.is_empty()
            && name.ends_with(".xml")
            && let Ok(mut xml) = package.read_part(name)
        {
            part_edits.iter().for_each(|edit| edit.apply(&mut xml));
            writer.start_file(name, options).context(DAMAGED)?;
            writer.write_all(&xml)?;
        } else {
            let part = package.archive.by_index_raw(index).context(DAMAGED)?;
            writer.raw_copy_file(part).context(DAMAGED)?;
        }
    }
    Ok(writer.finish()?.into_inner())
}

fn is_omitted(part_name: &str) -> bool {
    let extension = part_name.rsplit('.').next().unwrap_or_default();
    MEDIA_EXTENSIONS.iter().any(|media| extension.eq_ignore_ascii_case(media))
        || OMITTED_DIRECTORIES.iter().any(|directory| part_name.starts_with(directory))
}
