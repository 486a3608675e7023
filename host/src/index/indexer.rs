//! Reads files into new segments, on several threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, panic, thread};

use file_manager_policy::RootPath;

use super::RootIndex;
use super::content::read_document;
use super::grams::GramSet;
use super::inputs::Inputs;
use super::segment_builder::SegmentBuilder;
use super::store::StoreWriter;

/// Each thread holds the postings of a segment in memory.
const MAX_THREAD_COUNT: usize = 2;

/// Neighbouring files share many grams, so they compress better in one segment.
const BATCH_FILE_COUNT: usize = 512;

/// Receives the number of files that were read, and their total number.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Skips a file that cannot be read. Fails if a segment cannot be written.
pub fn index_files(
    index: &RootIndex,
    inputs: &Inputs,
    paths: &[RootPath],
    writer: &StoreWriter,
    report_progress: ProgressCallback,
) -> io::Result<()> {
    let next_batch = AtomicUsize::new(0);
    let read_count = AtomicUsize::new(0);
    let take_batch =
        || paths.chunks(BATCH_FILE_COUNT).nth(next_batch.fetch_add(1, Ordering::Relaxed));
    let index_batches = || -> io::Result<()> {
        let root = index.open_root()?;
        let mut grams = GramSet::new();
        let mut builder = SegmentBuilder::new();
        for path in std::iter::from_fn(take_batch).flatten() {
            if let Ok(entry) = root.get_entry(path.as_str())
                && let Ok(Some(document)) =
                    read_document(&entry, path.file_name(), inputs, &mut grams)
            {
                builder.add_document(path.as_str(), document, grams.finish_text());
            }
            if builder.is_full() {
                writer.add_segment(&builder.take_segment())?;
            }
            report_progress(read_count.fetch_add(1, Ordering::Relaxed) + 1, paths.len());
        }
        if builder.is_empty() { Ok(()) } else { writer.add_segment(&builder.take_segment()) }
    };
    let thread_count = paths.len().div_ceil(BATCH_FILE_COUNT).min(MAX_THREAD_COUNT);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, index_batches);
        let threads: Vec<_> = (0..thread_count).map(spawn).collect::<io::Result<_>>()?;
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|error| panic::resume_unwind(error))
        })
    })
}
