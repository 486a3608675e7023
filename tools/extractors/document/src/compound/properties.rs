//! Parses the summary information stream, as [MS-OLEPS] specifies it.

use super::read_u32;
use crate::Properties;

/// The offset of the field that holds the offset of the first property set.
const SET_OFFSET_FIELD: usize = 44;
const CODE_PAGE_ID: u32 = 1;
const TITLE_ID: u32 = 2;
const PAGE_COUNT_ID: u32 = 14;

/// A property that is absent or malformed is `None`.
pub fn parse_summary(stream: &[u8]) -> Properties {
    Properties { title: read_title(stream), page_count: read_integer(stream, PAGE_COUNT_ID) }
}

fn read_title(stream: &[u8]) -> Option<String> {
    let encoding = codepage::to_encoding(read_integer(stream, CODE_PAGE_ID)? as u16)?;
    let value = find_value(stream, TITLE_ID)?;
    let byte_count = read_u32(value, 0)? as usize;
    let (title, _) = encoding.decode_without_bom_handling(value[4..].get(..byte_count)?);
    Some(title.trim_end_matches('\0').into())
}

fn read_integer(stream: &[u8], id: u32) -> Option<u32> {
    read_u32(find_value(stream, id)?, 0)
}

/// Returns the rest of the stream from the value of property `id`, after its type field.
fn find_value(stream: &[u8], id: u32) -> Option<&[u8]> {
    let set = stream.get(read_u32(stream, SET_OFFSET_FIELD)? as usize..)?;
    let property_count = read_u32(set, 4)? as usize;
    // Each entry is an identifier and an offset.
    let (entries, _) = set[8..].as_chunks::<8>();
    let entry =
        entries.iter().take(property_count).find(|entry| read_u32(*entry, 0) == Some(id))?;
    set.get(read_u32(entry, 4)? as usize..)?.get(4..)
}
