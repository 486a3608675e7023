//! An extractor that runs the command in its input, to test the host's checks.
#![cfg(target_arch = "wasm32")]

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::Write;
use std::net::TcpStream;
use std::{env, fs};

use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

/// Tests overwrite this in the compiled file, to declare another extension.
static EXTRA_EXTENSION: [u8; 16] = *b"probe-extension0";

fn list_formats() -> Vec<Format> {
    let extra_extension = str::from_utf8(black_box(&EXTRA_EXTENSION)).unwrap().trim_end();
    vec![
        Format::new(FormatKind::Document, &["probe", extra_extension]).with_signature(5, b"signed"),
        Format::new(FormatKind::Compressed, &["stream.probe"]),
    ]
}

fn extract(_request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let command = String::from_utf8(input.read_all()?)?;
    // Differs between runs, and so shows whether a result came from the cache.
    let run_id = RandomState::new().hash_one(0);
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["echo", text] => write!(output, "{text}")?,
        ["stamp", text] => write!(output, "{text} {run_id}")?,
        ["fail"] => bail!("failure {run_id}"),
        ["count", count] => {
            (0..count.parse()?).try_for_each(|number: u64| writeln!(output, "{number:09}"))?;
        }
        ["access", path, address] => write!(
            output,
            "preopens={} read={} write={} variables={} connect={}",
            wasip2::filesystem::preopens::get_directories().len(),
            fs::read(path).is_ok(),
            fs::write(path, "").is_ok(),
            env::vars().count() + env::args().count(),
            TcpStream::connect(address).is_ok(),
        )?,
        ["spin"] => loop {
            black_box(());
        },
        ["write-loop"] => loop {
            output.write_all(&[b'x'; 1 << 16])?;
        },
        ["allocate"] => loop {
            black_box(vec![1_u8; 1 << 20].leak());
        },
        _ => panic!("unknown command {command:?}"),
    }
    Ok(Summary::new("Probe", "text/plain"))
}

extractor!(extract, formats: list_formats);
