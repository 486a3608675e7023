#![no_main]

use std::sync::LazyLock;

use file_manager_mcp::dispatch::path_mapping::map_path;
use file_manager_mcp::roots::{Root, Roots};

/// Mapping accesses no file, so any existing directories serve as roots.
static ROOTS: LazyLock<[Roots; 2]> = LazyLock::new(|| {
    [&["/usr"][..], &["a=/usr", "b=/tmp:ro"]].map(|roots| {
        Roots::new(roots.iter().map(|root| Root::parse(root).unwrap()).collect()).unwrap()
    })
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    for path in ROOTS.iter().filter_map(|roots| map_path(input, roots).ok()) {
        let is_name = |name: &str| !matches!(name, "" | ".");
        assert!(path == "." || path.trim_suffix('/').split('/').all(is_name));
    }
});
