//! Reports the first change to each of many files. The kernel queues an event before the change
//! returns, so draining the queue is a barrier.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

pub type WatchId = i32;

pub struct ChangeWatcher {
    inotify: OwnedFd,
    /// Signals a mount, which replaces files without an event.
    mount_table: File,
}

impl ChangeWatcher {
    pub fn new() -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        Ok(Self { inotify, mount_table: File::open("/proc/self/mountinfo")? })
    }

    /// Returns how many watches all of the user's programs may have together.
    pub fn get_watch_limit() -> usize {
        let text = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        text.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
    }

    /// Watches the file `name` in `directory`, or with `None` the names in `directory`. The watch
    /// ends with its first event, so a busy file cannot fill the queue.
    pub fn add_watch(&self, directory: &File, name: Option<&str>) -> io::Result<WatchId> {
        let changes = match name {
            // A write through a memory map has no event until the file is closed.
            Some(_) => WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE,
            None => WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE,
        };
        let own_changes = WatchFlags::ATTRIB | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
        let flags = changes | own_changes | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        // The path of the handle cannot be redirected by a rename.
        let path = format!("/proc/self/fd/{}/{}", directory.as_raw_fd(), name.unwrap_or("."));
        Ok(inotify::add_watch(&self.inotify, path, flags)?)
    }

    /// Returns the watches that have ended since the last call. Fails if any change may be missing.
    pub fn drain_events(&self) -> io::Result<Vec<WatchId>> {
        let mut mount_poll = [PollFd::new(&self.mount_table, PollFlags::PRI)];
        if rustix::event::poll(&mut mount_poll, Some(&Timespec::default()))? > 0 {
            return Err(io::Error::other("the mount table has changed"));
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut watches = Vec::new();
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(watches),
                result => result?,
            };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(io::Error::other("the event queue has overflowed"));
            }
            watches.push(event.wd());
        }
    }
}
