//! The concurrency primitives, which loom replaces with its own.
#![forbid(unsafe_code)]

use std::sync::PoisonError;

#[cfg(tensor_alloc_loom)]
pub(crate) use loom::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize},
    sync::{Mutex, MutexGuard},
};
#[cfg(not(tensor_alloc_loom))]
pub(crate) use std::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize},
    sync::{Mutex, MutexGuard},
};

/// Locks. No section under these locks panics with its state half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `const fn`, except under loom, whose constructors are not.
macro_rules! const_fn {
    ($(#[$meta:meta])* $vis:vis fn $($rest:tt)*) => {
        #[cfg(not(tensor_alloc_loom))]
        $(#[$meta])* $vis const fn $($rest)*
        #[cfg(tensor_alloc_loom)]
        $(#[$meta])* $vis fn $($rest)*
    };
}

/// A thread-local for a type without a destructor, which therefore works in other destructors.
macro_rules! per_thread {
    (static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(tensor_alloc_loom))]
        std::thread_local!(static $name: $type = const { $value });
        #[cfg(tensor_alloc_loom)]
        loom::thread_local!(static $name: $type = $value);
    };
}

pub(crate) use {const_fn, per_thread};

/// A number above zero that no other call returns.
pub(crate) fn unique_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
