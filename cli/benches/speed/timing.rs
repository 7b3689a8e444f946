//! Times engines on the same inputs.

use std::hint::black_box;
use std::time::Instant;

/// In µs.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub mean: f64,
    pub median: f64,
    pub p99: f64,
}

impl Times {
    pub(crate) fn of(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        let percentile = |percent: usize| times[times.len() * percent / 100];
        Self {
            mean: times.iter().sum::<f64>() / times.len() as f64,
            median: percentile(50),
            p99: percentile(99),
        }
    }
}

/// The µs that `work` takes.
pub(crate) fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1e6
}

/// Each engine's times on the second half of `inputs`. The first half warms them. They take turns, so that a slow
/// spell of the machine falls on all alike.
pub(crate) fn warm<const N: usize>(inputs: &[String], engines: [&dyn Fn(&str) -> f64; N]) -> [Times; N] {
    const ROUNDS: usize = 8;
    let (warm_up, measured) = inputs.split_at(inputs.len() / 2);
    engines.iter().for_each(|engine| _ = warm_up.iter().map(|input| engine(input)).sum::<f64>());
    let mut all = [const { Vec::new() }; N];
    for batch in measured.chunks(measured.len().div_ceil(ROUNDS)) {
        all.iter_mut()
            .zip(engines)
            .for_each(|(times, engine)| times.extend(batch.iter().map(|input| engine(input))));
    }
    all.map(Times::of)
}
