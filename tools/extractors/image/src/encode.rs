//! Finds the largest encoding of an image that is within the limits.

use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use file_manager_sdk::extractor::ImageLimits;
use file_manager_sdk::prelude::*;
use image::codecs::png::{self, CompressionType, PngEncoder};
use image::{DynamicImage, ImageFormat};
use libjpeg_turbo_rs::{PixelFormat, Subsampling};

use crate::decode::DecodedImage;
use crate::size::Size;

/// Tried in order at each size.
const JPEG_QUALITIES: [u8; 3] = [85, 70, 50];
const PNG_COMPRESSION: CompressionType = CompressionType::Level(3);

pub struct EncodedImage {
    pub bytes: Vec<u8>,
    pub format: ImageFormat,
    pub size: Size,
}

/// Prefers PNG unless `source_format` is JPEG, because it keeps the text of a screenshot sharp.
pub fn encode_within_limits(
    decoded: DecodedImage,
    source_format: ImageFormat,
    limits: ImageLimits,
) -> Result<EncodedImage> {
    let is_within_limit = |bytes: &[u8]| bytes.len() <= limits.max_bytes as usize;
    let long_side = decoded.size.get_long_side().min(limits.max_side_pixels);
    let mut pixels = resize_image(decoded.pixels, decoded.size.scale_to(long_side))?;
    pixels.apply_orientation(decoded.orientation);
    let mut size = Size { width: pixels.width(), height: pixels.height() };

    if source_format != ImageFormat::Jpeg {
        let bytes = encode_png(&pixels)?;
        if is_within_limit(&bytes) {
            return Ok(EncodedImage { bytes, format: ImageFormat::Png, size });
        }
    }
    pixels = flatten_to_rgb(pixels);
    loop {
        for quality in JPEG_QUALITIES {
            let bytes = encode_jpeg(&pixels, quality)?;
            if is_within_limit(&bytes) {
                return Ok(EncodedImage { bytes, format: ImageFormat::Jpeg, size });
            }
        }
        ensure!(size.get_long_side() > 1, "no image fits in {} bytes", limits.max_bytes);
        size = size.scale_to(size.get_long_side() * 3 / 4);
        pixels = resize_image(pixels, size)?;
    }
}

fn resize_image(source: DynamicImage, size: Size) -> Result<DynamicImage> {
    if source.width() == size.width && source.height() == size.height {
        return Ok(source);
    }
    let mut destination = DynamicImage::new(size.width, size.height, source.color());
    // Premultiplying the alpha channel would copy the full-size image.
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::Hamming))
        .use_alpha(false);
    Resizer::new().resize(&source, &mut destination, &options)?;
    Ok(destination)
}

fn encode_png(pixels: &DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut bytes, PNG_COMPRESSION, png::FilterType::Up);
    if pixels.color().has_alpha() {
        pixels.to_rgba8().write_with_encoder(encoder)?;
    } else {
        pixels.to_rgb8().write_with_encoder(encoder)?;
    }
    Ok(bytes)
}

/// Composites the image onto white, since JPEG has no alpha channel.
fn flatten_to_rgb(pixels: DynamicImage) -> DynamicImage {
    if !pixels.color().has_alpha() {
        return pixels.into_rgb8().into();
    }
    let mut rgba = pixels.into_rgba8();
    for pixel in rgba.pixels_mut() {
        let alpha = u32::from(pixel[3]);
        for channel in &mut pixel.0[..3] {
            *channel = (255 - (255 - u32::from(*channel)) * alpha / 255) as u8;
        }
    }
    DynamicImage::from(rgba).into_rgb8().into()
}

fn encode_jpeg(rgb: &DynamicImage, quality: u8) -> Result<Vec<u8>> {
    let width = rgb.width() as usize;
    let height = rgb.height() as usize;
    let bytes = rgb.as_bytes();
    Ok(libjpeg_turbo_rs::compress(
        bytes,
        width,
        height,
        PixelFormat::Rgb,
        quality,
        Subsampling::S420,
    )?)
}
