//! What the kernel sees. One test, because its parts concern the whole process.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

use std::alloc::{GlobalAlloc, Layout};

use alloc_core::{Allocator, Buffer, Host, Request};
use alloc_pool::{GlobalPool, Pool};
use rustix::process::{Resource, getrlimit, setrlimit};

const MIB: u64 = 1 << 20;

/// A column of `statm`, in bytes: 0 is the address space, and 1 what is resident.
fn memory(column: usize) -> u64 {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = statm.split(' ').nth(column).unwrap().parse().unwrap();
    pages * rustix::param::page_size() as u64
}

/// Returns the address space that the pool took.
fn trim_lowers_the_resident_size() -> u64 {
    let (pool, space) = (Pool::new(Host::new()), memory(0));
    let take = |size| {
        Buffer::new(&pool, Request::new(size, 64).unwrap())
            .unwrap()
            .fill(1u64)
            .unwrap()
    };
    let (large, _above) = (take(32 * MIB), take(MIB));
    drop(large);
    let (before, space) = (memory(1), memory(0) - space);
    pool.trim();
    assert!(memory(1) + 30 * MIB < before);
    space
}

#[test]
fn the_pool_uses_a_range_or_under_an_address_limit_segments() {
    let (global, resident) = (GlobalPool::new(), memory(1));
    // SAFETY: the size is not zero, and the block ends with its allocator.
    let fresh = unsafe { global.alloc_zeroed(Layout::new::<[u8; 64 << 20]>()) };
    assert!(!fresh.is_null() && memory(1) < resident + 8 * MIB);
    drop(global);

    let mut limit = getrlimit(Resource::As);
    let space = trim_lowers_the_resident_size();
    assert!(space > 1 << 32 || limit.current.is_some());

    limit.current = Some(
        limit
            .current
            .unwrap_or(u64::MAX)
            .min(memory(0) + (300 << 30)),
    );
    setrlimit(Resource::As, limit).unwrap();
    assert!(trim_lowers_the_resident_size() < 200 * MIB);
}
