use std::io::Write;

/// Reports that the current test cannot run on this machine, which libtest counts as a pass.
///
/// Writes to the stderr handle, because libtest captures `eprintln!` and discards it on a pass.
pub fn report_skipped(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("unnamed test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
