//! Statistics that any thread may update.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Stats;

/// Thread-safe counters for an allocator that keeps nothing idle.
#[derive(Debug, Default)]
pub struct Meter {
    live: AtomicU64,
    peak: AtomicU64,
    calls: AtomicU64,
}

impl Meter {
    /// All zero.
    pub const fn new() -> Self {
        Self {
            live: AtomicU64::new(0),
            peak: AtomicU64::new(0),
            calls: AtomicU64::new(0),
        }
    }

    /// Counts `bytes` as live, and one upstream call unless there are none.
    #[inline]
    pub fn add(&self, bytes: u64) {
        if bytes > 0 {
            self.calls.fetch_add(1, Relaxed);
            let live = self.live.fetch_add(bytes, Relaxed).wrapping_add(bytes);
            if live > self.peak.load(Relaxed) {
                self.peak.fetch_max(live, Relaxed);
            }
        }
    }

    /// Counts `bytes` as given back.
    #[inline]
    pub fn remove(&self, bytes: u64) {
        self.live.fetch_sub(bytes, Relaxed);
    }

    /// Counts a block's change of size.
    pub fn resize(&self, from: u64, to: u64) {
        self.add(to.saturating_sub(from));
        self.remove(from.saturating_sub(to));
    }

    /// The counters, with reserved equal to live.
    #[inline]
    pub fn stats(&self) -> Stats {
        let live = self.live.load(Relaxed);
        let peak = self.peak.load(Relaxed).max(live);
        Stats {
            live,
            peak_live: peak,
            reserved: live,
            peak_reserved: peak,
            largest_free: 0,
            upstream_calls: self.calls.load(Relaxed),
        }
    }
}
