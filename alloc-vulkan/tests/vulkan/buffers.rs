//! The memory type and the properties that a buffer gets.

use alloc_vulkan::ash::vk;
use alloc_vulkan::{BufferOptions, Intent, VulkanBuffer, VulkanError};

use crate::harness::{Gpu, MIB, Profile};
use crate::{assert_fails, buffer};

#[test]
fn each_device_class_gets_the_right_types() {
    for (profile, expected) in [
        (Profile::nvidia_like(), [7, 8, 9]),
        (Profile::amd_like(), [0, 1, 3]),
        (Profile::intel_like(), [0, 1, 2]),
        (Profile::adreno_like(), [0, 0, 1]),
        (Profile::worst_legal(), [0, 1, 2]),
        (
            Profile {
                type_bits: 1,
                ..Profile::adreno_like()
            },
            [0, 0, 0],
        ),
    ] {
        let gpu = Gpu::new(profile);
        let context = gpu.context();
        let wishes = [
            (Intent::Device, MIB),
            (Intent::Upload, 300 * MIB),
            (Intent::Readback, MIB),
        ];
        let types =
            wishes.map(|(intent, size)| buffer(&context, intent, size).unwrap().memory_type());
        assert_eq!(types, expected);
        assert!(buffer(&context, Intent::Uniform, 64).unwrap().is_mapped());
    }
}

#[test]
fn an_explicit_type_is_honoured_or_refused() {
    let gpu = Gpu::new(Profile {
        type_bits: !2,
        ..Profile::amd_like()
    });
    let context = gpu.context();
    let of_type = |index| VulkanBuffer::new(&context, BufferOptions::of_type(index), 64);
    let chosen = of_type(2).unwrap();
    assert_eq!(
        (chosen.memory_type(), chosen.memory_flags().as_raw()),
        (2, 7)
    );
    // Outside the type bits, device-coherent, and absent.
    for index in [1, 4, 8, 32, u32::MAX] {
        assert_fails!(of_type(index), VulkanError::NoMemoryType);
    }
    let hidden = BufferOptions::of_type(0).mapped(true);
    assert_fails!(
        VulkanBuffer::new(&context, hidden, 64),
        VulkanError::NoMemoryType
    );
}

#[test]
fn a_buffer_of_no_bytes_is_legal() {
    let gpu = Gpu::new(Profile::real());
    let empty = buffer(&gpu.context(), Intent::Upload, 0).unwrap();
    assert!(gpu.ledger(|ledger| ledger.buffers[&empty.handle()].size) > 0);
}

#[test]
fn small_buffers_share_memory_and_are_freed_without_a_stall() {
    let gpu = Gpu::new(Profile::worst_legal());
    let context = gpu.context();
    let buffers: Vec<_> = (1..5000)
        .map(|size| buffer(&context, Intent::Device, size).unwrap())
        .collect();
    assert!(gpu.count("vkAllocateMemory") < 5);
    drop(buffers);
    assert_eq!(gpu.stalls(), 0);
}

#[test]
fn a_device_address_needs_asking_and_the_feature() {
    let options = BufferOptions::new(Intent::Device).device_address(true);
    {
        let gpu = Gpu::new(Profile::real());
        let context = gpu.context();
        assert_eq!(
            buffer(&context, Intent::Device, 64)
                .unwrap()
                .device_address(),
            None
        );
        let addresses =
            [64, 200 * MIB].map(|size| VulkanBuffer::new(&context, options, size).unwrap());
        assert!(
            addresses
                .iter()
                .all(|buffer| buffer.device_address().unwrap() != 0)
        );
    }
    let gpu = Gpu::new(Profile {
        api_version: vk::API_VERSION_1_1,
        ..Profile::real()
    });
    assert_fails!(
        VulkanBuffer::new(&gpu.context(), options, 64),
        VulkanError::Unsupported(_)
    );
}

#[test]
fn no_usage_flag_reaches_the_driver_without_its_feature() {
    let gpu = Gpu::new(Profile {
        api_version: vk::API_VERSION_1_1,
        ..Profile::real()
    });
    let context = gpu.context();
    for bit in 0..32 {
        let usage = vk::BufferUsageFlags::from_raw(1 << bit);
        let made = VulkanBuffer::new(
            &context,
            BufferOptions::new(Intent::Device).usage(usage),
            64,
        );
        assert_eq!(made.is_ok(), bit < 9, "{usage:?}");
    }
}
