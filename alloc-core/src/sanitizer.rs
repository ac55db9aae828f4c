//! For allocators: tells AddressSanitizer which of the bytes that they hold are free.
//!
//! Both functions do nothing for device memory, and compile to nothing unless the build has
//! `-Zsanitizer=address`. With it, they abort at an address that the sanitizer does not cover.

use crate::Address;

// These change only the sanitizer's own map, after checking that it covers the bytes.
#[cfg(address_sanitizer)]
unsafe extern "C" {
    safe fn __asan_poison_memory_region(start: *const u8, size: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, size: usize);
}

/// Has any access to these bytes reported. Undo it before they go back to an upstream.
#[inline(always)]
#[cfg_attr(not(address_sanitizer), expect(unused_variables))]
pub fn poison(start: impl Address, bytes: u64) {
    #[cfg(address_sanitizer)]
    if let Some(start) = start.as_host() {
        __asan_poison_memory_region(start.as_ptr(), bytes as usize);
    }
}

/// Allows access to these bytes again.
#[inline(always)]
#[cfg_attr(not(address_sanitizer), expect(unused_variables))]
pub fn unpoison(start: impl Address, bytes: u64) {
    #[cfg(address_sanitizer)]
    if let Some(start) = start.as_host() {
        __asan_unpoison_memory_region(start.as_ptr(), bytes as usize);
    }
}
