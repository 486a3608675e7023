//! Inserts slide sentinels into a binary PowerPoint file, as [MS-PPT] specifies it.
//!
//! Records refer to each other by offset, so none can grow in place. Like an incremental save, this
//! appends an edit that replaces the document record.

use std::io::{Cursor, Write};
use std::iter;

use file_manager_sdk::prelude::*;

use super::{CompoundFile, read_stream, read_u32};
use crate::markers::SLIDE_SENTINEL;

const DOCUMENT_STREAM: &str = "PowerPoint Document";
const CURRENT_USER_STREAM: &str = "Current User";
/// The field of the current user stream that holds the offset of the latest edit.
const EDIT_OFFSET_FIELD: usize = 16;
const HEADER_BYTES: usize = 8;

// The first four bytes of a record: its type, instance and version.
const DOCUMENT: u32 = 0x03e8_000f;
const SLIDE_LIST: u32 = 0x0ff0_000f;
const SLIDE_REFERENCE: u32 = 0x03f3_0000;
const TEXT_HEADER: u32 = 0x0f9f_0000;
const TEXT_BYTES: u32 = 0x0fa8_0000;
const PERSIST_DIRECTORY: u32 = 0x1772_0000;
const USER_EDIT: u32 = 0x0ff5_0000;

/// The text type of a shape that is not a placeholder.
const OTHER_TEXT_TYPE: u32 = 4;
/// The highest persist identifier, which no real file reaches.
const NEW_DOCUMENT_ID: u32 = 0xf_ffff;
/// The count of 1 in the upper bits of a persist directory entry.
const SINGLE_ENTRY: u32 = 1 << 20;

pub struct Presentation {
    stream: Vec<u8>,
    current_user: Vec<u8>,
    edit_offset: u32,
    /// The body of the latest document record.
    document: Vec<u8>,
}

impl Presentation {
    /// Returns `None` unless `file` is an intact, unencrypted presentation.
    pub fn read(file: &mut CompoundFile) -> Option<Self> {
        let stream = read_stream(file, DOCUMENT_STREAM)?;
        let current_user = read_stream(file, CURRENT_USER_STREAM)?;
        let edit_offset = read_u32(&current_user, EDIT_OFFSET_FIELD)?;
        let document = find_document(&stream, edit_offset)?.to_vec();
        Some(Self { stream, current_user, edit_offset, document })
    }

    pub fn count_slides(&self) -> usize {
        let lists = parse_records(&self.document).filter(|record| record.tag == SLIDE_LIST);
        let records = lists.flat_map(|list| parse_records(list.body));
        records.filter(|record| record.tag == SLIDE_REFERENCE).count()
    }

    /// Returns a compound file with the edit, and without the pictures.
    pub fn insert_sentinels(mut self) -> Result<Vec<u8>> {
        let mut document = Vec::new();
        for record in parse_records(&self.document) {
            match record.tag {
                SLIDE_LIST => {
                    append_record(&mut document, SLIDE_LIST, &mark_slide_list(record.body))
                }
                tag => append_record(&mut document, tag, record.body),
            };
        }
        let document_offset = append_record(&mut self.stream, DOCUMENT, &document);
        let directory = [SINGLE_ENTRY | NEW_DOCUMENT_ID, document_offset].map(u32::to_le_bytes);
        let directory_offset =
            append_record(&mut self.stream, PERSIST_DIRECTORY, directory.as_flattened());
        let edit =
            [0, 0, self.edit_offset, directory_offset, NEW_DOCUMENT_ID].map(u32::to_le_bytes);
        let edit_offset = append_record(&mut self.stream, USER_EDIT, edit.as_flattened());
        self.current_user[EDIT_OFFSET_FIELD..][..4].copy_from_slice(&edit_offset.to_le_bytes());

        let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new()))?;
        file.create_stream(DOCUMENT_STREAM)?.write_all(&self.stream)?;
        file.create_stream(CURRENT_USER_STREAM)?.write_all(&self.current_user)?;
        Ok(file.into_inner().into_inner())
    }
}

/// Returns the body of the last document record before the latest edit, since saves only append.
fn find_document(stream: &[u8], edit_offset: u32) -> Option<&[u8]> {
    let (saved_records, edit) = stream.split_at_checked(edit_offset as usize)?;
    if read_u32(edit, 0)? != USER_EDIT {
        return None;
    }
    Some(parse_records(saved_records).filter(|record| record.tag == DOCUMENT).last()?.body)
}

fn mark_slide_list(list: &[u8]) -> Vec<u8> {
    let mut marked_list = Vec::new();
    for record in parse_records(list) {
        append_record(&mut marked_list, record.tag, record.body);
        if record.tag == SLIDE_REFERENCE {
            append_record(&mut marked_list, TEXT_HEADER, &OTHER_TEXT_TYPE.to_le_bytes());
            append_record(&mut marked_list, TEXT_BYTES, SLIDE_SENTINEL.as_bytes());
        }
    }
    marked_list
}

struct Record<'a> {
    tag: u32,
    body: &'a [u8],
}

/// Stops at the first truncated record.
fn parse_records(mut bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    iter::from_fn(move || {
        let tag = read_u32(bytes, 0)?;
        let body_bytes = read_u32(bytes, 4)? as usize;
        let (body, rest) = bytes[HEADER_BYTES..].split_at_checked(body_bytes)?;
        bytes = rest;
        Some(Record { tag, body })
    })
}

/// Returns the offset of the new record.
fn append_record(bytes: &mut Vec<u8>, tag: u32, body: &[u8]) -> u32 {
    let offset = bytes.len() as u32;
    bytes.extend(tag.to_le_bytes());
    bytes.extend((body.len() as u32).to_le_bytes());
    bytes.extend(body);
    offset
}
