//! Makes an image safe to send to a model, whose API rejects a whole conversation that contains an
//! undecodable or oversized image.

mod decode;
mod encode;
mod metadata;
mod size;

use std::io::{self, BufReader, Write};

use file_manager_sdk::extractor::{
    Format, FormatKind, ImageLimits, Input, Output, Request, Summary,
};
use file_manager_sdk::prelude::*;
use image::ImageFormat;
use image::metadata::Orientation;
use imagesize::{Compression, ImageType};

const EXTENSIONS: &[&str] =
    &["avif", "bmp", "gif", "heic", "heif", "jpeg", "jpg", "png", "tif", "tiff", "webp"];

extractor!(extract, formats: list_formats);

fn list_formats() -> Vec<Format> {
    let format = Format::new(FormatKind::Image, EXTENSIONS)
        .with_signature(0, b"\x89PNG\r\n\x1a\n")
        .with_signature(0, b"\xff\xd8\xff")
        .with_signature(0, b"GIF87a")
        .with_signature(0, b"GIF89a")
        .with_signature(8, b"WEBPVP8")
        .with_signature(4, b"ftypheic");
    vec![format]
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let source = Source::detect(input)?;
    match request {
        Request::Image(limits) => convert_image(source, limits, output),
        Request::Metadata => metadata::read_metadata(&source),
        Request::Text | Request::Entries => bail!("an image has no text"),
    }
}

/// The input, with the format that its content has regardless of its name.
struct Source {
    input: Input,
    format_name: &'static str,
    /// `None` for HEIC and AVIF, whose pixels are not decoded.
    format: Option<ImageFormat>,
}

impl Source {
    fn detect(input: Input) -> Result<Self> {
        let (format_name, format) = match imagesize::reader_type(BufReader::new(input.clone())) {
            Ok(ImageType::Bmp) => ("BMP", Some(ImageFormat::Bmp)),
            Ok(ImageType::Gif) => ("GIF", Some(ImageFormat::Gif)),
            Ok(ImageType::Jpeg) => ("JPEG", Some(ImageFormat::Jpeg)),
            Ok(ImageType::Png) => ("PNG", Some(ImageFormat::Png)),
            Ok(ImageType::Tiff) => ("TIFF", Some(ImageFormat::Tiff)),
            Ok(ImageType::Webp) => ("WebP", Some(ImageFormat::WebP)),
            Ok(ImageType::Heif(Compression::Av1)) => ("AVIF", None),
            Ok(ImageType::Heif(_)) => ("HEIC", None),
            _ => bail!("the file is damaged, or is not an image in a supported format"),
        };
        Ok(Self { input, format_name, format })
    }
}

fn convert_image(mut source: Source, limits: ImageLimits, output: &mut Output) -> Result<Summary> {
    let format_name = source.format_name;
    let Some(format) = source.format else {
        bail!(
            "the pixels of {format_name} images are not decoded; convert the file to JPEG to view \
             it. Its capture time, dimensions and camera can be read"
        );
    };
    let decoded = decode::decode_image(&source.input, format, limits.max_side_pixels)?;
    let is_upright = decoded.orientation == Orientation::NoTransforms;
    let is_within_limits = decoded.size.get_long_side() <= limits.max_side_pixels
        && source.input.get_size() <= limits.max_bytes.into();
    if decoded.is_portable && is_upright && is_within_limits {
        io::copy(&mut source.input, output)?;
        return Ok(Summary::new(format_name, format.to_mime_type()));
    }

    let original_size = decoded.size.orient(decoded.orientation);
    let encoded = encode::encode_within_limits(decoded, format, limits)?;
    output.write_all(&encoded.bytes)?;
    let mut summary = Summary::new(format_name, encoded.format.to_mime_type());
    summary.remarks.push(if encoded.size == original_size {
        format!("Re-encoded at its original size of {original_size} pixels.")
    } else {
        format!("Scaled down from {original_size} to {} pixels.", encoded.size)
    });
    if !is_upright {
        summary.remarks.push("Rotated upright, as its EXIF orientation specifies.".into());
    }
    Ok(summary)
}
