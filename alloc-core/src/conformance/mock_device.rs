//! Device memory without a device.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{
    Address, AllocError, AllocErrorKind, Allocator, Block, Device, DeviceKind, MemoryScopes, Meter,
    Properties, Request, Stats, ViewHandle, ViewRequest,
};

/// A place on a [`MockDevice`]. It is no pointer, and has no bytes behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MockAddress {
    buffer: u64,
    offset: u64,
}

// SAFETY: each block is a buffer with a number of its own, and no buffer is number zero.
unsafe impl Address for MockAddress {
    fn dangling(_: u64) -> Self {
        Self {
            buffer: 0,
            offset: 0,
        }
    }

    fn offset(self, bytes: u64) -> Self {
        Self {
            offset: self.offset.wrapping_add(bytes),
            ..self
        }
    }

    fn offset_from(self, base: Self) -> Option<u64> {
        self.offset
            .checked_sub(base.offset)
            .filter(|_| self.buffer == base.buffer)
    }

    fn position(self) -> u64 {
        self.offset
    }
}

#[derive(Debug, Default)]
struct Objects {
    last_id: u64,
    buffers: BTreeMap<u64, Request>,
    /// The buffer of each view.
    views: BTreeMap<u64, u64>,
}

/// An allocator of separate buffers, as a GPU's driver is, with the scope `global.texture`.
///
/// # Panics
///
/// It is a test tool, and panics where a caller breaks a promise of an `unsafe` method.
#[derive(Debug)]
pub struct MockDevice {
    properties: Properties,
    capacity: u64,
    objects: Mutex<Objects>,
    meter: Meter,
}

impl MockDevice {
    /// A device of `capacity` bytes, with a least alignment of 256.
    pub fn new(capacity: u64) -> Self {
        let largest = Request::new(capacity.min(Request::MAX_SIZE), 256).unwrap_or(Request::EMPTY);
        Self::with_properties(
            capacity,
            Properties::new(Device::new(DeviceKind::EXTENSION, 0), largest),
        )
    }

    /// A device of `capacity` bytes, with any properties.
    pub fn with_properties(capacity: u64, properties: Properties) -> Self {
        let properties = properties.capped_at(capacity);
        Self {
            properties,
            capacity,
            objects: Mutex::default(),
            meter: Meter::new(),
        }
    }

    /// How many views exist.
    pub fn live_views(&self) -> usize {
        self.objects().views.len()
    }

    fn objects(&self) -> MutexGuard<'_, Objects> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: each block is a buffer of its own, at offset zero.
unsafe impl Allocator for MockDevice {
    type Address = MockAddress;

    fn allocate(&self, request: Request) -> Result<Block<MockAddress>, AllocError> {
        if self.properties.admit(request)?.size() == 0 {
            return Ok(Block::empty(request));
        }
        let mut objects = self.objects();
        let available = self.capacity - self.meter.stats().live;
        if request.size() > available {
            return Err(
                AllocError::new(AllocErrorKind::OutOfMemory, request).with_available(available)
            );
        }
        objects.last_id += 1;
        let buffer = objects.last_id;
        objects.buffers.insert(buffer, request);
        self.meter.add(request.size());
        Ok(Block::new(
            MockAddress { buffer, offset: 0 },
            buffer as usize,
        ))
    }

    unsafe fn deallocate(&self, block: Block<MockAddress>, request: Request) {
        if request.size() == 0 {
            return;
        }
        let (mut objects, buffer) = (self.objects(), block.address().buffer);
        assert_eq!(
            block,
            Block::new(MockAddress { buffer, offset: 0 }, buffer as usize),
            "not a block"
        );
        assert!(
            objects.views.values().all(|&viewed| viewed != buffer),
            "a view outlives its block"
        );
        assert_eq!(
            objects.buffers.remove(&buffer),
            Some(request),
            "not live for that request"
        );
        self.meter.remove(request.size());
    }

    fn properties(&self) -> Properties {
        self.properties
    }

    fn stats(&self) -> Stats {
        self.meter.stats()
    }

    fn memory_scopes(&self) -> Option<&dyn MemoryScopes<MockAddress>> {
        Some(self)
    }
}

impl MemoryScopes<MockAddress> for MockDevice {
    fn allows(&self, scope: &str) -> bool {
        scope == "global.texture"
    }

    unsafe fn create_view(
        &self,
        start: MockAddress,
        view: ViewRequest<'_>,
    ) -> Result<ViewHandle, AllocError> {
        if !self.allows(view.scope) || view.bytes.size() == 0 {
            return Err(AllocError::new(AllocErrorKind::Unsupported, view.bytes));
        }
        let mut objects = self.objects();
        let size = objects
            .buffers
            .get(&start.buffer)
            .map_or(0, |request| request.size());
        assert!(
            start.offset + view.bytes.size() <= size,
            "the view is not inside a live block"
        );
        objects.last_id += 1;
        let id = objects.last_id;
        objects.views.insert(id, start.buffer);
        Ok(ViewHandle(id))
    }

    unsafe fn destroy_view(&self, view: ViewHandle) {
        assert!(
            self.objects().views.remove(&view.0).is_some(),
            "not a live view"
        );
    }
}
