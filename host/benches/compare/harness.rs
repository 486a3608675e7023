//! Collects the samples of one row.

use std::time::{Duration, Instant};

use crate::options::OPTIONS;
use crate::report::Report;
use crate::statistics::Timings;
use crate::subject::{Implementation, Subject};

const MAX_ROUND_COUNT: usize = 20;
/// Shorter rounds expose both builds to the same machine noise, which narrows the interval.
const MAX_REGRESSION_ROUND_COUNT: usize = 100;

/// One timed operation.
#[derive(Default)]
pub struct Sample {
    pub duration: Duration,
    /// The result, normalized so that every correct implementation gives the same string. It must
    /// not depend on the wording of a message or on the page size, which differ between builds.
    pub answer: String,
}

impl Sample {
    pub fn measure(operation: impl FnOnce() -> String) -> Self {
        let start_time = Instant::now();
        let answer = operation();
        Self { duration: start_time.elapsed(), answer }
    }

    pub fn map_answer(self, normalize: impl FnOnce(&str) -> String) -> Self {
        Self { answer: normalize(&self.answer), ..self }
    }

    pub fn with_answer(self, answer: String) -> Self {
        Self { answer, ..self }
    }
}

/// Several timed operations with one combined answer.
#[derive(Default)]
pub struct Batch {
    pub durations: Vec<Duration>,
    pub answer: String,
}

impl From<Sample> for Batch {
    fn from(sample: Sample) -> Self {
        Self { durations: vec![sample.duration], answer: sample.answer }
    }
}

type Operation<'a> = Box<dyn Fn(&Subject, usize) -> Batch + 'a>;

/// How some implementations perform the work of a row.
struct Variant<'a> {
    implementations: &'static [Implementation],
    operation: Operation<'a>,
}

/// A subject that takes part in a row, and its timings so far.
struct Series<'a> {
    subject: &'a Subject,
    operation: &'a Operation<'a>,
    timings: Timings,
}

impl Series<'_> {
    /// Records one round, and returns its concatenated answers.
    fn run_round(&mut self, sample_indices: &[usize]) -> String {
        let mut round = Batch::default();
        for &index in sample_indices {
            let batch = (self.operation)(self.subject, index);
            round.durations.extend(batch.durations);
            round.answer += &batch.answer;
        }
        self.timings.rounds.push(round.durations);
        round.answer
    }
}

/// One row of the report.
pub struct Benchmark<'a> {
    name: String,
    sample_count: usize,
    variants: Vec<Variant<'a>>,
}

impl<'a> Benchmark<'a> {
    pub fn new(name: impl Into<String>, sample_count: usize) -> Self {
        Self { name: name.into(), sample_count, variants: Vec::new() }
    }

    /// Sets the `operation` for `implementations`. It receives the subject and the sample index,
    /// which is 0 for the warm-up and then counts up to `sample_count`.
    pub fn with<T: Into<Batch>>(
        mut self,
        implementations: &'static [Implementation],
        operation: impl Fn(&Subject, usize) -> T + 'a,
    ) -> Self {
        let operation = Box::new(move |subject: &Subject, index| operation(subject, index).into());
        self.variants.push(Variant { implementations, operation });
        self
    }

    pub fn is_selected(&self) -> bool {
        OPTIONS.selects_row(&self.name)
    }

    /// Times each of `subjects` that has an operation, unless the filter excludes this row.
    /// Panics if two subjects give different answers.
    pub fn run(self, subjects: &[Subject], report: &mut Report) {
        if !self.is_selected() {
            return;
        }
        let mut all_series: Vec<_> =
            subjects.iter().filter_map(|subject| self.create_series(subject)).collect();
        for series in &all_series {
            (series.operation)(series.subject, 0);
        }

        let max_round_count =
            if OPTIONS.is_regression_mode() { MAX_REGRESSION_ROUND_COUNT } else { MAX_ROUND_COUNT };
        let sample_indices = Vec::from_iter(1..=self.sample_count);
        for round_indices in sample_indices.chunks(self.sample_count.div_ceil(max_round_count)) {
            self.run_round(&mut all_series, round_indices);
            // Reverses the order, so that no subject always runs first.
            all_series.reverse();
        }

        let timings =
            all_series.into_iter().map(|series| (series.subject.implementation, series.timings));
        report.add_timings(&self.name, &timings.collect());
    }

    fn create_series<'s>(&'s self, subject: &'s Subject) -> Option<Series<'s>> {
        let applies =
            |variant: &&Variant| variant.implementations.contains(&subject.implementation);
        let variant = self.variants.iter().find(applies)?;
        Some(Series { subject, operation: &variant.operation, timings: Timings::default() })
    }

    fn run_round(&self, all_series: &mut [Series], sample_indices: &[usize]) {
        let (first, others) = all_series.split_first_mut().expect("a row has at least one subject");
        let expected = first.run_round(sample_indices);
        for series in others {
            let actual = series.run_round(sample_indices);
            assert!(
                actual == expected,
                "the answers differ in row {:?}\n{:?}:\n{expected:.900}\n{:?}:\n{actual:.900}",
                self.name,
                first.subject.implementation,
                series.subject.implementation,
            );
        }
    }
}
