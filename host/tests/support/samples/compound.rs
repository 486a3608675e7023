//! OLE compound files.

use super::TITLE;

const UTF_8_CODE_PAGE: u32 = 65001;
const SECTOR_BYTES: usize = 512;
/// A shorter stream would be stored in the mini stream.
const STREAM_BYTES: usize = 4096;
const FAT_SECTOR: u32 = 0xffff_fffd;
const END_OF_CHAIN: u32 = 0xffff_fffe;
const NONE: u32 = 0xffff_ffff;

/// Takes up to three `streams` in ascending order of name length and name, and pads each to `STREAM_BYTES`.
pub fn build_compound_file(streams: &[(&str, &[u8])]) -> Vec<u8> {
    // Sector 0 is the allocation table, and sector 1 is the directory.
    let mut table = vec![FAT_SECTOR, END_OF_CHAIN];
    let mut directory = build_entry("Root Entry", 5, [NONE, NONE, 1], [END_OF_CHAIN, 0]);
    let mut data = Vec::new();
    for (id, (name, content)) in (1..).zip(streams) {
        assert!(content.len() <= STREAM_BYTES);
        let start = table.len() as u32;
        let next_id = if id == streams.len() as u32 { NONE } else { id + 1 };
        directory.extend(build_entry(name, 2, [NONE, next_id, NONE], [start, STREAM_BYTES as u32]));
        table.extend(start + 1..start + (STREAM_BYTES / SECTOR_BYTES) as u32);
        table.push(END_OF_CHAIN);
        data.extend(pad(content, STREAM_BYTES, 0));
    }
    directory.extend(build_entry("", 0, [NONE; 3], [0, 0]).repeat(3 - streams.len()));
    let header = [
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".as_slice(),
        &encode_words(&[0, 0, 0, 0, 0x0003_003e, 0x0009_fffe, 6, 0, 0, 1, 1, 0]),
        &encode_words(&[STREAM_BYTES as u32, END_OF_CHAIN, 0, END_OF_CHAIN, 0, 0]),
    ];
    let header = pad(&header.concat(), SECTOR_BYTES, 0xff);
    [header, pad(&encode_words(&table), SECTOR_BYTES, 0xff), directory, data].concat()
}

/// `links` are the left sibling, the right sibling and the child. `extent` is the first sector and
/// the size.
fn build_entry(name: &str, kind: u8, links: [u32; 3], extent: [u32; 2]) -> Vec<u8> {
    let name = Vec::from_iter(name.encode_utf16().flat_map(u16::to_le_bytes));
    let name_bytes = if name.is_empty() { 0 } else { name.len() as u8 + 2 };
    let attributes = vec![name_bytes, 0, kind, 1];
    let extent = pad(&encode_words(&extent), 12, 0);
    [pad(&name, 64, 0), attributes, encode_words(&links), vec![0; 36], extent].concat()
}

fn pad(bytes: &[u8], length: usize, filler: u8) -> Vec<u8> {
    [bytes, &vec![filler; length - bytes.len()]].concat()
}

/// A binary PowerPoint file, with the ASCII text of each slide in its outline.
pub fn build_ppt(slides: &[&str]) -> Vec<u8> {
    let mut slide_list = Vec::new();
    for (slide_id, text) in (256..).zip(slides) {
        slide_list.extend(build_record(0x03f3_0000, &encode_words(&[slide_id, 0, 0, slide_id, 0])));
        slide_list.extend(build_record(0x0f9f_0000, &encode_words(&[1])));
        slide_list.extend(build_record(0x0fa8_0000, text.as_bytes()));
    }
    let document = build_record(0x03e8_000f, &build_record(0x0ff0_000f, &slide_list));
    // Persist object 1, the document, is at offset 0.
    let directory = build_record(0x1772_0000, &encode_words(&[1 << 20 | 1, 0]));
    let edit = build_record(0x0ff5_0000, &encode_words(&[0, 0, 0, document.len() as u32, 1, 2, 0]));
    let edit_offset = (document.len() + directory.len()) as u32;
    let current_user = build_record(0x0ff6_0000, &encode_words(&[20, 0xe391_c05f, edit_offset]));
    build_compound_file(&[
        ("Current User", &current_user),
        ("\u{5}SummaryInformation", &build_summary()),
        ("PowerPoint Document", &[document, directory, edit].concat()),
    ])
}

/// One property set, with a code page and a title.
fn build_summary() -> Vec<u8> {
    let header = encode_words(&[0xfffe, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 48]);
    let directory = encode_words(&[0, 2, 1, 24, 2, 32]);
    let values = encode_words(&[2, UTF_8_CODE_PAGE, 0x1e, TITLE.len() as u32 + 1]);
    [&header, &directory, &values, TITLE.as_bytes(), b"\0"].concat()
}

/// `tag` holds the record's type, instance and version.
fn build_record(tag: u32, body: &[u8]) -> Vec<u8> {
    [&encode_words(&[tag, body.len() as u32]), body].concat()
}

fn encode_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
