//! Runs the updates that queries request, on a thread that exists only while there are some.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::RootIndex;
use super::update::{Request, Updater};
use crate::process;

/// Lets the requests of consecutive calls accumulate, and a file that was just written settle.
const UPDATE_DELAY: Duration = Duration::from_millis(100);

/// How long no file is indexed after the store could not be written, for example on a full disk.
const FAILURE_DELAY: Duration = Duration::from_mins(10);

pub struct UpdateQueue {
    request: Option<Request>,
    /// `None` while the thread has it.
    worker: Option<Worker>,
}

#[derive(Default)]
struct Worker {
    updater: Updater,
    last_failure: Option<Instant>,
    has_run: bool,
}

impl Default for UpdateQueue {
    fn default() -> Self {
        Self { request: None, worker: Some(Worker::default()) }
    }
}

impl RootIndex {
    /// Whether any query has requested an update.
    pub(super) fn is_active(&self) -> bool {
        self.queue.lock().worker.as_ref().is_none_or(|worker| worker.has_run)
    }

    pub(super) fn schedule_update(self: &Arc<Self>, mut request: Request) {
        let mut queue = self.queue.lock();
        if let Some(mut pending) = queue.request.take() {
            for (path, needs_content) in request.directories {
                *pending.directories.entry(path).or_default() |= needs_content;
            }
            request.directories = pending.directories;
        }
        queue.request = Some(request);
        let Some(worker) = queue.worker.take() else { return };
        let index = self.clone();
        if thread::Builder::new().spawn(move || worker.process_requests(&index)).is_err() {
            queue.worker = Some(Worker::default());
        }
    }
}

impl Worker {
    fn process_requests(mut self, index: &RootIndex) {
        process::lower_thread_priority();
        self.has_run = true;
        loop {
            thread::sleep(UPDATE_DELAY);
            let mut queue = index.queue.lock();
            let Some(request) = queue.request.take() else {
                queue.worker = Some(self);
                return;
            };
            drop(queue);
            self.process_request(index, &request);
        }
    }

    fn process_request(&mut self, index: &RootIndex, request: &Request) {
        index.prepare_tree();
        let needs_content = request.directories.values().any(|&needs_content| needs_content);
        if needs_content {
            index.load_snapshot();
        }
        let Ok(paths) = Updater::read_directories(index, request) else { return };
        if !needs_content || self.last_failure.is_some_and(|time| time.elapsed() < FAILURE_DELAY) {
            return;
        }
        if let Err(error) = self.updater.index_files(index, &request.inputs, paths, &|_, _| {}) {
            tracing::warn!("cannot write the search index, so searches read more files: {error}");
            self.last_failure = Some(Instant::now());
        }
        process::release_free_memory();
    }
}
