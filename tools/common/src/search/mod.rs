//! Runs a [`Visitor`] over a directory tree, in parallel if it is large, for one page of hits.
//!
//! A job walks one `DirectoryChunk` until it reaches a given cost, and returns its hits and its
//! unvisited chunks. Those become the jobs that directly follow it in the queue. Results are
//! consumed only from the front of the queue, so the order of hits is independent of scheduling.

mod cursor;
mod deadline;
mod results;
mod scheduler;

use file_manager_sdk::Worker;
use file_manager_sdk::host::{progress, workers};
use file_manager_sdk::prelude::*;

pub(crate) use self::cursor::PageCursor;
pub use self::cursor::{FilePosition, SearchCursor};
pub use self::deadline::Deadline;
use self::results::PageBudget;
pub use self::results::{Hit, HitList, JobResult, SearchPage};
use self::scheduler::JobQueue;
use crate::fs::{self, FileKind};
use crate::pagination::{self, InvalidCursor};
use crate::walk::{Entry, WalkOptions, Walker};

// Costs are in the unit of `JobResult::cost`.
const MAX_JOB_COST: u64 = 4000;
/// A job costs this fraction of the work done so far, so that workers finish at similar times.
const JOB_COST_DIVISOR: u64 = 8;
const ENTRY_COST: u64 = 1;
const DIRECTORY_COST: u64 = 8;
pub(crate) const COST_PER_DEADLINE_CHECK: u64 = 200;

/// The tool-specific part of a search.
pub trait Visitor {
    /// A search that costs less starts no worker. Later jobs grow with the work done so far.
    const FIRST_JOB_COST: u64 = MAX_JOB_COST;

    /// Adds the hits for `entry` to `result`. `resume_at` is set only for the file inside which the
    /// previous page ended.
    fn visit_entry(
        &mut self,
        entry: &Entry,
        resume_at: Option<FilePosition>,
        result: &mut JobResult,
    );
}

pub struct Search<V> {
    walker: Walker,
    visitor: V,
    /// The capacity of an empty page.
    page_budget: PageBudget,
    cursor: Option<PageCursor>,
    deadline: Deadline,
    /// The cost at which the next job ends.
    job_cost: u64,
}

impl<V: Visitor> Search<V> {
    /// Creates a search for the page of at most `limit` hits that starts at `cursor`.
    pub fn new(options: WalkOptions, visitor: V, limit: u32, cursor: Option<&str>) -> Result<Self> {
        Ok(Self {
            page_budget: PageBudget::new(limit),
            cursor: pagination::decode_cursor(cursor)?,
            ..Self::without_limit(options, visitor)
        })
    }

    /// Creates a search that returns all hits, unless the deadline expires.
    pub fn without_limit(options: WalkOptions, visitor: V) -> Self {
        Self {
            walker: Walker::new(options),
            visitor,
            page_budget: PageBudget::UNLIMITED,
            cursor: None,
            deadline: Deadline::from_budget(),
            job_cost: V::FIRST_JOB_COST,
        }
    }

    /// Searches a directory using workers. The tool must export this search with `worker!`.
    pub fn run_parallel(mut self) -> Result<SearchPage> {
        self.start_walk()?;
        self.collect_page(Self::finish_job_on_worker)
    }

    /// Like [`Self::run_parallel`], but the root may also be a single file.
    pub fn run_on_file_or_directory(mut self) -> Result<SearchPage> {
        if fs::stat(self.walker.root())?.kind == FileKind::Directory {
            return self.run_parallel();
        }
        // An explicitly named file that cannot be opened is an error, not a skipped entry.
        fs::File::open(self.walker.root())?;
        if self.cursor.as_ref().is_some_and(|cursor| cursor.position.path != self.walker.root()) {
            bail!(InvalidCursor);
        }
        self.walker.start_at_file();
        self.collect_page(Self::finish_job_on_worker)
    }

    /// Searches a directory in this instance. A tool that calls only this imports no `workers`.
    pub fn run_sequential(mut self) -> Result<SearchPage> {
        self.start_walk()?;
        self.collect_page(|search, queue, _| {
            search.finish_job_inline(queue);
            Ok(())
        })
    }

    fn start_walk(&mut self) -> Result<()> {
        match &self.cursor {
            Some(cursor) => self.walker.start_at_path(&cursor.position.path),
            None => Ok(self.walker.start()?),
        }
    }

    /// Merges job results in walk order until the page is full, the deadline expires or the walk
    /// ends. Calls `finish_job` with the remaining budget whenever the first job is unfinished.
    fn collect_page(
        mut self,
        finish_job: impl Fn(&mut Self, &mut JobQueue, PageBudget) -> Result<()>,
    ) -> Result<SearchPage> {
        if let Some(cursor) = &self.cursor {
            cursor.check_file_unchanged()?;
        }
        let mut page = SearchPage::default();
        let mut budget = self.page_budget;
        let mut visited_count = 0;
        let mut total_cost = 0;
        let mut has_visited_file = false;
        let mut queue = JobQueue::default();
        // The first job runs inline, so that a small search starts no worker.
        queue.insert_result(0, self.run_job());
        while !queue.is_empty() {
            let Some(result) = queue.pop_finished() else {
                finish_job(&mut self, &mut queue, budget)?;
                continue;
            };
            page.skipped.merge(&result.skipped);
            page.guesses.merge(&result.guesses);
            has_visited_file |= result.has_visited_file;
            let mut hit_count = budget.deduct_hits(&result.hits);
            // A page takes its first hit regardless of size, so that pagination always advances.
            if page.hits.is_empty() && !result.hits.is_empty() {
                hit_count = hit_count.max(1);
            }
            page.hits.extend_from_prefix(&result.hits, hit_count);
            if budget.is_exceeded() {
                page.next_cursor = page.hits.build_cursor();
                break;
            }
            if result.timeout_cursor.is_some() {
                page.next_cursor = result.timeout_cursor;
                page.timed_out = true;
                break;
            }
            total_cost += result.cost;
            self.job_cost = (total_cost / JOB_COST_DIVISOR).clamp(V::FIRST_JOB_COST, MAX_JOB_COST);
            visited_count += result.visited_count;
            progress::report(visited_count, None, "entries searched");
        }
        let is_whole_search = self.cursor.is_none() && page.next_cursor.is_none();
        page.has_visited_no_file = is_whole_search && !has_visited_file;
        Ok(page)
    }

    fn finish_job_inline(&mut self, queue: &mut JobQueue) {
        if let Some(chunk) = queue.pop_pending() {
            self.walker.start_at_chunk(chunk);
            queue.insert_result(0, self.run_job());
        }
    }

    fn finish_job_on_worker(&mut self, queue: &mut JobQueue, budget: PageBudget) -> Result<()> {
        if workers::count() == 0 {
            self.finish_job_inline(queue);
            return Ok(());
        }
        queue.start_jobs(budget, self.job_cost)?;
        queue.wait_for_job()
    }

    /// Visits entries until `job_cost`, a full page, the deadline or the end of the walk.
    fn run_job(&mut self) -> JobResult {
        let mut result = JobResult::new(self.page_budget);
        let mut next_deadline_check = 0;
        while result.cost < self.job_cost
            && !result.exceeds_page()
            && result.timeout_cursor.is_none()
        {
            let Some(entry) = self.walker.next_entry() else { break };
            let mut resume_at = None;
            if let Some(PageCursor { position: cursor, .. }) = &self.cursor
                && cursor.path == entry.path
            {
                // Without a file position, the previous page completed this entry.
                let Some(position) = cursor.file_position else { continue };
                resume_at = Some(position);
            }
            self.visitor.visit_entry(&entry, resume_at, &mut result);
            result.visited_count += 1;
            result.has_visited_file |= entry.kind == FileKind::File;
            result.cost +=
                if entry.kind == FileKind::Directory { DIRECTORY_COST } else { ENTRY_COST };
            if result.cost >= next_deadline_check {
                next_deadline_check = result.cost + COST_PER_DEADLINE_CHECK;
                if result.timeout_cursor.is_none() && self.deadline.is_expired() {
                    let path = entry.path.into();
                    result.timeout_cursor = Some(SearchCursor { path, file_position: None });
                }
            }
        }
        result.skipped.merge(&self.walker.take_skipped());
        let stack = self.walker.take_stack();
        // Nothing after a job that exceeds the page can appear on the page.
        if !result.exceeds_page() {
            result.unvisited_chunks = stack;
        }
        result
    }
}

impl<V: Visitor> Worker for Search<V> {
    fn work(&mut self, job: Vec<u8>) -> Result<Vec<u8>> {
        let (chunk, job_cost) = postcard::from_bytes(&job)?;
        self.job_cost = job_cost;
        self.walker.start_at_chunk(chunk);
        Ok(postcard::to_vec(&self.run_job())?)
    }
}
