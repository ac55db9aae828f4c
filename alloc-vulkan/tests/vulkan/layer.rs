//! The harness catches what the other tests rely on it to catch.

use std::mem;

use alloc_core::Buffer;
use alloc_vulkan::Intent;
use alloc_vulkan::ash::vk;

use crate::harness::{Gpu, Profile};
use crate::{allocator, buffer, request};

#[test]
#[should_panic(expected = "VUID-vkDestroyDevice-device")]
fn a_leak_fails_the_test() {
    let gpu = Gpu::new(Profile::real());
    mem::forget(buffer(&gpu.context(), Intent::Device, 64).unwrap());
}

#[test]
#[should_panic(expected = "SYNC-HAZARD")]
fn a_missing_barrier_fails_the_test() {
    let gpu = Gpu::new(Profile::real());
    let context = gpu.context();
    let [first, second] = [(); 2].map(|()| buffer(&context, Intent::Device, 64).unwrap());
    let region = [vk::BufferCopy::default().size(64)];
    // SAFETY: the buffers outlive the work, and nothing reads the result of the race.
    let submitted = unsafe {
        context.submit(|commands| {
            gpu.device
                .cmd_fill_buffer(commands, first.handle(), 0, 64, 1);
            gpu.device
                .cmd_copy_buffer(commands, first.handle(), second.handle(), &region);
        })
    };
    submitted.unwrap();
}

#[test]
#[should_panic(expected = "VUID-VkDescriptorBufferInfo-range")]
fn a_range_past_its_buffer_fails_the_test() {
    let gpu = Gpu::new(Profile::real());
    let range = Buffer::new(allocator(&gpu.context(), Intent::Device), request(256)).unwrap();
    gpu.bind_as_storage(range.address(), 4096);
}
