//! Limits and budget are checked before the driver is asked for memory.

use alloc_core::{AllocErrorKind, Allocator, Buffer};
use alloc_vulkan::{BufferOptions, Intent, VulkanAllocator, VulkanBuffer, VulkanError};

use crate::harness::{GIB, Gpu, MIB, Profile};
use crate::{allocator, assert_fails, buffer, request};

fn small_device() -> Profile {
    Profile {
        heaps: vec![(64 * MIB, true), (GIB, false)],
        ..Profile::worst_legal()
    }
}

#[test]
fn too_large_is_told_before_any_allocation() {
    for (profile, size, largest) in [
        (Profile::amd_like(), 3 * GIB, 2 * GIB),
        (Profile::worst_legal(), GIB + 1, GIB),
        (Profile::worst_legal(), u64::MAX, GIB),
        (small_device(), 65 * MIB, 64 * MIB),
    ] {
        let gpu = Gpu::new(profile);
        assert_fails!(buffer(&gpu.context(), Intent::Device, size), VulkanError::TooLarge { limit, .. } if limit <= largest);
        assert_eq!(gpu.count("vkAllocateMemory"), 0);
    }
}

#[test]
fn the_drivers_padding_counts_towards_too_large() {
    let gpu = Gpu::new(Profile::worst_legal());
    assert_fails!(
        buffer(&gpu.context(), Intent::Device, GIB),
        VulkanError::TooLarge { .. }
    );
}

#[test]
fn blocks_stay_under_the_largest_allocation() {
    let gpu = Gpu::new(Profile::worst_legal());
    let memory = allocator(&gpu.context(), Intent::Device);
    let beyond = request(memory.properties().max_size() + 1);
    assert!(beyond.size() <= GIB + 1);
    assert_eq!(
        Buffer::new(&memory, beyond).unwrap_err().kind(),
        AllocErrorKind::TooLarge
    );
}

#[test]
fn a_full_heap_or_budget_is_full_only_for_now() {
    for profile in [
        small_device(),
        Profile {
            budget: Some(64 * MIB),
            ..Profile::worst_legal()
        },
    ] {
        let gpu = Gpu::new(profile);
        let context = gpu.context();
        let first = buffer(&context, Intent::Device, 40 * MIB).unwrap();
        let calls = gpu.count("vkAllocateMemory");
        assert_fails!(buffer(&context, Intent::Device, 40 * MIB), VulkanError::OutOfMemory { available, .. } if available <= 24 * MIB);
        let range = Buffer::new(allocator(&context, Intent::Device), request(40 * MIB));
        assert_eq!(range.unwrap_err().kind(), AllocErrorKind::OutOfMemory);
        assert_eq!(gpu.count("vkAllocateMemory"), calls);
        drop(first);
        buffer(&context, Intent::Device, 40 * MIB).unwrap();
    }
}

#[test]
fn falling_back_is_opt_in_and_reported() {
    let gpu = Gpu::new(small_device());
    let context = gpu.context();
    let options = BufferOptions::new(Intent::Device).fall_back(true);
    let [first, second] = [(); 2].map(|()| VulkanBuffer::new(&context, options, 40 * MIB).unwrap());
    assert_eq!((first.fell_back(), first.memory_type()), (false, 0));
    assert_eq!((second.fell_back(), second.memory_type()), (true, 1));
    let memory = VulkanAllocator::new(&context, options).unwrap();
    Buffer::new(&memory, request(40 * MIB)).unwrap();
    assert_eq!(memory.fallbacks(), 1);
}

#[test]
fn the_allocation_count_is_never_passed() {
    let gpu = Gpu::new(Profile {
        requires_dedication: true,
        ..Profile::worst_legal()
    });
    let context = gpu.context();
    let make = || buffer(&context, Intent::Device, 16);
    let mut buffers: Vec<_> = (0..4096).map(|_| make().unwrap()).collect();
    assert_fails!(make(), VulkanError::TooManyAllocations { limit: 4096, .. });
    buffers.pop();
    make().unwrap();
}

#[test]
fn shared_blocks_keep_to_the_budget_too() {
    let gpu = Gpu::new(Profile {
        budget: Some(10 * MIB),
        ..Profile::worst_legal()
    });
    let context = gpu.context();
    let buffers: Vec<_> = (0..100)
        .map_while(|_| buffer(&context, Intent::Device, MIB / 4).ok())
        .collect();
    assert!((35..40).contains(&buffers.len()), "{}", buffers.len());
    let held: u64 = gpu.ledger(|ledger| ledger.memories.values().map(|memory| memory.size).sum());
    assert!(held <= 10 * MIB, "{held}");
}
