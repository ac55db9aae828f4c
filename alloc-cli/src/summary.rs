//! The figures of a plan, which `plan` and `verify` both print.

use std::fmt;

use alloc_profiling::{Fit, Outcome, Peak, Plan, Trace};
use serde::Serialize;

use crate::failure::Failure;
use crate::input::Input;
use crate::size::Bytes;

#[derive(Serialize)]
pub(crate) struct Summary {
    buffers: usize,
    alignment: u64,
    lower_bound: u64,
    proved_bound: u64,
    height: Option<u64>,
    chunks: Vec<u64>,
    optimal: bool,
    capacity: Option<u64>,
    fits: bool,
    fit: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Fits,
    Impossible,
    NotFound,
    /// A given plan is too high, and nothing was searched.
    TooHigh,
}

impl Summary {
    /// For a capacity below the peak, which needs no plan to refuse.
    pub(crate) fn ruled_out(trace: &Trace, alignment: u64, peak: Peak, capacity: u64) -> Self {
        Self {
            buffers: trace.allocations().len(),
            alignment,
            lower_bound: peak.bytes,
            proved_bound: peak.bytes,
            height: None,
            chunks: Vec::new(),
            optimal: false,
            capacity: Some(capacity),
            fits: false,
            fit: Some(Verdict::Impossible),
        }
    }

    pub(crate) fn given(plan: &Plan, peak: Peak, capacity: Option<u64>) -> Self {
        let height = plan.height();
        let verdict = |capacity| match capacity {
            _ if height <= capacity => Verdict::Fits,
            _ if peak.bytes > capacity => Verdict::Impossible,
            _ => Verdict::TooHigh,
        };
        Self {
            buffers: plan.placements().len(),
            alignment: plan.alignment(),
            lower_bound: peak.bytes,
            proved_bound: peak.bytes,
            height: Some(height),
            chunks: plan.chunks().to_vec(),
            optimal: height == peak.bytes,
            capacity,
            fits: capacity.is_none_or(|capacity| height <= capacity),
            fit: capacity.map(verdict),
        }
    }

    pub(crate) fn searched(outcome: &Outcome, peak: Peak, capacity: Option<u64>) -> Self {
        let verdict = |fit| match fit {
            Fit::Fits => Verdict::Fits,
            Fit::Impossible => Verdict::Impossible,
            Fit::NotFound => Verdict::NotFound,
        };
        Self {
            proved_bound: outcome.lower_bound(),
            optimal: outcome.is_optimal(),
            fit: outcome.fit().map(verdict),
            ..Self::given(outcome.plan(), peak, capacity)
        }
    }

    pub(crate) fn check_capacity(&self, input: &Input) -> Result<(), Failure> {
        let Some(capacity) = self.capacity.filter(|_| !self.fits).map(Bytes) else {
            return Ok(());
        };
        let cause = match (self.fit, self.height.map(Bytes)) {
            (Some(Verdict::NotFound), Some(height)) => format!(
                "found no plan within {capacity}: the best needs {height}; a longer --time-limit may find one"
            ),
            (Some(Verdict::TooHigh), Some(height)) => format!(
                "does not fit in {capacity}: this plan needs {height}; a lower one may exist"
            ),
            _ => format!(
                "does not fit in {capacity}: no plan can be lower than {}",
                Bytes(self.proved_bound)
            ),
        };
        Err(Failure::rejected(input, cause))
    }

    fn write_height(&self, formatter: &mut fmt::Formatter, height: u64) -> fmt::Result {
        write!(formatter, "height       {}, ", Bytes(height))?;
        let excess = height - self.lower_bound;
        let percent = 100.0 * excess as f64 / self.lower_bound as f64;
        if self.optimal {
            writeln!(formatter, "optimal")
        } else if percent.is_finite() && percent >= 0.01 {
            writeln!(formatter, "{percent:.2}% over the bound")
        } else {
            writeln!(formatter, "{} over the bound", Bytes(excess))
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "buffers      {}", self.buffers)?;
        writeln!(formatter, "alignment    {}", Bytes(self.alignment))?;
        writeln!(formatter, "lower bound  {}", Bytes(self.lower_bound))?;
        if self.proved_bound > self.lower_bound {
            writeln!(formatter, "proved bound {}", Bytes(self.proved_bound))?;
        }
        if let Some(height) = self.height {
            self.write_height(formatter, height)?;
        }
        if let [_, _, ..] = self.chunks[..]
            && let Some(&largest) = self.chunks.iter().max()
        {
            writeln!(
                formatter,
                "chunks       {}, the largest {}",
                self.chunks.len(),
                Bytes(largest)
            )?;
        }
        if let Some((capacity, fit)) = self.capacity.zip(self.fit) {
            let verdict = match fit {
                Verdict::Fits => "fits",
                Verdict::Impossible => "proved impossible",
                Verdict::NotFound => "not found in the budget",
                Verdict::TooHigh => "does not fit",
            };
            writeln!(formatter, "capacity     {}, {verdict}", Bytes(capacity))?;
        }
        Ok(())
    }
}
