//! Steps that use the `documents` import.

use file_manager_sdk::extractor::Request;
use file_manager_sdk::host::documents;

/// Returns `ok …` or `err MESSAGE`.
pub fn run_step(step: &[&str]) -> String {
    match extract(step) {
        Ok(text) => format!("ok {text}"),
        Err(message) => format!("err {message}"),
    }
}

fn extract(step: &[&str]) -> Result<String, String> {
    let open = |path| documents::open(path, Request::Text);
    match *step {
        ["format", name, head] => {
            Ok(format!("{:?}", documents::find_format(name, head.as_bytes())))
        }
        ["text", path] => Ok(String::from_utf8_lossy_owned(open(path)?.read_at(0, u32::MAX)?)),
        ["numbers", path, ref offsets @ ..] => {
            let extraction = open(path)?;
            let read_number = |offset: &&str| {
                extraction.read_at(offset.parse().unwrap(), 9).map(String::from_utf8_lossy_owned)
            };
            Ok(offsets.iter().map(read_number).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        ["size", path] => {
            let extraction = open(path)?;
            extraction.read_at(u64::MAX, 1)?;
            Ok(format!("{:?}", extraction.get_size()))
        }
        ["leak", path] => loop {
            let extraction = open(path)?;
            extraction.read_at(0, 1)?;
            std::mem::forget(extraction);
        },
        _ => panic!("unknown step {step:?}"),
    }
}
