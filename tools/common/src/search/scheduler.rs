//! Keeps the jobs of a search in walk order, and distributes them to workers.

use std::collections::VecDeque;
use std::mem;

use file_manager_sdk::host::workers;
use file_manager_sdk::prelude::*;

use super::results::{JobResult, PageBudget};
use crate::walk::DirectoryChunk;

/// More than one, so that a worker that finishes a job already has the next one queued.
const JOBS_PER_WORKER: usize = 2;

enum Job {
    Pending(Box<DirectoryChunk>),
    Running { id: u32 },
    Finished(Box<JobResult>),
}

/// The jobs whose results have not been consumed. Invariant: they are in walk order.
#[derive(Default)]
pub(super) struct JobQueue(VecDeque<Job>);

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes the first job and returns its result, if it is finished.
    pub fn pop_finished(&mut self) -> Option<Box<JobResult>> {
        match self.0.pop_front_if(|job| matches!(job, Job::Finished(_))) {
            Some(Job::Finished(result)) => Some(result),
            _ => None,
        }
    }

    /// Removes the first job and returns its chunk, if it is pending.
    pub fn pop_pending(&mut self) -> Option<DirectoryChunk> {
        match self.0.pop_front_if(|job| matches!(job, Job::Pending(_))) {
            Some(Job::Pending(chunk)) => Some(*chunk),
            _ => None,
        }
    }

    /// Inserts a finished job at `index`, followed by pending jobs for its unvisited chunks.
    pub fn insert_result(&mut self, index: usize, mut result: JobResult) {
        let mut later_jobs = self.0.split_off(index);
        let stack = mem::take(&mut result.unvisited_chunks);
        self.0.push_back(Job::Finished(result.into()));
        for chunk in stack.into_iter().rev().flat_map(DirectoryChunk::split) {
            self.0.push_back(Job::Pending(chunk.into()));
        }
        self.0.append(&mut later_jobs);
    }

    /// Starts the earliest pending jobs, until the workers are saturated or the finished jobs
    /// before the next one already exceed `budget`.
    pub fn start_jobs(&mut self, mut budget: PageBudget, job_cost: u64) -> Result<()> {
        let running_count = self.0.iter().filter(|job| matches!(job, Job::Running { .. })).count();
        let max_running_count = JOBS_PER_WORKER * workers::count() as usize;
        let mut free_slot_count = max_running_count.saturating_sub(running_count);
        self.split_pending_jobs(free_slot_count);
        for job in &mut self.0 {
            if free_slot_count == 0 || budget.is_exceeded() {
                break;
            }
            match job {
                Job::Pending(chunk) => {
                    *job =
                        Job::Running { id: workers::start(&postcard::to_vec(&(chunk, job_cost))?) };
                    free_slot_count -= 1;
                }
                Job::Finished(result) => {
                    if !budget.is_unlimited() {
                        budget.deduct_hits(&result.hits);
                    }
                }
                Job::Running { .. } => {}
            }
        }
        Ok(())
    }

    /// Halves the pending jobs with the most subdirectories until there are `job_count`. A job returns
    /// the rest of its directory as one chunk, which only one worker at a time could otherwise take.
    fn split_pending_jobs(&mut self, job_count: usize) {
        let pending_count = self.0.iter().filter(|job| matches!(job, Job::Pending(_))).count();
        for _ in pending_count..job_count {
            let chunks = self.0.iter_mut().enumerate().filter_map(|(index, job)| match job {
                Job::Pending(chunk) => Some((chunk.count_subdirectories(), index, chunk)),
                _ => None,
            });
            let Some((2.., index, chunk)) = chunks.max_by_key(|(count, ..)| *count) else { return };
            let later_half = chunk.split_off_half();
            self.0.insert(index + 1, Job::Pending(later_half.into()));
        }
    }

    /// Blocks until any running job finishes, and replaces it with its result.
    pub fn wait_for_job(&mut self) -> Result<()> {
        let (finished_id, output) = workers::finish().map_err(anyhow::Error::msg)?;
        let index = (self.0.iter())
            .position(|job| matches!(job, Job::Running { id } if *id == finished_id))
            .with_context(|| format!("unknown job id {finished_id}"))?;
        self.0.remove(index);
        self.insert_result(index, postcard::from_bytes(&output)?);
        Ok(())
    }
}
