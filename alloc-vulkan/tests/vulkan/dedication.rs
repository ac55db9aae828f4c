//! Dedicated allocations, and what a buffer says of them.

use alloc_vulkan::ash::vk;
use alloc_vulkan::{Dedication, Intent};

use crate::buffer;
use crate::harness::{Gpu, MIB, Profile};

/// What a buffer reports, checked against what the driver saw.
fn dedication(profile: Profile, size: u64) -> Dedication {
    let gpu = Gpu::new(profile);
    let made = buffer(&gpu.context(), Intent::Device, size).unwrap();
    let owner = gpu.ledger(|l| l.memories[&l.buffers[&made.handle()].memory].dedicated_to);
    let is_asked_for = matches!(
        made.dedication(),
        Dedication::Required | Dedication::Preferred
    );
    assert_eq!(owner.is_some(), is_asked_for);
    let memory = gpu.ledger(|l| l.memories[&l.buffers[&made.handle()].memory].size);
    assert_eq!(memory < size + MIB, made.dedication() != Dedication::Shared);
    made.dedication()
}

#[test]
fn the_drivers_wish_is_honoured_in_core_and_by_extension() {
    for (api_version, dedication_extensions) in [
        (vk::API_VERSION_1_0, true),
        (vk::API_VERSION_1_1, false),
        (vk::API_VERSION_1_2, false),
    ] {
        for (requires_dedication, prefers_dedication, expected) in [
            (true, true, Dedication::Required),
            (false, true, Dedication::Preferred),
            (false, false, Dedication::Shared),
        ] {
            let profile = Profile {
                api_version,
                dedication_extensions,
                requires_dedication,
                prefers_dedication,
                ..Profile::worst_legal()
            };
            assert_eq!(dedication(profile, 1024), expected, "{api_version:x}");
        }
    }
}

#[test]
fn plain_vulkan_1_0_is_never_asked() {
    let profile = Profile {
        api_version: vk::API_VERSION_1_0,
        prefers_dedication: true,
        ..Profile::worst_legal()
    };
    assert_eq!(dedication(profile, 1024), Dedication::Shared);
}

#[test]
fn a_large_buffer_gets_memory_of_its_own() {
    assert_eq!(
        dedication(Profile::worst_legal(), 200 * MIB),
        Dedication::Large
    );
}

#[test]
fn a_preference_gives_way_to_the_allocation_count() {
    let gpu = Gpu::new(Profile {
        prefers_dedication: true,
        max_allocations: 16,
        ..Profile::worst_legal()
    });
    let context = gpu.context();
    let buffers: Vec<_> = (0..40)
        .map(|_| buffer(&context, Intent::Device, 1024).unwrap())
        .collect();
    assert_eq!(buffers[0].dedication(), Dedication::Preferred);
    assert_eq!(buffers[39].dedication(), Dedication::Shared);
}
