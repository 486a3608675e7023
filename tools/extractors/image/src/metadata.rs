//! Reads the dimensions and the EXIF data from an image's headers.

use std::io::BufReader;

use file_manager_sdk::extractor::Summary;
use file_manager_sdk::prelude::*;
use image::metadata::Orientation;
use nom_exif::{EntryValue, Exif, ExifDateTime, ExifTag, MediaParser, MediaSource};

use crate::Source;
use crate::size::Size;

pub fn read_metadata(source: &Source) -> Result<Summary> {
    let stored_size = imagesize::reader_size(BufReader::new(source.input.clone()));
    let stored_size = stored_size.context("the image's header is damaged")?;
    let mut size = Size { width: stored_size.width as u32, height: stored_size.height as u32 };
    let mut summary = Summary::new(source.format_name, "text/plain");
    // Most images other than photos have no EXIF data.
    if let Ok(exif) = read_exif(source) {
        // `imagesize` has already applied the rotation of HEIC and AVIF.
        if source.format.is_some()
            && let Some(orientation) = get_orientation(&exif)
        {
            size = size.orient(orientation);
        }
        summary.metadata.extend(format_capture_time(&exif).map(|time| ("captured".into(), time)));
        summary.metadata.extend(format_camera(&exif).map(|camera| ("camera".into(), camera)));
    }
    summary.metadata.push(("dimensions".into(), size.to_string()));
    Ok(summary)
}

fn read_exif(source: &Source) -> nom_exif::Result<Exif> {
    let media = MediaSource::seekable(source.input.clone())?;
    Ok(MediaParser::new().parse_exif(media)?.into())
}

fn get_orientation(exif: &Exif) -> Option<Orientation> {
    let value = exif.get(ExifTag::Orientation)?.try_as_integer()?;
    Orientation::from_exif(value.try_into().ok()?)
}

/// Returns the camera's local time, with its UTC offset if that is recorded. `ModifyDate` is not
/// a fallback, because editors overwrite it.
fn format_capture_time(exif: &Exif) -> Option<String> {
    let tags = [ExifTag::DateTimeOriginal, ExifTag::CreateDate];
    Some(match tags.into_iter().find_map(|tag| exif.get(tag)?.as_datetime())? {
        ExifDateTime::Aware(time) => time.format("%FT%T%:z").to_string(),
        ExifDateTime::Naive(time) => time.format("%FT%T").to_string(),
    })
}

fn format_camera(exif: &Exif) -> Option<String> {
    let get_text = |tag| exif.get(tag).and_then(EntryValue::as_str).unwrap_or_default().trim();
    let make = get_text(ExifTag::Make);
    let model = get_text(ExifTag::Model);
    // Many models repeat the brand, as in `NIKON CORPORATION` and `NIKON D850`.
    let brand = make.split(' ').next().unwrap_or_default();
    let camera = if model.starts_with(brand) { model.into() } else { format!("{make} {model}") };
    (!camera.is_empty()).then(|| camera.trim().into())
}
