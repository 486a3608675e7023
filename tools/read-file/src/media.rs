//! Returns images and audio as media, and describes any other binary file.

use file_manager_common::format::format_single_line;
use file_manager_common::fs::{self, ExtractedFile};
use file_manager_common::pagination;
use file_manager_common::text::{BinaryCause, TextReader, pager};
use file_manager_sdk::extractor::{ImageLimits, Request};
use file_manager_sdk::prelude::*;

/// Encoded as base64, this size stays within the 8 MiB limit of a reply.
const MAX_MEDIA_BYTES: u64 = 5 << 20;

/// Some clients refuse a result of over 1 MB. As base64, this leaves 4 KB for the rest of it.
const IMAGE_LIMITS: ImageLimits = ImageLimits { max_side_pixels: 2000, max_bytes: 747_000 };

/// Model APIs reject a whole conversation that contains an image of any other type.
const IMAGE_MIME_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub const BASE64_ADVICE: &str = "Set base64 to read its bytes.";

/// Returns the image at `path`, upright and within [`IMAGE_LIMITS`].
pub fn read_image(path: &str) -> fs::Result<Reply> {
    let file = ExtractedFile::open(path, Request::Image(IMAGE_LIMITS))?;
    let max_bytes = IMAGE_LIMITS.max_bytes as usize;
    let bytes = file.read_at(0, max_bytes + 1)?;
    if let Some(summary) = file.get_summary()
        && bytes.len() <= max_bytes
        && IMAGE_MIME_TYPES.contains(&summary.media_type.as_str())
    {
        let remark = format_single_line(&summary.remarks.join(" "), pagination::get_file_budget());
        let remarks = (!remark.is_empty()).then_some(remark);
        return Ok(Reply::media(summary.media_type, bytes).remarks(remarks));
    }
    let cause =
        format!("its extractor returned no PNG, JPEG, GIF or WebP within {max_bytes} bytes");
    Err(fs::Error::new(path, fs::ErrorKind::Extraction(cause)))
}

/// Returns an image or audio file unchanged, and a description of any other binary file.
pub fn read_binary(reader: &TextReader, cause: BinaryCause) -> Result<Reply> {
    let mime_type = reader.detect_mime_type();
    let is_media = IMAGE_MIME_TYPES.contains(&mime_type) || mime_type.starts_with("audio/");
    let mut reason = cause.to_string();
    if is_media && reader.converted_kind().is_none() {
        let size = reader.read_size()?;
        if size <= MAX_MEDIA_BYTES {
            return Ok(Reply::media(mime_type, reader.read_at(0, size as usize)?.into_owned()));
        }
        reason = format!("It is too large to show: the limit is {} MiB.", MAX_MEDIA_BYTES >> 20);
    }
    Ok(Reply::text(pager::describe_binary_file(reader)?).remarks([reason, BASE64_ADVICE.into()]))
}
