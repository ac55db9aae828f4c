//! What a registry knows of one device.
#![forbid(unsafe_code)]

use std::any::{Any, type_name};
use std::sync::Arc;

use alloc_core::{Address, Allocator, Device};

use crate::{AllocatorKind, Managed, ManagerError, PoolOptions};

pub(super) type Upstream<P> = Arc<dyn Allocator<Address = P> + Send + Sync>;

pub(super) struct Entry<P> {
    pub(super) upstream: Option<(Upstream<P>, PoolOptions)>,
    pub(super) allocators: Vec<Managed<P>>,
}

impl<P: Address> Entry<P> {
    pub(super) fn empty() -> Box<dyn AnyEntry> {
        Box::new(Self {
            upstream: None,
            allocators: Vec::new(),
        })
    }

    pub(super) fn find(&self, kind: AllocatorKind) -> Option<Managed<P>> {
        self.allocators
            .iter()
            .find(|allocator| allocator.kind() == kind)
            .cloned()
    }
}

/// An entry of any address type.
pub(super) trait AnyEntry: Any + Send {
    fn address_type(&self) -> &'static str;

    /// The work of trimming every allocator, to be done outside the registry's lock.
    fn trim_later(&self) -> Box<dyn FnOnce() -> u64>;
}

impl<P: Address> AnyEntry for Entry<P> {
    fn address_type(&self) -> &'static str {
        type_name::<P>()
    }

    fn trim_later(&self) -> Box<dyn FnOnce() -> u64> {
        let allocators = self.allocators.clone();
        Box::new(move || allocators.iter().map(Allocator::trim).sum())
    }
}

impl dyn AnyEntry {
    pub(super) fn typed<P: Address>(
        &mut self,
        device: Device,
    ) -> Result<&mut Entry<P>, ManagerError> {
        let (actual, requested) = (self.address_type(), type_name::<P>());
        let entry: &mut dyn Any = self;
        entry.downcast_mut().ok_or(ManagerError::AddressType {
            device,
            actual,
            requested,
        })
    }
}
