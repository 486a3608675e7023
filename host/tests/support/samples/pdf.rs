//! PDF, with ASCII text in Helvetica. Text is inserted without escaping.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::{Rows, TITLE};

const SCAN_SIDE_PIXELS: usize = 1200;
const DRAW_SCAN: &str = "q 612 0 0 792 0 0 cm /Scan Do Q\n";
const FILE_ID: &[u8] = b"0123456789abcdef";
const OWNER_HASH: [u8; 32] = [1; 32];
const PERMISSIONS: i32 = -4;
/// ISO 32000 pads every password with these bytes.
const PASSWORD_PADDING: &str = "28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a";

#[derive(Clone, Copy)]
pub enum PdfPage<'a> {
    /// Up to 45 lines of text.
    Text(&'a str),
    /// A ruled table, and nothing else.
    Table(Rows<'a>),
    /// An image that covers the page.
    Scan,
    /// A scan with this invisible text, as OCR software adds it.
    ScanWithOcr(&'a str),
    /// A content stream, which can use the fonts `/F` and `/Cid`, and the image `/Scan`.
    Content(&'a str),
}

pub fn build_text_pdf(pages: &[&str]) -> Vec<u8> {
    build_pdf(&Vec::from_iter(pages.iter().copied().map(PdfPage::Text)))
}

pub fn build_pdf(pages: &[PdfPage]) -> Vec<u8> {
    assemble(pages, Writer::default())
}

/// Encrypts with 40-bit RC4. An empty `user_password` lets anyone open the file.
pub fn build_encrypted_pdf(pages: &[PdfPage], user_password: &str) -> Vec<u8> {
    let padding = hex::decode(PASSWORD_PADDING).unwrap();
    let password = &[user_password.as_bytes(), &padding].concat()[..32];
    let digest =
        md5::compute([password, &OWNER_HASH, &PERMISSIONS.to_le_bytes(), FILE_ID].concat());
    assemble(pages, Writer { key: Some(digest[..5].to_vec()), objects: Vec::new() })
}

fn assemble(pages: &[PdfPage], mut writer: Writer) -> Vec<u8> {
    // The page tree is object 1, and is filled in last.
    writer.add_object("");
    let font = writer.add_object("<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>");
    let mut page_references = Vec::new();
    for page in pages {
        let content = format_content(page);
        let cid_font =
            content.contains("/Cid").then(|| format!("/Cid {}", add_cid_font(&mut writer)));
        let mut resources = format!("/Font << /F {font} {} >>", cid_font.unwrap_or_default());
        if content.contains("/Scan") {
            let entries = format!(
                "/Type /XObject /Subtype /Image /Width {SCAN_SIDE_PIXELS} \
                 /Height {SCAN_SIDE_PIXELS} /ColorSpace /DeviceGray /BitsPerComponent 1"
            );
            let scan = writer.add_stream(&entries, &vec![0xaa; SCAN_SIDE_PIXELS.pow(2) / 8]);
            resources += &format!(" /XObject << /Scan {scan} >>");
        }
        let content = writer.add_stream("", content.as_bytes());
        page_references.push(writer.add_object(format!(
            "<< /Type /Page /Parent 1 0 R /MediaBox [0 0 612 792] /Resources << {resources} >> \
             /Contents {content} >>"
        )));
    }
    let kids = page_references.join(" ");
    writer.objects[0] = format!("<< /Type /Pages /Count {} /Kids [{kids}] >>", pages.len()).into();
    writer.finish()
}

/// Its two-byte codes are ASCII, and its glyph 32 is wide.
fn add_cid_font(writer: &mut Writer) -> String {
    let mapping = "begincmap\n1 begincodespacerange\n<0000> <FFFF>\nendcodespacerange\n\
        1 beginbfrange\n<0021> <007E> <0021>\nendbfrange\nendcmap";
    let mapping = writer.add_stream("", mapping.as_bytes());
    let glyphs = writer.add_object(
        "<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Serif /DW 500 /W [32 [600]] >>",
    );
    writer.add_object(format!(
        "<< /Type /Font /Subtype /Type0 /BaseFont /Serif /Encoding /Identity-H \
         /DescendantFonts [{glyphs}] /ToUnicode {mapping} >>"
    ))
}

fn format_content(page: &PdfPage) -> String {
    match *page {
        PdfPage::Text(text) => format_lines(text),
        PdfPage::Table(rows) => format_table(rows),
        PdfPage::Scan => DRAW_SCAN.into(),
        PdfPage::ScanWithOcr(text) => {
            DRAW_SCAN.to_owned() + &format_lines(text).replace("BT ", "BT 3 Tr ")
        }
        PdfPage::Content(content) => content.into(),
    }
}

fn format_text(x: usize, y: usize, text: &str) -> String {
    format!("BT /F 11 Tf {x} {y} Td ({text}) Tj ET\n")
}

fn format_lines(text: &str) -> String {
    text.lines().enumerate().map(|(index, line)| format_text(72, 720 - 14 * index, line)).collect()
}

fn format_table(rows: Rows) -> String {
    let mut content = String::new();
    for (row_index, row) in rows.iter().enumerate() {
        for (column_index, cell) in row.iter().enumerate() {
            let x = 72 + 110 * column_index;
            let y = 700 - 20 * row_index;
            content += &format!("{x} {y} 110 20 re S\n{}", format_text(x + 4, y + 6, cell));
        }
    }
    content
}

#[derive(Default)]
struct Writer {
    key: Option<Vec<u8>>,
    objects: Vec<Vec<u8>>,
}

impl Writer {
    /// Returns a reference to the object.
    fn add_object(&mut self, object: impl Into<Vec<u8>>) -> String {
        self.objects.push(object.into());
        format!("{} 0 R", self.objects.len())
    }

    fn add_stream(&mut self, entries: &str, content: &[u8]) -> String {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(content).unwrap();
        let data = self.encrypt_for_next_object(&encoder.finish().unwrap());
        let head = format!("<< {entries} /Filter /FlateDecode /Length {} >>\nstream\n", data.len());
        self.add_object([head.as_bytes(), &data, b"\nendstream"].concat())
    }

    fn encrypt_for_next_object(&self, data: &[u8]) -> Vec<u8> {
        let Some(key) = &self.key else { return data.into() };
        let object_number = (self.objects.len() as u64 + 1).to_le_bytes();
        apply_rc4(&md5::compute([key, &object_number[..5]].concat())[..10], data)
    }

    fn finish(mut self) -> Vec<u8> {
        let title = format!("\u{feff}{TITLE}");
        let title = Vec::from_iter(title.encode_utf16().flat_map(u16::to_be_bytes));
        let title = hex::encode(self.encrypt_for_next_object(&title));
        let info = self.add_object(format!("<< /Title <{title}> >>"));
        let catalog = self.add_object("<< /Type /Catalog /Pages 1 0 R >>");
        let id = hex::encode(FILE_ID);
        let mut trailer = format!("/Root {catalog} /Info {info} /ID [<{id}> <{id}>]");
        if let Some(key) = &self.key {
            let user_hash = hex::encode(apply_rc4(key, &hex::decode(PASSWORD_PADDING).unwrap()));
            let owner_hash = hex::encode(OWNER_HASH);
            let encryption = self.add_object(format!(
                "<< /Filter /Standard /V 1 /R 2 /P {PERMISSIONS} /O <{owner_hash}> /U <{user_hash}> >>"
            ));
            trailer += &format!(" /Encrypt {encryption}");
        }

        let size = self.objects.len() + 1;
        let mut pdf = b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n".to_vec();
        let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (number, object) in (1..).zip(&self.objects) {
            table += &format!("{:010} 00000 n \n", pdf.len());
            pdf.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
        }
        let table_offset = pdf.len();
        writeln!(pdf, "{table}trailer\n<< /Size {size} {trailer} >>").unwrap();
        writeln!(pdf, "startxref\n{table_offset}\n%%EOF").unwrap();
        pdf
    }
}

fn apply_rc4(key: &[u8], data: &[u8]) -> Vec<u8> {
    let mut state = Vec::from_iter(0..256usize);
    let mut j = 0;
    for i in 0..256 {
        j = (j + state[i] + usize::from(key[i % key.len()])) % 256;
        state.swap(i, j);
    }
    j = 0;
    let encrypt_byte = |(i, byte): (usize, &u8)| {
        j = (j + state[i]) % 256;
        state.swap(i, j);
        byte ^ state[(state[i] + state[j]) % 256] as u8
    };
    (0..256).cycle().skip(1).zip(data).map(encrypt_byte).collect()
}
