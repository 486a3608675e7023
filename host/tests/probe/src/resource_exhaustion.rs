//! Steps that exhaust a resource limit, block, or use an interface other than the filesystem.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::Duration;

use file_manager_sdk::host::progress;

pub fn run_step(step: &[&str]) -> io::Result<String> {
    let parse_number = |text: &str| text.parse::<u64>().unwrap();
    match step {
        ["spin"] => loop {
            black_box(());
        },
        ["allocate"] => loop {
            black_box(vec![1_u8; 1 << 20].leak());
        },
        ["print-loop"] => loop {
            _ = io::stdout().write_all(&[b'x'; 4000]);
        },
        ["leak-handles"] => loop {
            std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(0));
        },
        ["leak-handles", path] => loop {
            std::mem::forget(std::fs::File::open(path)?);
        },
        ["wait-for", path] => {
            while !std::fs::exists(path)? {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        ["recurse"] => _ = recurse(0),
        ["panic"] => panic!("requested panic"),
        ["sleep", milliseconds] => {
            std::thread::sleep(Duration::from_millis(parse_number(milliseconds)))
        }

        ["print", text] => {
            println!("{text}");
            eprintln!("{text}");
        }
        ["progress", done, total] => {
            progress::report(parse_number(done), Some(parse_number(total)), "working")
        }
        ["environment"] => {
            return Ok(format!("{} {}", std::env::vars().count(), std::env::args().count()));
        }
        ["connect", address] => _ = std::net::TcpStream::connect(address)?,
        _ => panic!("unknown step {step:?}"),
    }
    Ok(String::new())
}

/// Recurses through a function pointer and keeps no locals in linear memory, so that the native
/// stack overflows before the shadow stack does.
fn recurse(depth: u64) -> u64 {
    static mut RECURSE: fn(u64) -> u64 = recurse;
    #[expect(unsafe_code, reason = "the optimiser must not see the recursion")]
    // SAFETY: `RECURSE` is never written, so the read cannot race.
    let function = unsafe { (&raw const RECURSE).read_volatile() };
    function(depth + 1) ^ depth
}
