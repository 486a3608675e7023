//! OLE compound files, which hold the binary formats of Word, Excel and PowerPoint.

mod properties;
mod slides;

use std::io::{BufReader, Read};

use file_manager_sdk::extractor::Input;
use file_manager_sdk::prelude::*;

use crate::office::{self, Outline};
use crate::{DAMAGED, Document, ENCRYPTED, Properties};

const SUMMARY_STREAM: &str = "\u{5}SummaryInformation";

type CompoundFile = cfb::CompoundFile<BufReader<Input>>;

pub fn convert_compound_file(input: Input) -> Result<Document> {
    let mut file = open_compound_file(input.clone())?;
    let bytes = match slides::Presentation::read(&mut file) {
        Some(presentation) => presentation.insert_sentinels()?,
        None => input.read_all()?,
    };
    office::convert_document(&bytes, &Outline::default())
}

pub fn read_properties(input: Input) -> Result<Properties> {
    let mut file = open_compound_file(input)?;
    let summary = read_stream(&mut file, SUMMARY_STREAM).unwrap_or_default();
    let mut properties = properties::parse_summary(&summary);
    if let Some(presentation) = slides::Presentation::read(&mut file) {
        properties.page_count = Some(presentation.count_slides() as u32);
    }
    Ok(properties)
}

fn open_compound_file(input: Input) -> Result<CompoundFile> {
    let file = CompoundFile::open(BufReader::new(input)).context(DAMAGED)?;
    ensure!(!file.exists("EncryptedPackage"), ENCRYPTED);
    Ok(file)
}

fn read_stream(file: &mut CompoundFile, name: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.open_stream(name).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_u32(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
