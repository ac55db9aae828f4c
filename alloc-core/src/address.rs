//! Places in any memory, and the blocks that allocators hand out.

use core::fmt::Debug;
use core::hash::Hash;
use core::ptr;

use crate::Request;

/// A place in some memory: a host pointer, or a device buffer and an offset.
///
/// An address grants no access. Only a live block that contains it does.
///
/// # Safety
///
/// Allocators compute placements with these methods, so each must do what it says. Equal
/// addresses name the same byte, and the bytes of live blocks have distinct addresses.
pub unsafe trait Address: Copy + Eq + Hash + Debug + Send + Sync + 'static {
    /// The address of a block of no bytes, whose position is a multiple of `alignment`.
    fn dangling(alignment: u64) -> Self;

    /// The address `bytes` further on, in the same object.
    #[must_use]
    fn offset(self, bytes: u64) -> Self;

    /// How far this lies past `base`: `None` if it is before `base`, or in another object.
    fn offset_from(self, base: Self) -> Option<u64>;

    /// The number that an alignment must divide: a pointer's value, or the offset in a buffer.
    fn position(self) -> u64;

    /// The same place as a host pointer. It is `Some` for all addresses of a type or for none.
    #[inline]
    fn as_host(self) -> Option<HostAddress> {
        None
    }
}

/// A place in the host's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostAddress(*mut u8);

// SAFETY: the pointer is only a value here; every access through it is `unsafe`.
unsafe impl Send for HostAddress {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostAddress {}

impl HostAddress {
    /// Wraps a pointer.
    #[inline]
    pub const fn new(pointer: *mut u8) -> Self {
        Self(pointer)
    }

    /// The pointer.
    #[inline]
    pub const fn as_ptr(self) -> *mut u8 {
        self.0
    }
}

// With narrower pointers, an empty block at the largest alignment would be null.
const _: () = assert!(
    usize::BITS > Request::MAX_ALIGNMENT.ilog2(),
    "tensor-alloc needs pointers of at least 32 bits"
);

// SAFETY: these are the operations of a flat address space, and `offset` keeps the provenance.
unsafe impl Address for HostAddress {
    #[inline]
    fn dangling(alignment: u64) -> Self {
        Self(ptr::without_provenance_mut(alignment as usize))
    }

    #[inline]
    fn offset(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes as usize))
    }

    #[inline]
    fn offset_from(self, base: Self) -> Option<u64> {
        self.position().checked_sub(base.position())
    }

    #[inline]
    fn position(self) -> u64 {
        self.0.addr() as u64
    }

    #[inline]
    fn as_host(self) -> Option<HostAddress> {
        Some(self)
    }
}

/// What an allocator hands out: an address, and a word that only that allocator understands.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "a block that is not deallocated leaks"]
pub struct Block<A> {
    address: A,
    token: usize,
}

impl<A: Address> Block<A> {
    /// Joins an address and a token.
    #[inline]
    pub const fn new(address: A, token: usize) -> Self {
        Self { address, token }
    }

    /// The block for a request of no bytes.
    #[inline]
    pub fn empty(request: Request) -> Self {
        Self::new(A::dangling(request.alignment()), usize::MAX)
    }

    /// The first byte.
    #[inline]
    pub const fn address(&self) -> A {
        self.address
    }

    /// The allocator's own note, such as an index into its bookkeeping.
    #[inline]
    pub const fn token(&self) -> usize {
        self.token
    }
}
