//! The upstream blocks behind an arena: one for each chunk of a plan.

use std::alloc::System;
use std::mem;

use alloc_core::{Address, AllocError, Allocator, Block, Meter, Request, sanitizer};
use allocator_api2::vec::Vec;

#[derive(Debug)]
pub(crate) struct Blob<A> {
    chunks: Vec<(Block<A>, Request), System>,
}

impl<A: Address> Blob<A> {
    pub(crate) const fn new() -> Self {
        Self {
            chunks: Vec::new_in(System),
        }
    }

    pub(crate) fn start(&self, chunk: usize) -> A {
        self.chunks[chunk].0.address()
    }

    /// Makes each chunk serve its request. None shrinks, and a failure changes nothing.
    ///
    /// # Safety
    ///
    /// The chunks came from `upstream`, and are not in use.
    pub(crate) unsafe fn grow(
        &mut self,
        needs: &[Request],
        upstream: &impl Allocator<Address = A>,
        held: &Meter,
    ) -> Result<(), AllocError> {
        let (mut spare, mut places) = (Self::new(), std::vec::Vec::new());
        for (index, &need) in needs.iter().enumerate() {
            let had = self.chunks.get(index).map(|chunk| chunk.1);
            let larger = had.filter(|had| had.size() > need.size()).unwrap_or(need);
            let request = larger.aligned_like(need).aligned_like(had.unwrap_or(need));
            if had == Some(request) {
                continue;
            }
            match upstream.allocate(request) {
                Ok(block) => {
                    sanitizer::poison(block.address(), request.size());
                    spare.chunks.push((block, request));
                }
                Err(error) => {
                    // SAFETY: the upstream has just given these, and nobody has seen them.
                    unsafe { spare.release(upstream, held) };
                    return Err(error);
                }
            }
            held.add(request.size());
            places.push(index);
        }
        for (&index, fresh) in places.iter().zip(&mut spare.chunks) {
            if index == self.chunks.len() {
                self.chunks
                    .push((Block::empty(Request::EMPTY), Request::EMPTY));
            }
            mem::swap(&mut self.chunks[index], fresh);
        }
        spare
            .chunks
            .retain(|(block, _)| *block != Block::empty(Request::EMPTY));
        // SAFETY: these are now the replaced chunks, for which the caller vouches.
        unsafe { spare.release(upstream, held) };
        Ok(())
    }

    /// # Safety
    ///
    /// The chunks came from `upstream`, and are not in use.
    pub(crate) unsafe fn release(&mut self, upstream: &impl Allocator<Address = A>, held: &Meter) {
        for (block, request) in self.chunks.drain(..) {
            sanitizer::unpoison(block.address(), request.size());
            // SAFETY: the caller's promise.
            unsafe { upstream.deallocate(block, request) };
            held.remove(request.size());
        }
    }
}
