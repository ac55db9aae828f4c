//! Finds a low [`Plan`] for a [`Trace`].
#![forbid(unsafe_code)]

mod chunks;
mod climb;
mod error;
mod exact;
mod fit;
mod input;
mod order;
mod problem;
mod race;
mod random;
mod skyline;
mod solve;
mod split;

pub use error::PlanError;

use crate::{Plan, Trace};
use input::Input;

/// Gives each buffer of a trace an offset, and keeps the highest end low.
///
/// It tries several heuristics, improves the best results for a fixed amount of work, and stops
/// early at the [lower bound](Trace::peak). The plan depends only on the trace, the alignment
/// and the chunk limit, never on the machine or the number of threads.
///
/// ```
/// use alloc_profiling::{Allocation, Planner, Trace};
///
/// let trace = Trace::new(vec![
///     Allocation::new("input", 0..2, 1000),
///     Allocation::new("hidden", 1..3, 4000),
///     Allocation::new("output", 2..4, 1000),
/// ])?;
/// let plan = Planner::new().alignment(64).plan(&trace)?;
/// assert_eq!(plan.height(), 1024 + 4032);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Planner {
    alignment: u64,
    max_chunk: u64,
    threads: usize,
}

impl Default for Planner {
    fn default() -> Self {
        Self::new()
    }
}

impl Planner {
    /// A planner with an alignment of 1 that uses every available core.
    pub fn new() -> Self {
        Self {
            alignment: 1,
            max_chunk: u64::MAX,
            threads: 0,
        }
    }

    /// Sets the power of two that divides every offset, and the height.
    pub fn alignment(mut self, alignment: u64) -> Self {
        self.alignment = alignment;
        self
    }

    /// Spreads the plan over [chunks](Plan::chunks) of at most `bytes`, and keeps their sum low.
    ///
    /// No buffer lies across two chunks. Offsets and alignments count from the start of a chunk,
    /// and a pin is an offset in chunk 0. A buffer that cannot end within the limit is a
    /// [`PlanError::AboveMaxChunk`]. A plan that fits in one chunk is the same as with no limit.
    pub fn max_chunk(mut self, bytes: u64) -> Self {
        self.max_chunk = bytes;
        self
    }

    /// Sets the most threads to use, the caller's included. Zero means one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Plans every buffer that does not escape, with its own alignment and its pin.
    ///
    /// A buffer with no bytes or an empty lifetime goes to offset 0, unless it is pinned.
    pub fn plan(&self, trace: &Trace) -> Result<Plan, PlanError> {
        let input = Input::new(trace, self.alignment, self.max_chunk)?;
        let threads = match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        };
        let places = chunks::place(&input.items, input.lower_bound, self.max_chunk, threads);
        let mut plan = input.into_plan(places)?;
        plan.limited = self.max_chunk != u64::MAX;
        Ok(plan)
    }
}
