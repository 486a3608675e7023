#![no_main]

use file_manager_mcp::history::Step;
use file_manager_mcp::history::log::reader::{read_calls, read_last_call};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    if let Some(tail) = read_last_call(log) {
        assert!(
            tail.offset <= log.len()
                && tail.step_offsets.iter().all(|&offset| offset >= tail.offset)
        );
    }
    for call in read_calls(log.into()) {
        for step in call.steps.iter().filter_map(Step::inverse) {
            assert!(step.changed_paths().all(|path| path.root_index() < call.roots.len()));
        }
    }
});
