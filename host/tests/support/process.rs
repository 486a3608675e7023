use std::fs;
use std::process::{Command, Stdio};

pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Asserts exit code 0, and returns stdout.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts exit code 1 or 2, which excludes panics and signals, and returns stderr.
    #[track_caller]
    pub fn expect_failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "exit code {:?}: {}", self.code, self.stdout);
        self.stderr
    }
}

pub fn run_command(command: &mut Command) -> CommandOutput {
    let output = command.stderr(Stdio::piped()).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    CommandOutput {
        code: output.status.code(),
        stdout: String::from_utf8_lossy_owned(output.stdout),
        stderr: String::from_utf8_lossy_owned(output.stderr),
    }
}

/// Reads a numeric `field` of `/proc/PID/status`. Returns `None` on systems other than Linux.
pub fn read_proc_status(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}
