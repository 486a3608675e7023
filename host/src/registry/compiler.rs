//! Compiles the built-in components into the cache.
//!
//! A server leaves that to a child process, which runs the `compile` command. The child can have a
//! low priority without delaying the server, and takes the compiler's memory with it when it exits.

use std::process::{Command, Stdio};
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::built_in::{BuiltInCode, list_built_in_code};
use super::cache::{Cache, EntryKind};
use super::progress::show_component_count;
use crate::config::Directories;
use crate::confinement::{self, Request};
use crate::{process, runtime};

/// Compiles each component that has no valid machine code in the cache, or only the one with
/// `only_digest`. Returns the number of components, including those that were cached.
pub fn compile_built_ins(directories: &Directories, only_digest: Option<&str>) -> Result<usize> {
    let cache = Cache::new(directories.cache_directory().into());
    cache
        .open_compiler_lock()
        .with_context(|| format!("cannot write to {}", directories.cache_directory().display()))?;
    let mut components = list_built_in_code();
    components.retain(|code| only_digest.is_none_or(|digest| digest == code.digest));
    let progress = show_component_count(components.len());
    let compile = |code| compile_unless_cached(&cache, code).inspect(|()| progress.inc(1));
    components.par_iter().try_for_each(compile)?;
    Ok(components.len())
}

/// As [`compile_built_ins`], but one at a time, and only if no other process is doing the same.
pub fn compile_built_ins_in_turn(directories: &Directories) -> Result<()> {
    let cache = Cache::new(directories.cache_directory().into());
    let lock = cache.open_compiler_lock()?;
    lock.try_lock()?;
    list_built_in_code().iter().try_for_each(|code| compile_unless_cached(&cache, code))
}

fn compile_unless_cached(cache: &Cache, code: &BuiltInCode) -> Result<()> {
    if cache.get_machine_code(code.digest).is_none() {
        let machine_code = runtime::compile_component(code.wasm)?;
        let is_stored = cache.put(code.digest, EntryKind::CompiledCode, &machine_code);
        ensure!(is_stored, "cannot store the compiled components");
    }
    Ok(())
}

/// Compiles the components that are not cached, at the lowest priority, and then calls `on_exit`.
pub(super) fn start_background_compiler(cache: Cache, on_exit: impl FnOnce() + Send + 'static) {
    thread::spawn(move || {
        if !list_built_in_code().iter().all(|code| cache.has_machine_code(code.digest)) {
            tracing::info!(
                "compiling the built-in components in the background, which happens once"
            );
            request_compiler_process(None);
            on_exit();
        }
    });
}

/// Compiles one component at normal priority. After a failure, it is still missing from the cache.
pub(super) fn compile_in_child(digest: &str) {
    request_compiler_process(Some(digest));
}

/// A confined server cannot execute anything, so its helper starts the child.
fn request_compiler_process(digest: Option<&str>) {
    if confinement::send_request(&Request::Compile { digest: digest.map(String::from) }).is_none() {
        _ = run_compiler_process(digest);
    }
}

/// Compiles the component with `digest` in a child process, or all of them at the lowest priority.
pub fn run_compiler_process(digest: Option<&str>) -> io::Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("compile");
    match digest {
        Some(digest) => _ = command.arg(format!("--digest={digest}")),
        None => process::lower_child_priority(command.arg("--background")),
    }
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    // The child exits when this pipe closes, and so does not outlive the server.
    let _stdin = child.stdin.take();
    child.wait().map(drop)
}
