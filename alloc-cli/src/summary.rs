//! The figures of a plan, which `plan` and `verify` both print.

use std::fmt;

use alloc_profiling::Plan;
use serde::Serialize;

use crate::failure::Failure;
use crate::input::Input;
use crate::size::Bytes;

#[derive(Serialize)]
pub(crate) struct Summary {
    buffers: usize,
    alignment: u64,
    lower_bound: u64,
    height: u64,
    chunks: Vec<u64>,
    optimal: bool,
    capacity: Option<u64>,
    fits: bool,
}

impl Summary {
    pub(crate) fn new(plan: &Plan, capacity: Option<u64>, input: &Input) -> Result<Self, Failure> {
        let (alignment, height) = (plan.alignment(), plan.height());
        let peak = plan
            .trace()
            .peak(alignment)
            .map_err(|error| Failure::unusable(input, error))?;
        Ok(Self {
            buffers: plan.placements().len(),
            alignment,
            lower_bound: peak.bytes,
            height,
            chunks: plan.chunks().to_vec(),
            optimal: height == peak.bytes,
            capacity,
            fits: capacity.is_none_or(|capacity| height <= capacity),
        })
    }

    pub(crate) fn check_capacity(&self, input: &Input) -> Result<(), Failure> {
        let Some(capacity) = self.capacity.filter(|_| !self.fits) else {
            return Ok(());
        };
        let reason = if self.lower_bound > capacity {
            format!("no plan can be lower than {}", Bytes(self.lower_bound))
        } else {
            format!(
                "this plan needs {}; a lower one may exist",
                Bytes(self.height)
            )
        };
        Err(Failure::rejected(
            input,
            format_args!("does not fit in {}: {reason}", Bytes(capacity)),
        ))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "buffers      {}", self.buffers)?;
        writeln!(formatter, "alignment    {}", Bytes(self.alignment))?;
        writeln!(formatter, "lower bound  {}", Bytes(self.lower_bound))?;
        write!(formatter, "height       {}, ", Bytes(self.height))?;
        let excess = self.height - self.lower_bound;
        let percent = 100.0 * excess as f64 / self.lower_bound as f64;
        if self.optimal {
            writeln!(formatter, "optimal")?;
        } else if percent.is_finite() && percent >= 0.01 {
            writeln!(formatter, "{percent:.2}% over the bound")?;
        } else {
            writeln!(formatter, "{} over the bound", Bytes(excess))?;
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
        if let Some(capacity) = self.capacity {
            let verdict = if self.fits { "fits" } else { "does not fit" };
            writeln!(formatter, "capacity     {}, {verdict}", Bytes(capacity))?;
        }
        Ok(())
    }
}
