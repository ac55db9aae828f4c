//! The contenders, each over a region of its own and none under a lock.

use std::alloc::{GlobalAlloc, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use alloc_core::{Buffer, Request};
use alloc_page::PageAllocator;
use anyhow::{Context, Result};
use talc::source::Manual;

const PAGE_SIZE: usize = 256;
const ALIGNMENT: usize = 64;
const REGION_ALIGNMENT: usize = 4096;

pub(crate) type Talc = talc::TalcCell<Manual>;
/// The finest size classes that fit a `u32`, and enough of them for the largest region here.
pub(crate) type Rlsf<'a> = rlsf::Tlsf<'a, u32, u32, 24, 32>;

pub(crate) struct Region(Box<[MaybeUninit<u8>]>);

impl Region {
    pub(crate) fn new(size: usize) -> Self {
        Self(Box::new_uninit_slice(size + REGION_ALIGNMENT))
    }

    /// The bytes that remain once the allocator's own value is paid for.
    fn beside<T>(&mut self) -> &mut [MaybeUninit<u8>] {
        let size = self.0.len() - REGION_ALIGNMENT - size_of::<T>();
        let start = self.0.as_ptr().align_offset(REGION_ALIGNMENT);
        &mut self.0[start..][..size]
    }

    pub(crate) fn ours(&mut self) -> Result<PageAllocator<'_>> {
        Ok(PageAllocator::new(
            self.beside::<PageAllocator>(),
            PAGE_SIZE,
        )?)
    }

    pub(crate) fn rlsf(&mut self) -> Rlsf<'_> {
        let mut heap = Rlsf::new();
        heap.insert_free_block(self.beside::<Rlsf>());
        heap
    }

    /// # Safety
    /// The region must outlive the result, and have no other use meanwhile.
    pub(crate) unsafe fn talc(&mut self) -> Result<Talc> {
        let (heap, bytes) = (Talc::new(Manual), self.beside::<Talc>());
        // SAFETY: the caller leaves the bytes to the heap.
        unsafe { heap.claim(bytes.as_mut_ptr().cast(), bytes.len()) }
            .context("talc refused the region")?;
        Ok(heap)
    }
}

/// Sizes are `u32` and above zero.
pub(crate) trait Heap {
    type Block;

    fn take(&mut self, size: u32) -> Option<Self::Block>;

    /// # Safety
    /// `block` is live in this heap, with `size` bytes.
    unsafe fn give(&mut self, block: Self::Block, size: u32);
}

pub(crate) trait Reallocate: Heap<Block = NonNull<u8>> {
    /// # Safety
    /// `block` is live in this heap, with `old` bytes.
    unsafe fn change(&mut self, block: NonNull<u8>, old: u32, new: u32) -> Option<NonNull<u8>>;
}

#[inline(always)]
fn layout(size: u32) -> Layout {
    Layout::from_size_align(size as usize, ALIGNMENT).expect("sizes are far below the limit")
}

impl<'a, 'region> Heap for &'a PageAllocator<'region> {
    type Block = Buffer<&'a PageAllocator<'region>>;

    #[inline(always)]
    fn take(&mut self, size: u32) -> Option<Self::Block> {
        Buffer::new(*self, Request::new(size.into(), ALIGNMENT as u64).ok()?).ok()
    }

    #[inline(always)]
    unsafe fn give(&mut self, block: Self::Block, _: u32) {
        drop(block);
    }
}

impl Heap for PageAllocator<'_> {
    type Block = NonNull<u8>;

    #[inline(always)]
    fn take(&mut self, size: u32) -> Option<NonNull<u8>> {
        self.alloc(layout(size)).ok()
    }

    #[inline(always)]
    unsafe fn give(&mut self, block: NonNull<u8>, _: u32) {
        // SAFETY: the caller gives up a live block.
        unsafe { self.free(block) }.expect("the block is live");
    }
}

impl Reallocate for PageAllocator<'_> {
    unsafe fn change(&mut self, block: NonNull<u8>, _: u32, new: u32) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns the live block.
        unsafe { self.realloc(block, layout(new)) }.ok()
    }
}

impl Heap for Talc {
    type Block = NonNull<u8>;

    #[inline(always)]
    fn take(&mut self, size: u32) -> Option<NonNull<u8>> {
        // SAFETY: no size is zero.
        NonNull::new(unsafe { self.alloc(layout(size)) })
    }

    #[inline(always)]
    unsafe fn give(&mut self, block: NonNull<u8>, size: u32) {
        // SAFETY: the caller gives up a live block of this layout.
        unsafe { self.dealloc(block.as_ptr(), layout(size)) }
    }
}

impl Reallocate for Talc {
    unsafe fn change(&mut self, block: NonNull<u8>, old: u32, new: u32) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns a live block of this layout, and no size is zero.
        NonNull::new(unsafe { self.realloc(block.as_ptr(), layout(old), new as usize) })
    }
}

impl Heap for Rlsf<'_> {
    type Block = NonNull<u8>;

    #[inline(always)]
    fn take(&mut self, size: u32) -> Option<NonNull<u8>> {
        self.allocate(layout(size))
    }

    #[inline(always)]
    unsafe fn give(&mut self, block: NonNull<u8>, _: u32) {
        // SAFETY: the caller gives up a live block, and all have this alignment.
        unsafe { self.deallocate(block, ALIGNMENT) }
    }
}

impl Reallocate for Rlsf<'_> {
    unsafe fn change(&mut self, block: NonNull<u8>, _: u32, new: u32) -> Option<NonNull<u8>> {
        // SAFETY: the caller owns the live block, and all have this alignment.
        unsafe { self.reallocate(block, layout(new)) }
    }
}
