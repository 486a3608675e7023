//! Documents that are zip archives of XML parts: Office Open XML, OpenDocument and EPUB.

mod repack;

use std::io::{BufReader, Read};

use file_manager_sdk::extractor::Input;
use file_manager_sdk::prelude::*;
use roxmltree::Node;
use zip::ZipArchive;

use crate::office::{self, Outline};
use crate::{DAMAGED, Document, Properties};

/// The limit for the decompressed size of all parts but media. Their parsed form is about ten times
/// as large, so more could not fit in the default memory limit.
const MAX_EXPANDED_BYTES: u64 = 64 << 20;
/// The licence files of the DRM schemes for EPUB.
const DRM_PARTS: [&str; 3] = ["META-INF/license.lcpl", "META-INF/rights.xml", "META-INF/sinf.xml"];
const PRESENTATION_MEDIA_TYPE: &[u8] = b"application/vnd.oasis.opendocument.presentation";

pub fn convert_package(input: Input) -> Result<Document> {
    let mut package = Package::open(input)?;
    let has_drm = package.has_part("META-INF/encryption.xml")
        && DRM_PARTS.iter().any(|name| package.has_part(name));
    ensure!(!has_drm, "the book is encrypted with DRM");

    let repacked = repack::repack(&mut package)?;
    let outline = Outline {
        first_sheet_name: package.query_part("xl/workbook.xml", get_first_sheet_name),
        slide_count: package.count_slides(),
    };
    let mut document = office::convert_document(&repacked, &outline)?;
    // `anydoc` omits these parts of a Word document, although a letterhead is often in a header.
    for (heading, prefix) in
        [("Headers", "word/header"), ("Footers", "word/footer"), ("Comments", "word/comments.")]
    {
        let paragraphs = package.list_word_paragraphs(prefix);
        if !paragraphs.is_empty() {
            document.markdown += &format!("\n**{heading}:**\n\n- {}\n", paragraphs.join("\n- "));
        }
    }
    Ok(document)
}

pub fn read_properties(input: Input) -> Result<Properties> {
    let mut package = Package::open(input)?;
    let is_property_part = |name: &&String| {
        matches!(name.as_str(), "docProps/core.xml" | "meta.xml") || name.ends_with(".opf")
    };
    let property_part = package.part_names.iter().find(is_property_part).cloned();
    let title =
        package.query_part(&property_part.unwrap_or_default(), |root| get_text(root, "title"));

    let page_count = if let Some(slide_count) = package.count_slides() {
        Some(slide_count as u32)
    } else if let Some(slide_count) = package.count_open_document_slides() {
        Some(slide_count as u32)
    } else if package.has_part("meta.xml") {
        package.query_part("meta.xml", get_open_document_page_count)
    } else {
        package.query_part("docProps/app.xml", |root| get_text(root, "Pages")?.parse().ok())
    };
    Ok(Properties { title, page_count })
}

struct Package {
    archive: ZipArchive<BufReader<Input>>,
    /// In the order of the entries of `archive`.
    part_names: Vec<String>,
}

impl Package {
    fn open(input: Input) -> Result<Self> {
        let archive = ZipArchive::new(BufReader::new(input)).context(DAMAGED)?;
        let part_names =
            archive.file_names_raw().map(|name| String::from_utf8_lossy(name).into()).collect();
        Ok(Self { archive, part_names })
    }

    fn has_part(&self, name: &str) -> bool {
        self.archive.index_for_name(name).is_some()
    }

    fn read_part(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut part = self.archive.by_name(name)?;
        // Reading fails if a part exceeds its declared size.
        check_expanded_size(part.size())?;
        let mut bytes = Vec::with_capacity(part.size() as usize);
        part.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Applies `query` to the root of an optional XML part. Returns `None` if the part is absent or
    /// malformed.
    fn query_part<T>(&mut self, name: &str, query: impl FnOnce(Node) -> Option<T>) -> Option<T> {
        let xml = String::from_utf8(self.read_part(name).ok()?).ok()?;
        query(roxmltree::Document::parse(&xml).ok()?.root())
    }

    fn count_slides(&mut self) -> Option<usize> {
        // Sections list the slides again, in an extension that follows the first list.
        self.query_part("ppt/presentation.xml", |root| {
            let slide_list = find_elements(root, "sldIdLst").next();
            Some(slide_list.map_or(0, |list| find_elements(list, "sldId").count()))
        })
    }

    fn count_open_document_slides(&mut self) -> Option<usize> {
        if !self.read_part("mimetype").ok()?.starts_with(PRESENTATION_MEDIA_TYPE) {
            return None;
        }
        self.query_part("content.xml", |root| Some(find_elements(root, "page").count()))
    }

    /// Returns the distinct paragraphs of the parts whose names start with `prefix`, except those
    /// without a letter, such as page numbers.
    fn list_word_paragraphs(&mut self, prefix: &str) -> Vec<String> {
        let names = self.part_names.iter().filter(|name| name.starts_with(prefix));
        let mut paragraphs = Vec::new();
        for name in Vec::from_iter(names.cloned()) {
            let texts = self.query_part(&name, |root| {
                Some(Vec::from_iter(find_elements(root, "p").map(get_paragraph_text)))
            });
            for text in texts.unwrap_or_default() {
                if text.contains(char::is_alphabetic) && !paragraphs.contains(&text) {
                    paragraphs.push(text);
                }
            }
        }
        paragraphs
    }
}

fn check_expanded_size(byte_count: u64) -> Result<()> {
    ensure!(
        byte_count <= MAX_EXPANDED_BYTES,
        "the document is too large to convert, or is a decompression bomb: its text expands to \
         more than the limit of {} MiB",
        MAX_EXPANDED_BYTES >> 20
    );
    Ok(())
}

fn find_elements<'a, 'input>(
    root: Node<'a, 'input>,
    local_name: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    root.descendants().filter(move |node| node.tag_name().name() == local_name)
}

fn get_text(root: Node, local_name: &'static str) -> Option<String> {
    Some(find_elements(root, local_name).next()?.text()?.into())
}

fn get_first_sheet_name(workbook: Node) -> Option<String> {
    Some(find_elements(workbook, "sheet").next()?.attribute("name")?.into())
}

fn get_open_document_page_count(meta: Node) -> Option<u32> {
    let statistics = find_elements(meta, "document-statistic").next()?;
    statistics.attributes().find(|attribute| attribute.name() == "page-count")?.value().parse().ok()
}

/// Excludes the paragraphs of text boxes that are nested in `paragraph`.
fn get_paragraph_text(paragraph: Node) -> String {
    let mut text = String::new();
    for node in paragraph.descendants() {
        if node.ancestors().find(|ancestor| ancestor.tag_name().name() == "p") != Some(paragraph) {
            continue;
        }
        match node.tag_name().name() {
            "t" => text += node.text().unwrap_or_default(),
            "tab" | "ptab" | "br" => text.push(' '),
            _ => {}
        }
    }
    text.trim().replace('\n', " ")
}
