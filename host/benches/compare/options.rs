//! The command line and the environment variables, as `main.rs` documents them.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::get_repository_path;

pub static OPTIONS: LazyLock<Options> = LazyLock::new(Options::from_environment);

pub struct Options {
    filter: String,
    pub binary: PathBuf,
    pub other_binary: Option<PathBuf>,
}

impl Options {
    fn from_environment() -> Self {
        // Cargo passes `--bench` as well.
        let filter = env::args().skip(1).find(|argument| !argument.starts_with("--"));
        let cargo_binary = PathBuf::from(env!("CARGO_BIN_EXE_file-manager-mcp"));
        Self {
            filter: filter.unwrap_or_default(),
            binary: read_binary_path("BENCH_BINARY").unwrap_or(cargo_binary),
            other_binary: read_binary_path("BENCH_AGAINST"),
        }
    }

    pub fn is_regression_mode(&self) -> bool {
        self.other_binary.is_some()
    }

    pub fn selects_row(&self, row_name: &str) -> bool {
        self.filter.split('|').any(|part| row_name.contains(part))
    }
}

/// Returns `None` if `variable` is unset or empty. Panics if it does not name a file.
fn read_binary_path(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    let path = get_repository_path().join(value);
    assert!(path.is_file(), "{variable} is {}, which is not a file", path.display());
    Some(path)
}
