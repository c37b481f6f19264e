//! The rules of a trial run: its plan, the pace of its probes, and which reports count.
//!
//! Starting an engine is the caller's job.

mod plan;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use counterfoil_model::attempt::Failure;
use counterfoil_model::outcome::{self, Outcome};

pub use self::plan::{PlanError, PlannedRound, TrialPlan};

/// Calls `probe` with 1 to `count`, on `jobs` threads. `rate` limits the starts to so many per period.
pub fn run_probes<E: Send>(
    count: usize,
    jobs: usize,
    rate: Option<(usize, Duration)>,
    probe: impl Fn(usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let interval = rate.map_or(Duration::ZERO, |(most, span)| span.div_f64(most as f64));
    let queue = Mutex::new((1..=count, None::<Instant>));
    let next = || {
        let (numbers, last_start) = &mut *queue.lock().ok()?;
        let number = numbers.next()?;
        std::thread::sleep(last_start.map_or(Duration::ZERO, |last| interval.saturating_sub(last.elapsed())));
        *last_start = Some(Instant::now());
        Some(number)
    };
    let work = || std::iter::from_fn(next).try_for_each(&probe);
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        let mut results = threads.into_iter().map(|thread| thread.join());
        results.try_for_each(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub fn claims_success(report: &str) -> bool {
    outcome::read(report) == Some(Outcome::Pass)
}

/// Whether a probe whose engine failed says nothing about the service, and is left out of the grades.
///
/// One that timed out did try. One that gave an outcome may only have quoted an error of the service.
pub fn is_left_out(failure: Failure, report: &str) -> bool {
    failure != Failure::Timeout && outcome::read(report).is_none()
}
