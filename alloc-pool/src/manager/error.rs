//! The error of the registry.
#![forbid(unsafe_code)]

use alloc_core::Device;

use crate::AllocatorKind;

/// Why a [`MemoryManager`](crate::MemoryManager) refused a call, which changed nothing in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its fields")]
pub enum ManagerError {
    #[error("the device {device} is not registered")]
    UnknownDevice { device: Device },
    #[error("{device} has no {kind} allocator")]
    UnknownKind { device: Device, kind: AllocatorKind },
    #[error("{device} has addresses of type {actual}, not {requested}")]
    AddressType {
        device: Device,
        actual: &'static str,
        requested: &'static str,
    },
    #[error("{device} has no upstream to make a {kind} allocator from")]
    NoUpstream { device: Device, kind: AllocatorKind },
    #[error("{device} already has an upstream")]
    UpstreamExists { device: Device },
    #[error("{device} already has a {kind} allocator")]
    KindExists { device: Device, kind: AllocatorKind },
}
