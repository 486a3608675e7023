//! OpenDocument and EPUB. Text is inserted as XML, without escaping.

use super::{Package, Rows, Sheet, TITLE, fill_each, format_rows};

const PARAGRAPH: &str = "<text:p>{}</text:p>";
const DUBLIN_CORE: &str = r#"xmlns:dc="http://purl.org/dc/elements/1.1/""#;

/// The table follows the paragraphs. The metadata states 2 pages.
pub fn build_odt(paragraphs: &[&str], table: Rows) -> Package {
    let body = fill_each(PARAGRAPH, paragraphs) + &format_table("Table", table);
    assemble("text", &body, r#"<meta:document-statistic meta:page-count="2"/>"#)
}

pub fn build_ods(sheets: &[Sheet]) -> Package {
    let body: String = sheets.iter().map(|sheet| format_table(sheet.name, sheet.rows)).collect();
    assemble("spreadsheet", &body, "")
}

/// Each text is the title of a slide.
pub fn build_odp(slides: &[&str]) -> Package {
    let format_slide = |&text| match text {
        "" => "<draw:page/>".into(),
        _ => format!(
            r#"<draw:page draw:name="a"><draw:frame presentation:class="title"><draw:text-box><text:p>{text}</text:p></draw:text-box></draw:frame></draw:page>"#
        ),
    };
    assemble("presentation", &slides.iter().map(format_slide).collect::<String>(), "")
}

fn format_table(name: &str, rows: Rows) -> String {
    let cell = format!("<table:table-cell>{PARAGRAPH}</table:table-cell>");
    let rows = format_rows("<table:table-row>{}</table:table-row>", &cell, rows);
    format!(r#"<table:table table:name="{name}">{rows}</table:table>"#)
}

fn assemble(kind: &str, body: &str, statistics: &str) -> Package {
    let namespaces = fill_each(
        r#" xmlns:{}="urn:oasis:names:tc:opendocument:xmlns:{}:1.0""#,
        ["meta", "office", "presentation", "table", "text"],
    ) + r#" xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0""#;
    let content = format!(
        "<office:document-content{namespaces}><office:body><office:{kind}>{body}</office:{kind}>\
         </office:body></office:document-content>"
    );
    let meta = format!(
        "<office:document-meta{namespaces} {DUBLIN_CORE}><office:meta><dc:title>{TITLE}</dc:title>\
         {statistics}</office:meta></office:document-meta>"
    );
    Package(vec![
        ("mimetype".into(), format!("application/vnd.oasis.opendocument.{kind}")),
        ("content.xml".into(), content),
        ("meta.xml".into(), meta),
    ])
}

/// A book of one chapter.
pub fn build_epub(paragraphs: &[&str], table: Rows) -> Package {
    let container = r#"<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>"#;
    let package = format!(
        r#"<package xmlns="http://www.idpf.org/2007/opf"><metadata {DUBLIN_CORE}><dc:title>{TITLE}</dc:title></metadata><manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest><spine><itemref idref="a"/></spine></package>"#
    );
    let chapter = format!(
        r#"<html xmlns="http://www.w3.org/1999/xhtml"><body>{}<table>{}</table></body></html>"#,
        fill_each("<p>{}</p>", paragraphs),
        format_rows("<tr>{}</tr>", "<td>{}</td>", table),
    );
    Package(vec![
        ("mimetype".into(), "application/epub+zip".into()),
        ("META-INF/container.xml".into(), container.into()),
        ("book.opf".into(), package),
        ("a.xhtml".into(), chapter),
    ])
}
