//! A lock that costs one atomic operation, where a mutex costs two.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU8, UnsafeCell, pause};

const OPEN: u8 = 0;

/// Why a thread takes the lock. Only two residents make one of them move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Resident = 1,
    Visitor = 2,
}

pub(crate) struct Lock<T> {
    holder: AtomicU8,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only by the one thread that holds the lock.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[cfg(not(tensor_alloc_loom))]
    pub(crate) const fn new(value: T) -> Self {
        Self {
            holder: AtomicU8::new(OPEN),
            value: UnsafeCell::new(value),
        }
    }

    #[cfg(tensor_alloc_loom)]
    pub(crate) fn new(value: T) -> Self {
        Self {
            holder: AtomicU8::new(OPEN),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self, role: Role) -> Result<Guard<'_, T>, Role> {
        match self
            .holder
            .compare_exchange(OPEN, role as u8, Acquire, Relaxed)
        {
            Ok(_) => Ok(Guard(self)),
            Err(holder) if holder == Role::Resident as u8 => Err(Role::Resident),
            Err(_) => Err(Role::Visitor),
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self, role: Role) -> Guard<'_, T> {
        self.try_lock(role).unwrap_or_else(|_| self.wait(role))
    }

    #[cold]
    fn wait(&self, role: Role) -> Guard<'_, T> {
        let mut round = 0u32;
        loop {
            pause(round);
            round = round.saturating_add(1);
            if self.holder.load(Relaxed) == OPEN
                && let Ok(guard) = self.try_lock(role)
            {
                return guard;
            }
        }
    }
}

pub(crate) struct Guard<'a, T>(&'a Lock<T>);

impl<T> Guard<'_, T> {
    /// Uses the value, and unlocks.
    #[inline(always)]
    pub(crate) fn with<R>(self, access: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: this guard is the only one, and is used up.
        self.0
            .value
            .with_mut(|value| access(unsafe { &mut *value }))
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.holder.store(OPEN, Release);
    }
}
