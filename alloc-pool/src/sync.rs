//! The concurrency primitives, which loom replaces with its own.

#[cfg(tensor_alloc_loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{Mutex, MutexGuard, atomic::AtomicU8},
};
#[cfg(not(tensor_alloc_loom))]
pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU8};

/// The standard cell with loom's interface.
#[cfg(not(tensor_alloc_loom))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(tensor_alloc_loom))]
impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Waits a little longer each round: spinning, then yielding, then sleeping, so that a holder
/// of lower priority gets to run.
pub(crate) fn pause(round: u32) {
    #[cfg(tensor_alloc_loom)]
    let _ = (round, loom::thread::yield_now());
    #[cfg(not(tensor_alloc_loom))]
    match round {
        0..8 => (0..1 << round.min(5)).for_each(|_| std::hint::spin_loop()),
        8..64 => std::thread::yield_now(),
        _ => std::thread::sleep(std::time::Duration::from_micros(50)),
    }
}
