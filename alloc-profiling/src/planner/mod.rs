//! Finds a low [`Plan`] for a [`Trace`].
#![forbid(unsafe_code)]

mod error;

pub use error::PlanError;

use crate::{Placement, Plan, Trace};

/// Gives each buffer of a trace an offset, and keeps the highest end low.
#[derive(Clone, Debug)]
#[must_use]
pub struct Planner {
    alignment: u64,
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
            threads: 0,
        }
    }

    /// Sets the power of two that divides every offset, and the height.
    pub fn alignment(mut self, alignment: u64) -> Self {
        self.alignment = alignment;
        self
    }

    /// Sets the most threads to use, the caller's included. Zero means one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Plans every buffer that does not escape.
    pub fn plan(&self, trace: &Trace) -> Result<Plan, PlanError> {
        trace.peak(self.alignment)?;
        let buffers = trace.allocations();
        let mut order: Vec<usize> = (0..buffers.len())
            .filter(|&i| !buffers[i].escapes)
            .collect();
        order.sort_by_key(|&i| (buffers[i].pinned.is_none(), !buffers[i].size));
        let mut placements = vec![None; buffers.len()];
        let mut placed: Vec<(u64, usize)> = Vec::new();
        for index in order {
            let buffer = &buffers[index];
            let mut offset = buffer.pinned.unwrap_or(0);
            for &(start, other) in &placed {
                let other = &buffers[other];
                if buffer.pinned.is_some()
                    || !buffer.takes_room()
                    || start >= offset.saturating_add(buffer.size)
                {
                    break;
                }
                if other.lower < buffer.upper && buffer.lower < other.upper {
                    let above = start
                        .saturating_add(other.size)
                        .checked_next_multiple_of(self.alignment.max(buffer.alignment));
                    offset = offset.max(above.ok_or_else(|| PlanError::Overflow {
                        index,
                        id: buffer.id.clone(),
                    })?);
                }
            }
            placed.insert(
                placed.partition_point(|&(start, _)| start <= offset),
                (offset, index),
            );
            placements[index] = Some(Placement { chunk: 0, offset });
        }
        Plan::new(trace.clone(), self.alignment, placements).map_err(PlanError::Invalid)
    }
}
