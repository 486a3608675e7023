//! Images, and photos with EXIF data.

use std::io::Cursor;

use libjpeg_turbo_rs::{PixelFormat, Subsampling};

/// The values in the EXIF data of every generated photo, as `file-info` shows them.
pub const CAPTURE_TIME: &str = "2021-07-04T18:30:05+02:00";
pub const CAMERA: &str = "Acme Snap 9";

const JPEG_QUALITY: u8 = 92;
const EXIF_ASCII: u16 = 2;
const EXIF_SHORT: u16 = 3;
const EXIF_LONG: u16 = 4;

pub struct Pixels {
    pub width: usize,
    pub height: usize,
    /// 3 for RGB, or 4 for RGBA.
    pub channel_count: usize,
    pub samples: Vec<u8>,
}

impl Pixels {
    pub fn get_pixel(&self, x: usize, y: usize) -> &[u8] {
        &self.samples[(y * self.width + x) * self.channel_count..][..self.channel_count]
    }
}

/// A blue image whose top left quarter is red, with random values below `noise_level` added.
pub fn build_scene(width: usize, height: usize, noise_level: u8) -> Pixels {
    let mut pixels = build_noise(width, height, 3);
    for (y, row) in pixels.samples.chunks_mut(width * 3).enumerate() {
        for (x, pixel) in row.chunks_mut(3).enumerate() {
            let is_red = x < width / 2 && y < height / 2;
            let noise = pixel[0].checked_rem(noise_level).unwrap_or(0);
            let color = if is_red { [200, 0, 0] } else { [0, 0, 200] };
            pixel.copy_from_slice(&color.map(|sample: u8| sample + noise));
        }
    }
    pixels
}

/// An image that does not compress.
pub fn build_noise(width: usize, height: usize, channel_count: usize) -> Pixels {
    let mut samples = vec![0; width * height * channel_count];
    fastrand::Rng::with_seed(1).fill(&mut samples);
    Pixels { width, height, channel_count, samples }
}

pub fn build_png(pixels: &Pixels) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, pixels.width as u32, pixels.height as u32);
    encoder.set_color(if pixels.channel_count == 4 {
        png::ColorType::Rgba
    } else {
        png::ColorType::Rgb
    });
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().unwrap().write_image_data(&pixels.samples).unwrap();
    bytes
}

pub fn build_jpeg(pixels: &Pixels) -> Vec<u8> {
    let Pixels { width, height, ref samples, .. } = *pixels;
    libjpeg_turbo_rs::compress(
        samples,
        width,
        height,
        PixelFormat::Rgb,
        JPEG_QUALITY,
        Subsampling::S420,
    )
    .unwrap()
}

/// A JPEG with EXIF data. An `orientation` of 1 is upright, and 6 needs a clockwise quarter turn.
pub fn build_photo(pixels: &Pixels, orientation: u16) -> Vec<u8> {
    let jpeg = build_jpeg(pixels);
    let exif = build_exif(orientation);
    let segment_bytes = (exif.len() as u16 + 2).to_be_bytes();
    [&jpeg[..2], b"\xff\xe1", &segment_bytes, &exif, &jpeg[2..]].concat()
}

/// The boxes and EXIF data of a HEIC photo, without pixels.
pub fn build_heic(width: u32, height: u32) -> Vec<u8> {
    let exif = [&6u32.to_be_bytes()[..], &build_exif(1)].concat();
    let build_header = |exif_offset: u32| {
        let item = build_box(b"infe", &[b"\x02\0\0\0\0\x01\0\0Exif\0"]);
        let extent = [exif_offset, exif.len() as u32].map(u32::to_be_bytes);
        let size = build_box(b"ispe", &[[0, width, height].map(u32::to_be_bytes).as_flattened()]);
        let meta = build_box(
            b"meta",
            &[
                &[0; 4],
                &build_box(b"hdlr", &[&[0; 8], b"pict", &[0; 13]]),
                &build_box(b"iinf", &[b"\0\0\0\0\0\x01", &item]),
                &build_box(
                    b"iloc",
                    &[b"\0\0\0\0\x44\0\0\x01\0\x01\0\0\0\x01", extent.as_flattened()],
                ),
                &build_box(b"iprp", &[&build_box(b"ipco", &[&size])]),
            ],
        );
        [build_box(b"ftyp", &[b"heic\0\0\0\0mif1heic"]), meta].concat()
    };
    let exif_offset = build_header(0).len() as u32 + 8;
    [build_header(exif_offset), build_box(b"mdat", &[&exif])].concat()
}

fn build_box(kind: &[u8; 4], fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&(body.len() as u32 + 8).to_be_bytes()[..], kind, &body].concat()
}

fn build_exif(orientation: u16) -> Vec<u8> {
    let mut tiff = b"II*\0\0\0\0\0".to_vec();
    let photo_directory_offset = append_directory(
        &mut tiff,
        &[(0x9003, EXIF_ASCII, b"2021:07:04 18:30:05\0"), (0x9011, EXIF_ASCII, b"+02:00\0")],
    );
    let main_directory_offset = append_directory(
        &mut tiff,
        &[
            (0x010f, EXIF_ASCII, b"Acme\0"),
            (0x0110, EXIF_ASCII, b"Snap 9\0"),
            (0x0112, EXIF_SHORT, &u32::from(orientation).to_le_bytes()),
            (0x8769, EXIF_LONG, &photo_directory_offset),
        ],
    );
    tiff[4..8].copy_from_slice(&main_directory_offset);
    [b"Exif\0\0", tiff.as_slice()].concat()
}

/// Each entry is a tag, a type and a value. Returns the encoded offset of the directory.
fn append_directory(tiff: &mut Vec<u8>, entries: &[(u16, u16, &[u8])]) -> [u8; 4] {
    let mut directory = (entries.len() as u16).to_le_bytes().to_vec();
    for &(tag, kind, value) in entries {
        directory.extend([tag, kind].map(u16::to_le_bytes).as_flattened());
        if kind == EXIF_ASCII {
            directory.extend(
                [value.len() as u32, tiff.len() as u32].map(u32::to_le_bytes).as_flattened(),
            );
            tiff.extend(value);
        } else {
            directory.extend([&1u32.to_le_bytes(), value].concat());
        }
    }
    let offset = tiff.len() as u32;
    tiff.extend([directory, vec![0; 4]].concat());
    offset.to_le_bytes()
}

/// Decodes a JPEG, or an 8-bit RGB or RGBA PNG.
pub fn decode_image(bytes: &[u8]) -> Pixels {
    if bytes.starts_with(b"\xff\xd8") {
        let image = libjpeg_turbo_rs::decompress_to(bytes, PixelFormat::Rgb).unwrap();
        return Pixels {
            width: image.width,
            height: image.height,
            channel_count: 3,
            samples: image.data,
        };
    }
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut samples).unwrap();
    let channel_count = info.color_type.samples();
    Pixels { width: info.width as usize, height: info.height as usize, channel_count, samples }
}
