//! Host allocators as allocators of `allocator-api2` 0.2.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use allocator_api2::alloc::{self as api2, AllocError as Refused};

use crate::{Allocator, Block, HostAddress, Request};

/// Lets the collections of `allocator-api2` 0.2 and of hashbrown use any host allocator.
///
/// Blocks grow and shrink in place where the allocator can [resize](Allocator::resize). If it
/// cannot [find a block](Allocator::find_block) by address, each block takes one more word, after
/// its last byte, for its token.
///
/// A clone must be the same allocator, so only an adaptor over `&`, `Rc` or `Arc` has `Clone`.
/// A reference to any adaptor is an allocator too.
///
/// ```
/// use alloc_core::{Allocator, Api2, Host};
/// use allocator_api2::vec::Vec;
///
/// let host = Host::new();
/// let mut values = Vec::with_capacity_in(4, Api2::new(&host));
/// values.extend([1u32, 2, 3, 4]);
/// assert_eq!(host.stats().live, 16);
/// ```
#[derive(Debug)]
pub struct Api2<A> {
    allocator: A,
    keeps_tokens: bool,
}

impl<A: Allocator<Address = HostAddress>> Api2<A> {
    /// Wraps an allocator. It makes one request for no bytes, to learn whether tokens must be kept.
    pub fn new(allocator: A) -> Self {
        let finds_blocks = allocator.allocate(Request::EMPTY).is_ok_and(|block| {
            // SAFETY: the block is live, and was allocated with that request.
            unsafe {
                let found = allocator.find_block(block.address(), Request::EMPTY);
                allocator.deallocate(block, Request::EMPTY);
                found.is_some()
            }
        });
        Self {
            allocator,
            keeps_tokens: !finds_blocks,
        }
    }

    /// The allocator, for its counters.
    pub fn upstream(&self) -> &A {
        &self.allocator
    }

    /// The token follows the bytes: before them it would cost a whole alignment.
    #[inline]
    fn request(&self, layout: Layout) -> Option<Request> {
        let token = usize::from(self.keeps_tokens) * size_of::<usize>();
        Request::new((layout.size() + token) as u64, layout.align() as u64).ok()
    }

    #[inline]
    fn take(&self, layout: Layout, zeroed: bool) -> Result<NonNull<[u8]>, Refused> {
        if layout.size() == 0 {
            return bytes(ptr::without_provenance_mut(layout.align()), layout);
        }
        let request = self.request(layout).ok_or(Refused)?;
        let block = if zeroed {
            self.allocator.allocate_zeroed(request)
        } else {
            self.allocator.allocate(request)
        };
        // SAFETY: the block is fresh, and made for this layout.
        unsafe { self.hand_out(block.map_err(|_| Refused)?, layout) }
    }

    /// # Safety
    ///
    /// The block is live, and has the size of the request for `layout`.
    #[inline]
    unsafe fn hand_out(
        &self,
        block: Block<HostAddress>,
        layout: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        let start = block.address().as_ptr();
        // The pointer that comes back may be valid for the layout's bytes alone.
        start.expose_provenance();
        if self.keeps_tokens {
            let token = start.wrapping_add(layout.size()).cast::<usize>();
            // SAFETY: the request has room for a word there.
            unsafe { token.write_unaligned(block.token()) };
        }
        bytes(start, layout)
    }

    /// The block behind a pointer, unless it has no bytes.
    ///
    /// # Safety
    ///
    /// This adaptor or a clone handed `start` out for `layout`, and it is live.
    #[inline]
    unsafe fn recall(
        &self,
        start: NonNull<u8>,
        layout: Layout,
    ) -> Option<(Block<HostAddress>, Request)> {
        let request = self.request(layout).filter(|_| layout.size() > 0)?;
        let start = ptr::with_exposed_provenance_mut::<u8>(start.addr().get());
        let address = HostAddress::new(start);
        let block = if self.keeps_tokens {
            let token = start.wrapping_add(layout.size()).cast::<usize>();
            // SAFETY: `hand_out` wrote it, outside the caller's bytes.
            Block::new(address, unsafe { token.read_unaligned() })
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.allocator.find_block(address, request) }?
        };
        Some((block, request))
    }

    /// # Safety
    ///
    /// As for `recall`. After a success the old pointer is not used again.
    unsafe fn refit(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        if old.align() == new.align()
            && new.size() > 0
            && let Some(resized) = self.request(new)
            // SAFETY: the caller's promise.
            && let Some((block, request)) = unsafe { self.recall(start, old) }
            // SAFETY: the block is live, and both requests have bytes and one alignment.
            && (request == resized || unsafe { self.allocator.resize(&block, request, resized) })
        {
            // SAFETY: the block now has that size.
            return unsafe { self.hand_out(block, new) };
        }
        let moved = self.take(new, false)?;
        // SAFETY: two live blocks that both have these bytes; the old one is then given up.
        unsafe {
            start.copy_to_nonoverlapping(moved.cast(), old.size().min(new.size()));
            api2::Allocator::deallocate(self, start, old);
        }
        Ok(moved)
    }
}

/// Exactly the layout's size, so that no other size fits the block and the token can be found.
#[inline]
fn bytes(start: *mut u8, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
    NonNull::new(ptr::slice_from_raw_parts_mut(start, layout.size())).ok_or(Refused)
}

// SAFETY: blocks stay live while the allocator does, moved or not, and clones share it.
unsafe impl<A: Allocator<Address = HostAddress>> api2::Allocator for Api2<A> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.take(layout, false)
    }

    #[inline]
    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        self.take(layout, true)
    }

    #[inline]
    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller gives up a live block of this layout.
        unsafe {
            if let Some((block, request)) = self.recall(start, layout) {
                self.allocator.deallocate(block, request);
            }
        }
    }

    unsafe fn grow(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        unsafe { self.refit(start, old, new) }
    }

    unsafe fn grow_zeroed(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise, which includes that the new size is no smaller.
        unsafe {
            let grown = self.refit(start, old, new)?;
            let added = grown.cast::<u8>().add(old.size());
            added.write_bytes(0, new.size() - old.size());
            Ok(grown)
        }
    }

    unsafe fn shrink(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise.
        unsafe { self.refit(start, old, new) }
    }
}

impl<A: ?Sized> Copy for Api2<&A> {}

impl<A: ?Sized> Clone for Api2<&A> {
    fn clone(&self) -> Self {
        *self
    }
}

#[cfg(feature = "alloc")]
macro_rules! clone_through_pointer {
    ($pointer:ty) => {
        impl<A: ?Sized> Clone for Api2<$pointer> {
            fn clone(&self) -> Self {
                Self {
                    allocator: self.allocator.clone(),
                    keeps_tokens: self.keeps_tokens,
                }
            }
        }
    };
}

#[cfg(feature = "alloc")]
clone_through_pointer!(alloc::rc::Rc<A>);
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
clone_through_pointer!(alloc::sync::Arc<A>);
