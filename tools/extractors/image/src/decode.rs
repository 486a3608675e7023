//! Decodes pixels, after checking from the header that they fit in memory.

use std::io::BufReader;

use file_manager_sdk::extractor::Input;
use file_manager_sdk::prelude::*;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};
use libjpeg_turbo_rs::{DecodeWarning, Decoder, PixelFormat, ScalingFactor, Subsampling};

use crate::size::Size;

const MAX_PIXEL_COUNT: u64 = 200_000_000;
/// Leaves room for the scaled copies within the default memory limit of 256 MiB.
const MAX_DECODER_BYTES: u64 = 160_000_000;
const READ_BUFFER_BYTES: usize = 256 << 10;
const DAMAGED: &str = "the image is damaged";

pub struct DecodedImage {
    /// Can be smaller than `size`, but not than the requested long side.
    pub pixels: DynamicImage,
    /// The stored size, before `orientation` is applied.
    pub size: Size,
    pub orientation: Orientation,
    /// Whether common decoders accept the original file.
    pub is_portable: bool,
}

pub fn decode_image(input: &Input, format: ImageFormat, long_side: u32) -> Result<DecodedImage> {
    if format == ImageFormat::Jpeg {
        return decode_jpeg(&input.read_all()?, long_side);
    }
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, input.clone());
    let reader = ImageReader::with_format(&mut reader, format);
    let mut decoder = reader.into_decoder().map_err(explain_error)?;
    let (width, height) = decoder.dimensions();
    let size = Size { width, height };
    // These decoders hold a second copy of the pixels.
    let copy_count = if matches!(format, ImageFormat::Tiff | ImageFormat::WebP) { 2 } else { 1 };
    check_pixel_limit(size, u64::from(decoder.color_type().bytes_per_pixel()) * copy_count)?;
    let orientation = decoder.orientation().map_err(explain_error)?;
    Ok(DecodedImage {
        pixels: DynamicImage::from_decoder(decoder).map_err(explain_error)?,
        size,
        orientation,
        is_portable: matches!(format, ImageFormat::Gif | ImageFormat::Png | ImageFormat::WebP),
    })
}

fn explain_error(error: ImageError) -> anyhow::Error {
    let cause = match error {
        ImageError::Unsupported(_) => "the image uses an unsupported feature",
        ImageError::Limits(_) => "the image exceeds the pixel limit",
        _ => DAMAGED,
    };
    anyhow::anyhow!("{cause}: {error}")
}

/// Scales down in the inverse DCT, so the full-size pixels are never computed.
fn decode_jpeg(jpeg: &[u8], long_side: u32) -> Result<DecodedImage> {
    let mut decoder = Decoder::new(jpeg).context(DAMAGED)?;
    let header = decoder.header();
    let size = Size { width: header.width() as u32, height: header.height() as u32 };
    let component_count = header.components.len() as u64;
    let is_portable = header.precision == 8
        && component_count < 4
        && !header.is_lossless
        && !decoder.is_arithmetic();
    // Multiple scans need a 16-bit coefficient for every sample, regardless of the scale.
    let bytes_per_pixel = match (decoder.has_multiple_scans(), decoder.jpeg_subsampling()) {
        (false, _) => 0,
        (true, Subsampling::S420) => component_count,
        (true, _) => 2 * component_count,
    };
    check_pixel_limit(size, bytes_per_pixel)?;

    let is_large_enough = |scale: &ScalingFactor| {
        scale.scale_dim(size.get_long_side() as usize)
            >= size.get_long_side().min(long_side) as usize
    };
    // `SUPPORTED` is in descending order.
    let smallest_scale = ScalingFactor::SUPPORTED.into_iter().rev().find(is_large_enough);
    decoder.set_scale(smallest_scale.expect("the scale 1/1 is large enough"));
    decoder.set_output_format(PixelFormat::Rgb);
    let image = decoder.decode_image().context(DAMAGED)?;
    for warning in &image.warnings {
        let is_harmless = matches!(warning, DecodeWarning::ExtraneousData { .. });
        ensure!(is_harmless, "{DAMAGED}: its pixel data is truncated or corrupt");
    }
    let orientation = decoder.exif_orientation().and_then(Orientation::from_exif);
    let pixels = RgbImage::from_raw(image.width as u32, image.height as u32, image.data);
    Ok(DecodedImage {
        pixels: pixels.context(DAMAGED)?.into(),
        size,
        orientation: orientation.unwrap_or(Orientation::NoTransforms),
        is_portable: is_portable && image.warnings.is_empty(),
    })
}

/// `bytes_per_pixel` is the decoder's memory use for each pixel of the full-size image.
fn check_pixel_limit(size: Size, bytes_per_pixel: u64) -> Result<()> {
    let memory_pixel_count = MAX_DECODER_BYTES.checked_div(bytes_per_pixel).unwrap_or(u64::MAX);
    let max_pixel_count = MAX_PIXEL_COUNT.min(memory_pixel_count);
    let pixel_count = u64::from(size.width) * u64::from(size.height);
    ensure!(pixel_count > 0, "{DAMAGED}: it has {size} pixels");
    ensure!(
        pixel_count <= max_pixel_count,
        "the image has {size} pixels, and the pixel limit for its format is {} megapixels",
        max_pixel_count / 1_000_000
    );
    Ok(())
}
