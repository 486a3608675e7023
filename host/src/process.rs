//! Process-wide facilities: signals, resource limits, priority and the allocator.

/// Completes on Ctrl-C, or on the SIGTERM that clients and service managers send.
/// The handlers are installed when the future is first polled.
pub async fn wait_for_shutdown_signal() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            }
            return;
        }
    }
    _ = tokio::signal::ctrl_c().await;
}

/// Raises the soft limit on file descriptors. The macOS default is 256, which a single instance
/// may exhaust. Windows has no such limit.
pub fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        const TARGET_DESCRIPTOR_COUNT: u64 = 10_240;

        // `None` means unlimited.
        let limit = getrlimit(Resource::Nofile);
        if limit.current.is_some_and(|current| current < TARGET_DESCRIPTOR_COUNT) {
            let target = TARGET_DESCRIPTOR_COUNT.min(limit.maximum.unwrap_or(u64::MAX));
            _ = setrlimit(Resource::Nofile, Rlimit { current: Some(target), ..limit });
        }
    }
}

/// Makes a write past `ulimit -f` fail with `EFBIG`, instead of killing the process.
#[allow(unsafe_code, reason = "`signal` has no safe wrapper")]
pub fn ignore_file_size_signal() {
    #[cfg(unix)]
    // SAFETY: `SIG_IGN` installs no handler.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Returns whether `ulimit -v` is set.
pub fn has_address_space_limit() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As).current.is_some();
    #[cfg(not(unix))]
    false
}

/// Returns the limit of `ulimit -f` in bytes, or `None` if there is none.
pub fn get_file_size_limit() -> Option<u64> {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    #[cfg(not(unix))]
    None
}

/// Has large buffers returned to the OS when they are freed. Call this before any thread is created.
///
/// By default glibc raises both thresholds to the size of the largest freed buffer, such as an
/// extractor's machine code, and an idle server then keeps that much.
#[allow(unsafe_code, reason = "`mallopt` has no safe wrapper")]
pub fn configure_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const MMAP_THRESHOLD_BYTES: i32 = 4 << 20;
        // Each arena reserves 64 MiB of address space, and the default allows eight per core.
        const MAX_ARENA_COUNT: i32 = 4;
        // SAFETY: `mallopt` takes no pointer, and no other thread exists.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES);
            if has_address_space_limit() {
                libc::mallopt(libc::M_ARENA_MAX, MAX_ARENA_COUNT);
            }
        }
    }
}

/// Returns free heap pages to the operating system. After a compilation, glibc otherwise retains
/// several times the idle size of the server.
#[allow(unsafe_code, reason = "`malloc_trim` has no safe wrapper")]
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes no pointer and is thread-safe.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Makes this thread, and those that it creates, yield to calls. Elsewhere than on Linux, the
/// priority would apply to the whole process.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        const BACKGROUND_PRIORITY: i32 = 10;
        _ = rustix::process::setpriority_process(None, BACKGROUND_PRIORITY);
    }
}

/// Makes the process that `command` starts use only the CPU time that others leave.
#[allow(unsafe_code, reason = "`pre_exec` has no safe form")]
pub fn lower_child_priority(command: &mut std::process::Command) {
    #[cfg(unix)]
    {
        const LOWEST_PRIORITY: i32 = 19;
        let lower_priority = || Ok(rustix::process::setpriority_process(None, LOWEST_PRIORITY)?);
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, lower_priority) };
    }
    #[cfg(windows)]
    {
        const IDLE_PRIORITY_CLASS: u32 = 0x40;
        std::os::windows::process::CommandExt::creation_flags(command, IDLE_PRIORITY_CLASS);
    }
}
