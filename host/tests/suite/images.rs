//! What the built-in extractor makes of images.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::document_formats::{call_on_file, read_error, read_ok};
use crate::prelude::samples::*;
use crate::prelude::*;

const MAX_BASE64_BYTES: usize = 1_000_000;

#[track_caller]
fn get_image_bytes(reply: &Reply, mime_type: &str) -> Vec<u8> {
    let block = &reply.json["content"][0];
    assert_eq!(block["mimeType"], mime_type);
    let base64 = block["data"].as_str().unwrap();
    assert!(base64.len() <= MAX_BASE64_BYTES);
    BASE64_STANDARD.decode(base64).unwrap()
}

/// Returns the indices of the red quarters of a scene, in reading order.
fn list_red_quarters(pixels: &Pixels) -> Vec<usize> {
    let is_red = |index: &usize| {
        let x = pixels.width * (1 + index % 2 * 2) / 4;
        let y = pixels.height * (1 + index / 2 * 2) / 4;
        pixels.get_pixel(x, y)[0] > 150
    };
    (0..4).filter(is_red).collect()
}

#[test]
fn image_within_the_limits_is_returned_unchanged() {
    let scene = build_scene(64, 48, 0);
    for (name, mime_type, content) in [
        ("a.png", "image/png", build_png(&scene)),
        ("a.JPG", "image/jpeg", build_photo(&scene, 1)),
        ("jpeg.png", "image/jpeg", build_jpeg(&scene)),
        ("no-extension", "image/png", build_png(&scene)),
    ] {
        let reply = read_ok(name, &content);
        assert_eq!(get_image_bytes(&reply, mime_type), content);
        assert_eq!(reply.notices, "");
    }
}

#[test]
fn every_exif_orientation_is_applied() {
    let scene = build_scene(64, 48, 0);
    for (orientation, red_quarter) in (2..=8).zip([1, 3, 2, 0, 1, 3, 2]) {
        let reply = read_ok("a.jpg", build_photo(&scene, orientation));
        let pixels = decode_image(&get_image_bytes(&reply, "image/jpeg"));
        assert_eq!(pixels.width, if orientation < 5 { 64 } else { 48 });
        assert_eq!(list_red_quarters(&pixels), [red_quarter], "orientation {orientation}");
        assert_contains!(reply.notices, "upright");
    }
}

#[test]
fn large_image_is_scaled_down() {
    let scene = build_scene(5000, 500, 0);
    for (name, mime_type, content) in
        [("a.png", "image/png", build_png(&scene)), ("a.jpg", "image/jpeg", build_jpeg(&scene))]
    {
        let reply = read_ok(name, content);
        let pixels = decode_image(&get_image_bytes(&reply, mime_type));
        assert_eq!([pixels.width, pixels.height], [2000, 200]);
        assert_eq!(list_red_quarters(&pixels), [0]);
        assert_contains!(reply.notices, "from 5000x500 to 2000x200");
    }
}

#[test]
fn incompressible_image_becomes_a_jpeg_on_white() {
    let mut noise = build_noise(2000, 1500, 4);
    for (index, pixel) in noise.samples.chunks_mut(4).enumerate() {
        pixel[3] = if index < 2000 * 100 { 0 } else { 255 };
    }
    let reply = read_ok("a.png", build_png(&noise));
    let pixels = decode_image(&get_image_bytes(&reply, "image/jpeg"));
    assert_eq!(pixels.get_pixel(10, 10), [255; 3]);
    assert_contains!(reply.notices, "Scaled down from 2000x1500");
}

#[test]
fn unreadable_image_error_names_the_cause() {
    let scene = build_scene(256, 256, 50);
    for (name, content) in [("a.png", build_png(&scene)), ("a.jpg", build_jpeg(&scene))] {
        assert_contains!(read_error(name, &content[..content.len() / 2]), "damaged");
    }
    assert_contains!(read_error("a.heic", build_heic(40, 30)), "HEIC", "not decoded");

    let mut jpeg = build_jpeg(&scene);
    let frame_offset = memchr::memmem::find(&jpeg, b"\xff\xc0").unwrap();
    jpeg[frame_offset + 5..][..4].copy_from_slice(&20_000u16.to_be_bytes().repeat(2));
    assert_contains!(read_error("a.jpg", jpeg), "20000x20000", "200 megapixels");

    let mut png = build_png(&scene);
    png[16..24].copy_from_slice(&10_000u32.to_be_bytes().repeat(2));
    let header_checksum = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&header_checksum.to_be_bytes());
    assert_contains!(read_error("a.png", png), "10000x10000", "53 megapixels");
}

#[test]
fn file_info_gives_capture_time_camera_and_upright_dimensions() {
    let scene = build_scene(64, 48, 50);
    let photo = build_photo(&scene, 6);
    for (name, content) in [
        ("a.jpg", &*photo),
        ("truncated.jpg", &photo[..photo.len() - 100]),
        ("a.heic", &build_heic(48, 64)),
    ] {
        let info = call_on_file("file-info", name, content).text;
        assert_contains!(info, format!("captured: {CAPTURE_TIME}"), format!("camera: {CAMERA}"));
        assert_contains!(info, "dimensions: 48x64");
    }
    let info = call_on_file("file-info", "a.png", build_png(&scene)).text;
    assert_contains!(info, "dimensions: 64x48");
    assert!(!info.contains("captured"), "{info}");
}
