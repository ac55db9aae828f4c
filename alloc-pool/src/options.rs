//! How a pool grows, and how much it may hold.
#![forbid(unsafe_code)]

/// The settings of a [`Pool`](crate::Pool) or a [`SharedPool`](crate::SharedPool).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PoolOptions {
    pub(crate) growth_step: u64,
    pub(crate) limit: u64,
    pub(crate) headroom_percent: u32,
    pub(crate) reserve_range: bool,
}

impl PoolOptions {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            growth_step: 64 << 10,
            limit: u64::MAX,
            headroom_percent: 100,
            reserve_range: true,
        }
    }

    /// The least that the pool takes from its upstream at a time, unless memory is short.
    /// The default is 64 KiB.
    pub const fn growth_step(self, bytes: u64) -> Self {
        Self {
            growth_step: bytes,
            ..self
        }
    }

    /// The most that the pool ever holds. By default there is no such limit.
    pub const fn limit(self, bytes: u64) -> Self {
        Self {
            limit: bytes,
            ..self
        }
    }

    /// How far growth may take the pool past its live peak before it releases idle memory.
    /// The default is 100; a pool of segments allows half of it while the peak is rising. Less
    /// means more upstream calls.
    pub const fn headroom_percent(self, percent: u32) -> Self {
        Self {
            headroom_percent: percent,
            ..self
        }
    }

    /// Whether to grow one reserved range of addresses where the upstream offers that, as the
    /// pool does by default. Otherwise it takes separate segments.
    pub const fn reserve_range(self, reserve_range: bool) -> Self {
        Self {
            reserve_range,
            ..self
        }
    }
}

impl Default for PoolOptions {
    fn default() -> Self {
        Self::new()
    }
}
