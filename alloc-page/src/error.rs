//! The crate's errors.
#![forbid(unsafe_code)]

use alloc_core::AllocError;

/// Why a region cannot be managed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its fields")]
pub enum RegionError {
    #[error("the page size {0} is not a power of two")]
    PageSize(usize),
    #[error("a region of {size} bytes is too small: at its address, one page needs {needed}")]
    TooSmall { size: usize, needed: usize },
    #[error("the allocator has no region yet")]
    Missing,
    #[error("the allocator has a region already, or another allocator has this one")]
    Taken,
}

/// Why a call with a pointer failed. It has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PageError {
    /// The pointer is not in the allocator's pages.
    #[error("the pointer is not in this allocator's pages")]
    Foreign,
    /// The pointer is in a live block, past its start.
    #[error("the pointer is inside a block, not at its start")]
    Interior,
    /// The pointer is in free pages, as after an earlier free.
    #[error("the pointer is in free pages: it was freed before, or never allocated")]
    NotAllocated,
    /// There is no room for the new size.
    #[error(transparent)]
    Alloc(#[from] AllocError),
}
