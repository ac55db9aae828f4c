//! Host access to buffers and tensors. Emulated non-coherent memory loses what is not flushed.

use alloc_core::{Buffer, DataType, Storage, Tensor};
use alloc_vulkan::ash::vk;
use alloc_vulkan::{BufferOptions, Intent, VulkanAllocator, VulkanBuffer, VulkanError};

use crate::harness::{Gpu, Profile};
use crate::{allocator, assert_fails, buffer, request};

#[test]
fn the_device_sees_writes_and_the_host_sees_results() {
    for profile in Profile::all() {
        let gpu = Gpu::new(profile);
        let context = gpu.context();
        let [mut source, mut target] =
            [(); 2].map(|()| buffer(&context, Intent::Readback, 1000).unwrap());
        source.write(0, &[7_u32; 125]).unwrap();
        source.map_mut::<u32>(500..1000).unwrap().fill(9);
        let (from, to, region) = (
            source.handle(),
            target.handle(),
            [vk::BufferCopy::default().size(1000)],
        );
        // SAFETY: both buffers are that long, and outlive the work.
        unsafe {
            context.submit(|commands| gpu.device.cmd_copy_buffer(commands, from, to, &region))
        }
        .unwrap();
        let mut middle = [0_u32; 2];
        target.read_into(496, &mut middle).unwrap();
        assert_eq!(middle, [7, 9]);
        assert_eq!(
            target.map::<u32>(0..1000).unwrap(),
            [[7; 125], [9; 125]].concat()
        );
    }
}

#[test]
fn a_flush_covers_whole_atoms_and_no_more() {
    let gpu = Gpu::new(Profile::adreno_like());
    let context = gpu.context();
    let _neighbour = buffer(&context, Intent::Readback, 10).unwrap();
    let mut written = buffer(&context, Intent::Readback, 0x400).unwrap();
    written.write(0x203, &[1_u8; 10]).unwrap();
    let (start, last) = gpu.ledger(|l| (l.buffers[&written.handle()].offset, l.ranges.pop()));
    assert_eq!(last, Some((start + 0x200, start + 0x240)));
}

#[test]
fn neighbours_share_no_atom() {
    let gpu = Gpu::new(Profile {
        atom: 256,
        ..Profile::adreno_like()
    });
    let context = gpu.context();
    for made in [(); 4].map(|()| buffer(&context, Intent::Readback, 10).unwrap()) {
        assert_eq!(gpu.ledger(|l| l.buffers[&made.handle()].offset) % 256, 0);
    }
    let range = Buffer::new(allocator(&context, Intent::Readback), request(1)).unwrap();
    assert!(alloc_core::Allocator::properties(range.allocator()).min_alignment() >= 256);
}

#[test]
fn a_partial_write_keeps_what_the_device_wrote_in_the_same_atom() {
    let gpu = Gpu::new(Profile::adreno_like());
    let context = gpu.context();
    let mut shared = buffer(&context, Intent::Readback, 16).unwrap();
    let handle = shared.handle();
    // SAFETY: the buffer is that long, and outlives the work.
    unsafe { context.submit(|commands| gpu.device.cmd_fill_buffer(commands, handle, 0, 16, 5)) }
        .unwrap();
    shared.write(4, &[1_u32]).unwrap();
    assert_eq!(shared.map::<u32>(0..16).unwrap(), [5, 1, 5, 5]);
}

#[test]
fn bad_access_is_an_error() {
    let gpu = Gpu::new(Profile::worst_legal());
    let context = gpu.context();
    let mut hidden = buffer(&context, Intent::Device, 64).unwrap();
    assert_fails!(hidden.write(0, &[0_u8]), VulkanError::NotMapped);
    let mut mapped = buffer(&context, Intent::Readback, 64).unwrap();
    for offset in [61, 64, u64::MAX] {
        assert_fails!(
            mapped.write(offset, &[0_u32]),
            VulkanError::OutOfBounds { .. }
        );
        assert_fails!(
            mapped.read_into(offset, &mut [0_u32]),
            VulkanError::OutOfBounds { .. }
        );
    }
    assert_fails!(mapped.map::<u32>(1..5), VulkanError::Slice(_));
    assert_fails!(mapped.map_mut::<u32>(0..6), VulkanError::Slice(_));
    assert!(mapped.map_mut::<u32>(64..64).unwrap().is_empty());
}

#[test]
fn tensors_make_the_round_trip_on_every_device() {
    for profile in Profile::all() {
        let gpu = Gpu::new(profile);
        let context = gpu.context();
        for intent in [Intent::Device, Intent::Upload, Intent::Readback] {
            for len in [0, 1, 77, 100_003] {
                let tensor =
                    Tensor::new(allocator(&context, intent), &[len], DataType::U8).unwrap();
                let values: Vec<_> = (0..len).map(|index| (index % 251) as u8).collect();
                context.upload(&tensor, &values).unwrap();
                assert_eq!(context.download::<u8>(&tensor).unwrap(), values);
            }
        }
    }
}

#[test]
fn a_view_changes_only_its_own_bytes() {
    let gpu = Gpu::new(Profile::worst_legal());
    let context = gpu.context();
    for intent in [Intent::Device, Intent::Readback] {
        let storage = Storage::new(allocator(&context, intent), request(1024)).unwrap();
        let whole = storage.tensor(0, &[256], DataType::F32).unwrap();
        context.upload(&whole, &[1.0_f32; 256]).unwrap();
        context
            .upload(
                &storage.tensor(256, &[2], DataType::F32).unwrap(),
                &[2.0_f32; 2],
            )
            .unwrap();
        let (mut found, mut expected) = ([0.0_f32; 256], [1.0; 256]);
        context.download_into(&whole, &mut found).unwrap();
        expected[64..66].fill(2.0);
        assert_eq!(found, expected);
    }
}

#[test]
fn only_unmapped_tensors_need_the_queue() {
    let gpu = Gpu::new(Profile::intel_like());
    let context = gpu.context_without_queue();
    let mapped = BufferOptions::new(Intent::Device).mapped(true);
    assert!(VulkanBuffer::new(&context, mapped, 4).unwrap().is_mapped());
    let tensor = Tensor::new(
        VulkanAllocator::new(&context, mapped).unwrap(),
        &[1],
        DataType::F32,
    )
    .unwrap();
    context.upload(&tensor, &[3.0_f32]).unwrap();
    assert_eq!(context.download::<f32>(&tensor).unwrap(), [3.0]);
    let hidden = Tensor::new(allocator(&context, Intent::Device), &[1], DataType::F32).unwrap();
    assert_fails!(context.upload(&hidden, &[3.0_f32]), VulkanError::NoQueue);
}

#[test]
fn a_transfer_refuses_the_wrong_length_or_type_and_another_contexts_tensor() {
    let gpu = Gpu::new(Profile::real());
    let (context, other) = (gpu.context(), gpu.context());
    let tensor = Tensor::new(allocator(&context, Intent::Device), &[2], DataType::F32).unwrap();
    context.upload(&tensor, &[1.0_f32; 2]).unwrap();
    assert!(context.upload(&tensor, &[0.0_f32; 3]).is_err());
    assert!(context.download_into(&tensor, &mut [0.0_f32; 1]).is_err());
    for refused in [
        context.upload(&tensor, &[1, 2]),
        context.upload(&tensor, &[1.0]),
        context.download::<u8>(&tensor).map(drop),
        context.download_into(&tensor, &mut [0, 0]),
    ] {
        assert_fails!(
            refused,
            VulkanError::Tensor(alloc_core::TensorError::DataType { .. })
        );
    }
    let bytes = context.download_bytes(&tensor).unwrap();
    assert_eq!(bytes, 1.0_f32.to_ne_bytes().repeat(2));
    context.upload_bytes(&tensor, &bytes).unwrap();
    assert_fails!(
        other.upload(&tensor, &[0.0_f32; 2]),
        VulkanError::ForeignAddress
    );
    assert_eq!(context.download::<f32>(&tensor).unwrap(), [1.0; 2]);
}

#[test]
fn a_tensor_beyond_the_cache_is_staged_in_pieces() {
    let gpu = Gpu::new(Profile::worst_legal());
    let context = gpu.context();
    context.set_cache_limit(1 << 16);
    let tensor = Tensor::new(
        allocator(&context, Intent::Device),
        &[50_000],
        DataType::U32,
    )
    .unwrap();
    let values: Vec<u32> = (0..50_000).collect();
    context.upload(&tensor, &values).unwrap();
    assert_eq!(gpu.count("vkQueueSubmit"), 4);
    assert_eq!(context.download::<u32>(&tensor).unwrap(), values);
}
