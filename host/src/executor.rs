//! The event loop, and the threads that take over from it.
//!
//! One thread at a time drives a single-threaded tokio runtime, which keeps calls in their order of
//! arrival. That thread also polls each call once, so a small call needs no thread hand-off. It
//! leaves the runtime to do so: if the poll blocks in the kernel, the main thread, which acts as a
//! watchdog, can start another thread that drives the runtime from then on.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{OnceLock, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// A poll that spans two checks is considered blocked.
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(25);
const LOOP_STACK_BYTES: usize = 8 << 20;
const NO_JOB_ID: u64 = 0;

static EVENT_LOOP: OnceLock<EventLoop> = OnceLock::new();

struct EventLoop {
    runtime: Runtime,
    jobs: Mutex<VecDeque<Job>>,
    job_waker: AtomicWaker,
    /// The `resume_sender` of the job that was polled last.
    resume_sender: Mutex<Option<oneshot::Sender<()>>>,
    last_job_id: AtomicU64,
    /// The job that is being polled. The thread that resets this to [`NO_JOB_ID`] drives the runtime.
    active_job_id: AtomicU64,
    watchdog: Thread,
    is_watchdog_idle: AtomicBool,
}

struct Job {
    future: BoxFuture<'static, ()>,
    /// Dropped to resume the task that submitted the job.
    resume_sender: oneshot::Sender<()>,
}

/// Runs `command` on the event loop, and returns its output without waiting for any other thread.
///
/// # Panics
///
/// If it is called twice, or if the runtime or its thread cannot be created.
pub fn run_event_loop<T: Send + 'static>(command: impl Future<Output = T> + Send + 'static) -> T {
    assert!(EVENT_LOOP.get().is_none(), "the event loop is already running");
    let event_loop = EVENT_LOOP.get_or_init(EventLoop::new);
    let (output_sender, output_receiver) = mpsc::channel();
    event_loop.runtime.spawn(async move {
        _ = output_sender.send(AssertUnwindSafe(command).catch_unwind().await);
        event_loop.watchdog.unpark();
    });
    event_loop.spawn_thread(NO_JOB_ID).expect("failed to create the event loop thread");
    let mut checked_job_id = NO_JOB_ID;
    loop {
        if let Ok(output) = output_receiver.try_recv() {
            return output.unwrap_or_else(|panic| resume_unwind(panic));
        }
        checked_job_id = event_loop.check_and_park(checked_job_id);
    }
}

impl EventLoop {
    fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build();
        Self {
            runtime: runtime.expect("failed to create the tokio runtime"),
            jobs: Mutex::default(),
            job_waker: AtomicWaker::new(),
            resume_sender: Mutex::default(),
            last_job_id: AtomicU64::new(NO_JOB_ID),
            active_job_id: AtomicU64::new(NO_JOB_ID),
            watchdog: thread::current(),
            is_watchdog_idle: AtomicBool::new(false),
        }
    }

    /// Replaces the loop's thread if it is still polling `checked_job_id`, and then parks: for one
    /// interval, or until the next job if there has been none. Returns the id to check next.
    fn check_and_park(&'static self, checked_job_id: u64) -> u64 {
        let job_id = self.last_job_id.load(SeqCst);
        let active_job_id = self.active_job_id.load(SeqCst);
        if active_job_id != NO_JOB_ID && active_job_id == checked_job_id {
            // After a failure, the next check tries again.
            _ = self.spawn_thread(active_job_id);
        }
        if job_id != checked_job_id || active_job_id != NO_JOB_ID {
            thread::park_timeout(WATCHDOG_INTERVAL);
            return job_id;
        }
        self.is_watchdog_idle.store(true, SeqCst);
        // A job that started before the flag was set has not unparked this thread.
        if self.last_job_id.load(SeqCst) == job_id {
            thread::park();
        }
        self.is_watchdog_idle.store(false, SeqCst);
        job_id
    }

    /// Spawns a thread that drives the runtime, unless the poll of `job_id` returns first.
    fn spawn_thread(&'static self, mut job_id: u64) -> io::Result<()> {
        let drive_runtime = move || {
            let _context = self.runtime.enter();
            while self.active_job_id.compare_exchange(job_id, NO_JOB_ID, SeqCst, SeqCst).is_ok() {
                let job = self.runtime.block_on(self.receive_job());
                job_id = self.poll_job(job);
            }
        };
        thread::Builder::new().stack_size(LOOP_STACK_BYTES).spawn(drive_runtime).map(drop)
    }

    async fn receive_job(&self) -> Job {
        // Waking a task from outside the runtime would cost a system call.
        drop(self.resume_sender.lock().take());
        poll_fn(|context| {
            self.job_waker.register(context.waker());
            self.jobs.lock().pop_front().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Polls `job` once, moves it to a blocking thread if it is pending, and returns its id.
    fn poll_job(&self, job: Job) -> u64 {
        let Job { mut future, resume_sender } = job;
        *self.resume_sender.lock() = Some(resume_sender);
        // The watchdog must never see a new `last_job_id` without its `active_job_id`.
        let job_id = self.last_job_id.load(SeqCst) + 1;
        self.active_job_id.store(job_id, SeqCst);
        self.last_job_id.store(job_id, SeqCst);
        if self.is_watchdog_idle.load(SeqCst) {
            self.watchdog.unpark();
        }
        if future.poll_unpin(&mut Context::from_waker(Waker::noop())).is_pending() {
            let handle = self.runtime.handle().clone();
            self.runtime.spawn_blocking(move || handle.block_on(future));
        }
        job_id
    }
}

/// Polls `future` once on the event loop's thread, and moves it to a blocking thread if it is
/// pending, which it is when it waits or when its first time slice ends.
///
/// Completes when that poll has returned or has blocked. The result yields the output of `future`,
/// and dropping it does not stop `future`.
pub async fn start_inline<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Unpin {
    let (output_sender, output_receiver) = oneshot::channel();
    let (resume_sender, resume_receiver) = oneshot::channel();
    let future = AssertUnwindSafe(future)
        .catch_unwind()
        .map(|output| _ = output_sender.send(output))
        .boxed();
    let event_loop = EVENT_LOOP.get().expect("the event loop is running");
    event_loop.jobs.lock().push_back(Job { future, resume_sender });
    event_loop.job_waker.wake();
    _ = resume_receiver.await;
    output_receiver.map(|output| {
        output.expect("every job runs to completion").unwrap_or_else(|panic| resume_unwind(panic))
    })
}

/// Runs `job` after the tasks that are ready, such as the one that sends a reply. It may block.
pub fn run_deferred(job: impl FnOnce() + Send + 'static) {
    tokio::spawn(async move {
        tokio::task::yield_now().await;
        let run_job = async move {
            // The OS tends to wake the client on this core, where it would wait for the job.
            thread::yield_now();
            job();
        };
        drop(start_inline(run_job).await);
    });
}

/// Returns `Pending` once, so that a future that [`start_inline`] runs continues on a blocking
/// thread. Await this before an operation that is known to take a long time.
pub async fn yield_to_blocking_thread() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
