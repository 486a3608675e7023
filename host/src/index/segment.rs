//! Reads a segment: an immutable file with the posting lists of some documents.
//!
//! The file holds the pages in gram order, the documents' paths, a [`Table`], the table's length and
//! its checksum. Only the table stays in memory. Every part is verified each time that it is read,
//! so a file that is damaged at any moment yields an error instead of a wrong result.

use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;

use fixedbitset::FixedBitSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::grams::Gram;
use super::postings::decode_page;
use super::query::GramQuery;
use crate::fs::{File, compute_checksum};

/// After this many consecutive conditions have ruled nothing out, reading the files is cheaper.
const MAX_FUTILE_CONDITION_COUNT: usize = 5;

/// Identifies one version of one file. Its content is the same whenever its key is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileKey(pub(super) [u8; 8]);

/// What the index knows about the content of a file.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContentKind {
    /// The grams are those of the file, which is UTF-8.
    Text,
    /// The grams are those of the text that an extractor makes of the file.
    Converted,
    /// A search skips the file as binary.
    Binary,
    /// The file is a candidate for every query.
    Opaque,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Document {
    pub key: FileKey,
    pub kind: ContentKind,
}

/// A checksummed range of the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u32,
    pub length: u32,
    pub checksum: [u8; 4],
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub first_gram: Gram,
    pub extent: Extent,
}

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub documents: Vec<Document>,
    pub pages: Vec<Page>,
    /// Of a list with the path of each document, relative to the root.
    pub paths: Extent,
}

pub struct Segment {
    pub file_name: String,
    pub size: u64,
    file: File,
    table: Table,
}

impl Segment {
    /// # Errors
    ///
    /// `InvalidData` if the table is damaged, or the error of reading `file`.
    pub fn open(file_name: String, file: File) -> io::Result<Self> {
        let size = file.stat()?.size;
        let footer_offset = size.checked_sub(8).ok_or(ErrorKind::InvalidData)?;
        let footer = file.read_at(footer_offset, 8)?;
        let (&[length, checksum], _) = footer.as_chunks() else {
            return Err(ErrorKind::InvalidData.into());
        };
        let length = u32::from_le_bytes(length);
        let offset = u32::try_from(footer_offset).ok().and_then(|end| end.checked_sub(length));
        let extent = Extent { offset: offset.ok_or(ErrorKind::InvalidData)?, length, checksum };
        let table = deserialize_extent(&file, extent)?;
        Ok(Self { file_name, size, file, table })
    }

    pub fn documents(&self) -> &[Document] {
        &self.table.documents
    }

    /// Returns the path that each document had when it was indexed. Fails as [`Self::open`] does.
    pub fn read_paths(&self) -> io::Result<Vec<String>> {
        deserialize_extent(&self.file, self.table.paths)
    }

    /// Returns the numbers of the documents that may satisfy `query`. Fails as [`Self::open`] does.
    pub fn find_documents(&self, query: &GramQuery) -> io::Result<FixedBitSet> {
        let mut documents = FixedBitSet::with_capacity(self.documents().len());
        match query {
            GramQuery::Grams(grams) => self.read_postings(grams, &mut documents)?,
            GramQuery::Or(conditions) => {
                for condition in conditions {
                    documents.union_with(&self.find_documents(condition)?);
                }
            }
            GramQuery::And(conditions) => {
                documents.insert_range(..);
                let mut futile_count = 0;
                for condition in conditions {
                    let matching = self.find_documents(condition)?;
                    futile_count =
                        if documents.is_subset(&matching) { futile_count + 1 } else { 0 };
                    documents.intersect_with(&matching);
                    if documents.is_clear() || futile_count == MAX_FUTILE_CONDITION_COUNT {
                        break;
                    }
                }
            }
        }
        Ok(documents)
    }

    fn read_postings(
        &self,
        grams: &RangeInclusive<Gram>,
        documents: &mut FixedBitSet,
    ) -> io::Result<()> {
        let pages = &self.table.pages;
        let first_index = pages.partition_point(|page| page.first_gram <= *grams.start());
        let pages = pages[first_index.saturating_sub(1)..].iter();
        for page in pages.take_while(|page| page.first_gram <= *grams.end()) {
            let bytes = read_extent(&self.file, page.extent)?;
            decode_page(&bytes, grams, documents).ok_or(ErrorKind::InvalidData)?;
        }
        Ok(())
    }
}

fn read_extent(file: &File, Extent { offset, length, checksum }: Extent) -> io::Result<Vec<u8>> {
    let mut bytes = file.read_at(offset.into(), length.into())?;
    while bytes.len() < length as usize {
        let read_length = bytes.len() as u64;
        let chunk =
            file.read_at(u64::from(offset) + read_length, u64::from(length) - read_length)?;
        if chunk.is_empty() {
            break;
        }
        bytes.extend(chunk);
    }
    if compute_checksum(&[&bytes]) != checksum {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(bytes)
}

fn deserialize_extent<T: DeserializeOwned>(file: &File, extent: Extent) -> io::Result<T> {
    postcard::from_bytes(&read_extent(file, extent)?).map_err(|_| ErrorKind::InvalidData.into())
}
