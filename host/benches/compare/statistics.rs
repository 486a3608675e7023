//! Percentiles, and a confidence interval for the ratio of two medians.

use std::time::Duration;

const RESAMPLE_COUNT: usize = 1000;
/// The resamples that a 95 % interval excludes at each end.
const TAIL_COUNT: usize = RESAMPLE_COUNT / 40;

/// The durations of one subject in one row, grouped by round.
#[derive(Default)]
pub struct Timings {
    pub rounds: Vec<Vec<Duration>>,
}

pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Timings {
    pub fn compute_median_ms(&self) -> f64 {
        self.compute_percentile_ms(50)
    }

    pub fn compute_percentile_ms(&self, percent: usize) -> f64 {
        let mut durations = self.rounds.concat();
        let index = durations.len() * percent / 100;
        let (_, duration, _) = durations.select_nth_unstable(index);
        duration.as_secs_f64() * 1000.0
    }

    fn select_rounds(&self, round_indices: &[usize]) -> Self {
        Self { rounds: round_indices.iter().map(|&index| self.rounds[index].clone()).collect() }
    }
}

/// Returns the 95 % bootstrap interval of the median of `numerator` ÷ the median of `denominator`.
///
/// Resamples whole rounds, and the same rounds on both sides, because samples that are close in
/// time share the machine's noise and are not independent.
pub fn bootstrap_median_ratio(numerator: &Timings, denominator: &Timings) -> Interval {
    let round_count = numerator.rounds.len();
    let mut random = fastrand::Rng::with_seed(1);
    let mut ratios = Vec::with_capacity(RESAMPLE_COUNT);
    for _ in 0..RESAMPLE_COUNT {
        let round_indices: Vec<_> = (0..round_count).map(|_| random.usize(..round_count)).collect();
        let numerator_ms = numerator.select_rounds(&round_indices).compute_median_ms();
        let denominator_ms = denominator.select_rounds(&round_indices).compute_median_ms();
        ratios.push(numerator_ms / denominator_ms);
    }
    ratios.sort_by(f64::total_cmp);
    Interval { low: ratios[TAIL_COUNT], high: ratios[RESAMPLE_COUNT - 1 - TAIL_COUNT] }
}
