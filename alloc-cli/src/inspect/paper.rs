//! Memory that exists only on paper, so that a pool can run a trace too large for this machine.

use std::cell::Cell;

use alloc_core::{
    Address, AllocError, AllocErrorKind, Allocator, Block, Device, DeviceKind, Properties, Request,
    Stats, VirtualMemory,
};

/// An object's number, and an offset in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place(u64, u64);

// SAFETY: each block and range is an object with a number of its own, which is not zero.
unsafe impl Address for Place {
    fn dangling(_: u64) -> Self {
        Self(0, 0)
    }

    fn offset(self, bytes: u64) -> Self {
        Self(self.0, self.1.wrapping_add(bytes))
    }

    fn offset_from(self, base: Self) -> Option<u64> {
        (self.0 == base.0).then(|| self.1.checked_sub(base.1))?
    }

    fn position(self) -> u64 {
        self.1
    }
}

/// It has pages of 4 KiB, and keeps no statistics: the pool has its own.
#[derive(Default)]
pub(super) struct Paper {
    objects: Cell<u64>,
}

// SAFETY: no two blocks share an object, and there are no bytes to touch.
unsafe impl Allocator for Paper {
    type Address = Place;

    fn allocate(&self, request: Request) -> Result<Block<Place>, AllocError> {
        let number = self.objects.get().checked_add(1);
        self.objects
            .set(number.ok_or(AllocError::new(AllocErrorKind::OutOfMemory, request))?);
        Ok(Block::new(Place(self.objects.get(), 0), 0))
    }

    unsafe fn deallocate(&self, _: Block<Place>, _: Request) {}

    fn properties(&self) -> Properties {
        let largest = Request::new(Request::MAX_SIZE, 1).unwrap_or(Request::EMPTY);
        Properties::new(Device::new(DeviceKind::EXTENSION, 0), largest)
    }

    fn stats(&self) -> Stats {
        Stats::default()
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory<Place>> {
        Some(self)
    }
}

// SAFETY: as for `Allocator`.
unsafe impl VirtualMemory<Place> for Paper {
    fn granularity(&self) -> u64 {
        4096
    }

    fn reserve(&self, request: Request) -> Result<Block<Place>, AllocError> {
        self.allocate(request)
    }

    unsafe fn commit(&self, _: Place, _: Request) -> Result<(), AllocError> {
        Ok(())
    }

    unsafe fn decommit(&self, _: Place, _: Request) -> Result<(), AllocError> {
        Ok(())
    }

    unsafe fn release(&self, _: Block<Place>, _: Request, _: u64) {}
}
