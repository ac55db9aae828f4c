//! The arenas of a [`Profiled`] allocator, which keeps each for as long as it has live blocks.

use std::alloc::System;
use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use alloc_core::{Allocator, Block, Request};
use allocator_api2::boxed::Box;

use super::Profiled;
use super::modes::{self, Mode};
use crate::replay::pass::Running;
use crate::replay::stage::Stage;
use crate::sync::lock;
use crate::{Pass, PassReport, Plan, ReplayError};

/// A boxed stage. It is freed once its [`Arena`] is gone and it is idle, or with the allocator.
pub(super) struct Listed<A> {
    stage: NonNull<Stage<A>>,
    abandoned: bool,
}

// SAFETY: this owns the box, and a stage can be sent.
unsafe impl<A: Send> Send for Listed<A> {}

impl<A> Listed<A> {
    fn stage(&self) -> &Stage<A> {
        // SAFETY: a listed stage is alive, and is changed only while it is off the list.
        unsafe { self.stage.as_ref() }
    }
}

/// Puts a stage back on the list, after a panic too: frees look for its blocks there, and would
/// otherwise give them to the upstream.
struct Unlisted<'a, U: Allocator> {
    profiled: &'a Profiled<U>,
    stage: NonNull<Stage<U::Address>>,
}

impl<U: Allocator> Drop for Unlisted<'_, U> {
    fn drop(&mut self) {
        lock(&self.profiled.arenas).push(Listed {
            stage: self.stage,
            abandoned: false,
        });
    }
}

impl<U: Allocator> Profiled<U> {
    /// The block at a live block's address, if an arena holds it.
    pub(super) fn find_planned(&self, address: U::Address) -> Option<Block<U::Address>> {
        lock(&self.arenas)
            .iter()
            .find_map(|listed| listed.stage().cursor.find(address))
    }

    /// Frees a live block if an arena holds it, and tells whether one did.
    pub(super) fn free_planned(&self, block: &Block<U::Address>, request: Request) -> bool {
        let mut freed = false;
        self.change_arena(|listed| {
            freed = listed.stage().free::<true>(block, request);
            freed
        });
        freed
    }

    /// Finds the arena for which `change` is true, and frees it if nothing needs it any more.
    fn change_arena(&self, change: impl FnMut(&mut Listed<U::Address>) -> bool) {
        let mut arenas = lock(&self.arenas);
        let Some(index) = arenas.iter_mut().position(change) else {
            return;
        };
        if arenas[index].abandoned && arenas[index].stage().check_idle().is_ok() {
            let listed = arenas.swap_remove(index);
            drop(arenas);
            // SAFETY: it has no handle, no pass and no live block.
            unsafe { self.destroy(listed) };
        }
    }

    /// # Safety
    ///
    /// The stage is off this allocator's list, and neither it nor its blocks are used again.
    pub(super) unsafe fn destroy(&self, listed: Listed<U::Address>) {
        // SAFETY: `Arena::new` leaked the box, and its chunks are this upstream's.
        unsafe {
            Box::from_raw_in(listed.stage.as_ptr(), System).release(&self.upstream, &self.held)
        }
    }
}

/// An arena's way to its allocator.
pub(super) enum Home<'a, U: Allocator> {
    Borrowed(&'a Profiled<U>),
    Owned(Arc<Profiled<U>>),
}

impl<U: Allocator> Deref for Home<'_, U> {
    type Target = Profiled<U>;

    fn deref(&self) -> &Profiled<U> {
        match self {
            Self::Borrowed(profiled) => profiled,
            Self::Owned(profiled) => profiled,
        }
    }
}

/// The memory of a plan, in a [`Profiled`] allocator. It serves one thread's pass at a time, by
/// the rules of [`Replay`](crate::Replay).
///
/// After it is dropped, its memory goes back with its last buffer.
pub struct Arena<'a, U: Allocator> {
    profiled: Home<'a, U>,
    stage: NonNull<Stage<U::Address>>,
}

// SAFETY: the handle is a `&` or an `Arc` of the allocator, and a reference to a stage whose cells
// it reaches only from `begin`, from the owner's `Pass`, and exclusively.
unsafe impl<U: Allocator + Send + Sync> Send for Arena<'_, U> {}
// SAFETY: as for `Send`.
unsafe impl<U: Allocator + Send + Sync> Sync for Arena<'_, U> {}

impl<'a, U: Allocator> Arena<'a, U> {
    pub(super) fn new(profiled: Home<'a, U>, plan: &Plan) -> Result<Self, ReplayError> {
        let stage = NonNull::from(Box::leak(Box::new_in(Stage::new(), System)));
        profiled.assign_id();
        lock(&profiled.arenas).push(Listed {
            stage,
            abandoned: false,
        });
        let mut arena = Self { profiled, stage };
        arena.set_plan(plan)?;
        Ok(arena)
    }

    fn stage(&self) -> &Stage<U::Address> {
        // SAFETY: a stage outlives its handle, and only the handle changes it.
        unsafe { self.stage.as_ref() }
    }

    /// Changes the plan. The memory is kept, and grows if it must.
    pub fn set_plan(&mut self, plan: &Plan) -> Result<(), ReplayError> {
        let Profiled {
            arenas,
            upstream,
            held,
            ..
        } = &*self.profiled;
        self.stage().check_idle()?;
        // Off the list rather than under its lock: planning uses the global allocator, which
        // may be this one.
        lock(arenas).retain(|listed| listed.stage != self.stage);
        let _unlisted = Unlisted {
            profiled: &self.profiled,
            stage: self.stage,
        };
        // SAFETY: an idle stage is in no thread's modes, and it is off the list, so only this
        // handle can reach it. The upstream never changes.
        unsafe { self.stage.as_mut().set_plan(Some(plan), upstream, held) }
    }

    /// Switches [strict mode](crate::Replay::set_strict), which starts off.
    pub fn set_strict(&self, strict: bool) {
        self.stage().cursor.strict.store(strict, Relaxed);
    }

    /// Starts a pass: the allocator serves this thread from the arena until it ends.
    pub fn begin(&self) -> Result<Pass<'_>, ReplayError> {
        if self.profiled.is_in(Mode::Replay) {
            return Err(ReplayError::PassRunning);
        }
        self.stage().begin()?;
        modes::enter(self.profiled.id(), Mode::Replay, self.stage.as_ptr().cast());
        Ok(Pass::new(self))
    }
}

impl<U: Allocator> Running for Arena<'_, U> {
    fn finish(&self) -> PassReport {
        modes::leave(self.profiled.id(), Mode::Replay);
        self.stage().finish()
    }
}

impl<U: Allocator> Drop for Arena<'_, U> {
    fn drop(&mut self) {
        self.profiled.change_arena(|listed| {
            listed.abandoned |= listed.stage == self.stage;
            listed.stage == self.stage
        });
    }
}

impl<U: Allocator> fmt::Debug for Arena<'_, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena")
            .field("live", &self.stage().cursor.live())
            .finish_non_exhaustive()
    }
}
