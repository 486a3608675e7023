//! Generates documents and photos, so that the repository holds no binary fixtures.

mod compound;
mod image;
mod office;
mod open_document;
mod package;
mod pdf;

pub use compound::{build_compound_file, build_ppt};
pub use image::{
    CAMERA, CAPTURE_TIME, Pixels, build_heic, build_jpeg, build_noise, build_photo, build_png,
    build_scene, decode_image,
};
pub use office::{Sheet, build_docx, build_pptx, build_xlsx};
pub use open_document::{build_epub, build_odp, build_ods, build_odt};
pub use package::Package;
pub use pdf::{PdfPage, build_encrypted_pdf, build_pdf, build_text_pdf};

/// The title in the metadata of every generated document.
pub const TITLE: &str = "Résumé of 2024";

/// The cells of a table, by row.
pub type Rows<'a> = &'a [&'a [&'a str]];

/// Puts each of `items` in place of the `{}` in `template`, and joins the results.
fn fill_each<T: AsRef<str>>(template: &str, items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| template.replace("{}", item.as_ref())).collect()
}

fn format_rows(row_template: &str, cell_template: &str, rows: Rows) -> String {
    fill_each(row_template, rows.iter().map(|row| fill_each(cell_template, *row)))
}
