//! Office Open XML. Text is inserted as XML, without escaping.

use super::{Package, Rows, TITLE, fill_each, format_rows};

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const CONTENT_TYPE_PREFIX: &str = "application/vnd.openxmlformats-officedocument";

pub struct Sheet<'a> {
    pub name: &'a str,
    pub rows: Rows<'a>,
}

struct Part {
    directory: &'static str,
    name: String,
    /// The content type, after `CONTENT_TYPE_PREFIX`.
    content_type: &'static str,
    xml: String,
}

/// The table follows the paragraphs, unless it is empty. The metadata states 2 pages.
pub fn build_docx(paragraphs: &[&str], table: Rows) -> Package {
    const PARAGRAPH: &str = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>";
    let mut body = fill_each(PARAGRAPH, paragraphs);
    if !table.is_empty() {
        let rows = format_rows("<w:tr>{}</w:tr>", &format!("<w:tc>{PARAGRAPH}</w:tc>"), table);
        body += &format!("<w:tbl>{rows}</w:tbl>");
    }
    let xml = format!(
        r#"<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>"#
    );
    let content_type = "wordprocessingml.document.main";
    assemble(Part { directory: "word", name: "document.xml".into(), content_type, xml }, "", [])
}

pub fn build_xlsx(sheets: &[Sheet]) -> Package {
    let namespaces =
        format!(r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{RELATIONSHIPS}""#);
    let mut sheet_list = String::new();
    let mut worksheets = Vec::new();
    for (number, Sheet { name, rows }) in (1..).zip(sheets) {
        sheet_list += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        let rows = format_rows("<row>{}</row>", r#"<c t="inlineStr"><is><t>{}</t></is></c>"#, rows);
        worksheets.push(Part {
            directory: "xl",
            name: format!("worksheets/sheet{number}.xml"),
            content_type: "spreadsheetml.worksheet",
            xml: format!("<worksheet {namespaces}><sheetData>{rows}</sheetData></worksheet>"),
        });
    }
    let workbook = Part {
        directory: "xl",
        name: "workbook.xml".into(),
        content_type: "spreadsheetml.sheet.main",
        xml: format!("<workbook {namespaces}><sheets>{sheet_list}</sheets></workbook>"),
    };
    assemble(workbook, "worksheet", worksheets)
}

/// Each slide has a paragraph for each line of its text.
pub fn build_pptx(slides: &[&str]) -> Package {
    let namespaces = format!(
        r#"xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:r="{RELATIONSHIPS}""#
    );
    let mut slide_list = String::new();
    let mut parts = Vec::new();
    for (number, text) in (1..).zip(slides) {
        slide_list += &format!(r#"<p:sldId id="{}" r:id="r{number}"/>"#, 255 + number);
        let paragraphs = fill_each("<a:p><a:r><a:t>{}</a:t></a:r></a:p>", text.lines());
        let shape = format!(
            r#"<p:sp><p:nvSpPr><p:cNvPr id="2" name="Text"/><p:cNvSpPr txBox="1"/><p:nvPr/></p:nvSpPr><p:spPr/><p:txBody><a:bodyPr/>{paragraphs}</p:txBody></p:sp>"#
        );
        parts.push(Part {
            directory: "ppt",
            // The names descend, so that only the slide list gives the order.
            name: format!("slides/slide{}.xml", slides.len() + 1 - number),
            content_type: "presentationml.slide",
            xml: format!(
                "<p:sld {namespaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
            ),
        });
    }
    let presentation = Part {
        directory: "ppt",
        name: "presentation.xml".into(),
        content_type: "presentationml.presentation.main",
        xml: format!(
            "<p:presentation {namespaces}><p:sldIdLst>{slide_list}</p:sldIdLst></p:presentation>"
        ),
    };
    assemble(presentation, "slide", parts)
}

/// `main` refers to its `children` as `r1`, `r2` and so on, by relationships of `child_type`.
fn assemble(main: Part, child_type: &str, children: impl IntoIterator<Item = Part>) -> Package {
    let children = Vec::from_iter(children);
    let main_path = format!("{}/{}", main.directory, main.name);
    let child_names = children.iter().map(|child| child.name.as_str());
    let mut files = vec![
        ("_rels/.rels".into(), format_relationships("officeDocument", [main_path.as_str()])),
        (
            format!("{}/_rels/{}.rels", main.directory, main.name),
            format_relationships(child_type, child_names),
        ),
        (
            "docProps/core.xml".into(),
            format!(
                r#"<coreProperties xmlns="{SCHEMAS}/package/2006/metadata/core-properties"><title xmlns="http://purl.org/dc/elements/1.1/">{TITLE}</title></coreProperties>"#
            ),
        ),
    ];
    if main.directory == "word" {
        files.push(("docProps/app.xml".into(), "<Properties><Pages>2</Pages></Properties>".into()));
    }
    let mut types = String::from(
        r#"<Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#,
    );
    for Part { directory, name, content_type, xml } in [main].into_iter().chain(children) {
        types += &format!(
            r#"<Override PartName="/{directory}/{name}" ContentType="{CONTENT_TYPE_PREFIX}.{content_type}+xml"/>"#
        );
        files.push((format!("{directory}/{name}"), xml));
    }
    let types = format!(r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">{types}</Types>"#);
    files.insert(0, ("[Content_Types].xml".into(), types));
    Package(files)
}

fn format_relationships<'a>(kind: &str, targets: impl IntoIterator<Item = &'a str>) -> String {
    let format_entry = |(number, target)| {
        format!(r#"<Relationship Id="r{number}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>"#)
    };
    let entries: String = (1..).zip(targets).map(format_entry).collect();
    format!(
        r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{entries}</Relationships>"#
    )
}
