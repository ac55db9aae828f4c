//! The buffers that are live at the peak, named when they alone exceed the capacity.

use std::cmp::Reverse;
use std::fmt;

use alloc_profiling::{Allocation, Peak, Trace};
use serde::Serialize;

use crate::size::Bytes;

const MOST_LISTED: usize = 5;

#[derive(Serialize)]
pub(super) struct Crowd<'a> {
    peak_time: u64,
    buffers_at_peak: usize,
    largest_at_peak: Vec<Buffer<'a>>,
}

#[derive(Serialize)]
struct Buffer<'a> {
    id: &'a str,
    name: Option<&'a str>,
    size: u64,
}

impl<'a> Crowd<'a> {
    pub(super) fn new(trace: &'a Trace, peak: Peak) -> Self {
        let counts = |buffer: &&Allocation| {
            !buffer.escapes && buffer.size > 0 && (buffer.lower..buffer.upper).contains(&peak.time)
        };
        let mut live: Vec<_> = trace.allocations().iter().filter(counts).collect();
        live.sort_by_key(|buffer| Reverse(buffer.size));
        let listed = live.iter().take(MOST_LISTED).map(|buffer| Buffer {
            id: &buffer.id,
            name: buffer.name.as_deref(),
            size: buffer.size,
        });
        Self {
            peak_time: peak.time,
            buffers_at_peak: live.len(),
            largest_at_peak: listed.collect(),
        }
    }
}

impl fmt::Display for Crowd<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "peak         at time {}, with {} live",
            self.peak_time, self.buffers_at_peak
        )?;
        let mut label = "largest";
        for Buffer { id, name, size } in &self.largest_at_peak {
            write!(formatter, "{label:13}{id:?}")?;
            if let Some(name) = name {
                write!(formatter, " ({})", name.escape_debug())?;
            }
            writeln!(formatter, ", {}", Bytes(*size))?;
            label = "";
        }
        Ok(())
    }
}
