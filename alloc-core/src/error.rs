//! The error of every allocator.
#![forbid(unsafe_code)]

use core::fmt;

use crate::Request;

/// Why an allocator refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum AllocErrorKind {
    /// Full now: the request may succeed after a free.
    #[error("out of memory")]
    OutOfMemory,
    /// The size or alignment can never fit, whatever is freed.
    #[error("too large for this allocator")]
    TooLarge,
    /// This memory cannot do what was asked, such as be zeroed from the host.
    #[error("not supported by this memory")]
    Unsupported,
    /// The allocator serves only the requests that it expects, and this is not one.
    #[error("not the request that this allocator expects")]
    Unexpected,
    /// The driver or the operating system failed, with this code of its own.
    #[error("the back end failed with code {0}")]
    Backend(i32),
}

/// A refused request. The call that returned it changed nothing that its caller holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct AllocError {
    kind: AllocErrorKind,
    request: Request,
    available: Option<u64>,
}

impl AllocError {
    /// An error that does not know what is free.
    #[cold]
    pub const fn new(kind: AllocErrorKind, request: Request) -> Self {
        Self {
            kind,
            request,
            available: None,
        }
    }

    /// Adds the number of bytes that are free.
    #[must_use]
    pub const fn with_available(self, bytes: u64) -> Self {
        Self {
            available: Some(bytes),
            ..self
        }
    }

    /// Restates an upstream's error for the request that led to it.
    #[must_use]
    pub const fn with_request(self, request: Request) -> Self {
        Self { request, ..self }
    }

    /// The cause.
    pub const fn kind(&self) -> AllocErrorKind {
        self.kind
    }

    /// What was asked.
    pub const fn request(&self) -> Request {
        self.request
    }

    /// The bytes that were free, perhaps in pieces, if the allocator can tell.
    pub const fn available(&self) -> Option<u64> {
        self.available
    }
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot allocate {}: {}", self.request, self.kind)?;
        match self.available {
            Some(bytes) => write!(f, " ({bytes} bytes are free)"),
            None => Ok(()),
        }
    }
}
