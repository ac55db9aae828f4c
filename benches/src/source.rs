//! What the measurements need of an allocator.

use std::mem::MaybeUninit;

pub(crate) struct Counters {
    pub(crate) peak_reserved: u64,
    pub(crate) upstream_calls: u64,
}

pub(crate) trait Source {
    /// Frees its memory on drop.
    type Handle<'a>
    where
        Self: 'a;

    /// Allocates, and shows the address to `black_box`. The size is never zero.
    fn take(&self, size: u64) -> Self::Handle<'_>;

    fn bytes<'h>(handle: &'h mut Self::Handle<'_>) -> &'h mut [MaybeUninit<u8>];

    /// The allocator's own statistics, if it keeps any.
    fn counters(&self) -> Option<Counters> {
        None
    }
}
