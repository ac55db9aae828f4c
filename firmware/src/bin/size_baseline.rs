//! The measured program with no allocator, whose size is taken from the others'.

#![no_std]
#![no_main]

use core::alloc::Layout;
use core::ptr::NonNull;

use firmware::{Heap, Memory};

firmware::measure!(Measured);

struct Measured<'a>(Memory<'a>);

impl<'a> Heap<'a> for Measured<'a> {
    fn over(memory: Memory<'a>) -> Option<Self> {
        Some(Self(memory))
    }

    unsafe fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        core::hint::black_box(layout);
        NonNull::new(self.0.as_mut_ptr().cast())
    }

    unsafe fn resize(
        &mut self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        core::hint::black_box((old, new));
        Some(block)
    }

    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        core::hint::black_box((block, layout));
    }
}
