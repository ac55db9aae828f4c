//! Each allocator, called as its own documentation tells users to.

use alloc_core::{Allocator, Buffer, Request};
use alloc_vulkan::ash::vk;
use alloc_vulkan::{BufferOptions, Context, VulkanBuffer};
use anyhow::{Context as _, Result};
use gpu_allocator::vulkan as gpu;
use vk_mem::Alloc;

use crate::churn::Contender;

/// The address range of the contenders that manage only offsets.
const RANGE: u32 = 1 << 30;

/// The buffers that every contender makes.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) context: &'a Context,
    pub(crate) usage: vk::BufferUsageFlags,
    pub(crate) memory_type: u32,
}

impl Target<'_> {
    pub(crate) fn options(self) -> BufferOptions {
        BufferOptions::of_type(self.memory_type).usage(self.usage)
    }

    fn buffer_info(self, size: u64) -> vk::BufferCreateInfo<'static> {
        vk::BufferCreateInfo::default().size(size).usage(self.usage)
    }
}

pub(crate) struct OurBuffer<'a>(pub(crate) &'a Context, pub(crate) BufferOptions);

impl Contender for OurBuffer<'_> {
    type Handle = VulkanBuffer;

    fn allocate(&mut self, size: u64) -> Result<VulkanBuffer> {
        Ok(VulkanBuffer::new(self.0, self.1, size)?)
    }
}

/// A pool, and the alignment to ask of it.
pub(crate) struct OurRange<'a, A>(pub(crate) &'a A, pub(crate) u64);

impl<'a, A: Allocator> Contender for OurRange<'a, A> {
    type Handle = Buffer<&'a A>;

    #[inline]
    fn allocate(&mut self, size: u64) -> Result<Self::Handle> {
        Ok(Buffer::new(self.0, Request::new(size, self.1)?)?)
    }
}

pub(crate) struct VkMem<'a> {
    target: Target<'a>,
    allocator: vk_mem::Allocator,
    placement: vk_mem::AllocationCreateInfo,
}

impl<'a> VkMem<'a> {
    pub(crate) fn new(target: Target<'a>) -> Result<Self> {
        let context = target.context;
        let mut info = vk_mem::AllocatorCreateInfo::new(
            context.instance(),
            context.device(),
            context.physical_device(),
        );
        // Below 1.1 it would not ask whether a buffer needs dedicated memory.
        info.vulkan_api_version = vk::API_VERSION_1_1;
        Ok(Self {
            target,
            // SAFETY: the context is borrowed for as long as the allocator lives.
            allocator: unsafe { vk_mem::Allocator::new(info) }?,
            placement: vk_mem::AllocationCreateInfo {
                memory_type_bits: 1 << target.memory_type,
                ..Default::default()
            },
        })
    }
}

impl Contender for VkMem<'_> {
    type Handle = (vk::Buffer, vk_mem::Allocation);

    fn allocate(&mut self, size: u64) -> Result<Self::Handle> {
        let info = self.target.buffer_info(size);
        // SAFETY: the size is not zero, and the usage needs no feature.
        Ok(unsafe { self.allocator.create_buffer(&info, &self.placement) }?)
    }

    unsafe fn free(&mut self, (buffer, mut allocation): Self::Handle) {
        // SAFETY: both are this allocator's, and the device never used them.
        unsafe { self.allocator.destroy_buffer(buffer, &mut allocation) };
    }
}

pub(crate) struct GpuAllocator<'a> {
    target: Target<'a>,
    allocator: gpu::Allocator,
}

impl<'a> GpuAllocator<'a> {
    pub(crate) fn new(target: Target<'a>) -> Result<Self> {
        let allocator = gpu::Allocator::new(&gpu::AllocatorCreateDesc {
            instance: target.context.instance().clone(),
            device: target.context.device().clone(),
            physical_device: target.context.physical_device(),
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: Default::default(),
        })?;
        Ok(Self { target, allocator })
    }
}

impl Contender for GpuAllocator<'_> {
    type Handle = (vk::Buffer, gpu::Allocation);

    fn allocate(&mut self, size: u64) -> Result<Self::Handle> {
        let device = self.target.context.device();
        // SAFETY: the size is not zero, and the usage needs no feature.
        let buffer = unsafe { device.create_buffer(&self.target.buffer_info(size), None) }?;
        // SAFETY: the buffer is this device's.
        let mut requirements = unsafe { device.get_buffer_memory_requirements(buffer) };
        requirements.memory_type_bits &= 1 << self.target.memory_type;
        let allocation = self.allocator.allocate(&gpu::AllocationCreateDesc {
            name: "",
            requirements,
            location: gpu_allocator::MemoryLocation::GpuOnly,
            linear: true,
            allocation_scheme: gpu::AllocationScheme::GpuAllocatorManaged,
        })?;
        // SAFETY: the allocation meets the buffer's requirements.
        unsafe { device.bind_buffer_memory(buffer, allocation.memory(), allocation.offset()) }?;
        Ok((buffer, allocation))
    }

    unsafe fn free(&mut self, (buffer, allocation): Self::Handle) {
        // SAFETY: the buffer is this device's, which never used it.
        unsafe { self.target.context.device().destroy_buffer(buffer, None) };
        let freed = self.allocator.free(allocation);
        freed.expect("the allocation is this allocator's");
    }
}

pub(crate) struct VirtualBlock {
    block: vk_mem::VirtualBlock,
    alignment: u64,
}

impl VirtualBlock {
    pub(crate) fn new(alignment: u64) -> Result<Self> {
        let block = vk_mem::VirtualBlock::new(vk_mem::VirtualBlockCreateInfo {
            size: RANGE.into(),
            ..Default::default()
        })?;
        Ok(Self { block, alignment })
    }
}

impl Contender for VirtualBlock {
    type Handle = (vk_mem::VirtualAllocation, u64);

    #[inline]
    fn allocate(&mut self, size: u64) -> Result<Self::Handle> {
        let info = vk_mem::VirtualAllocationCreateInfo {
            // Whole units leave no slivers of padding for it to keep track of.
            size: (size + self.alignment - 1) & !(self.alignment - 1),
            alignment: self.alignment,
            user_data: 0,
            flags: vk_mem::VirtualAllocationCreateFlags::empty(),
        };
        // SAFETY: the size is not zero, and the alignment is a power of two.
        Ok(unsafe { self.block.allocate(info) }?)
    }

    unsafe fn free(&mut self, (mut allocation, _): Self::Handle) {
        // SAFETY: the allocation is this block's.
        unsafe { self.block.free(&mut allocation) };
    }
}

/// It has no alignment, so it counts in aligned units.
pub(crate) struct OffsetAllocator {
    allocator: offset_allocator::Allocator,
    unit_log2: u32,
}

impl OffsetAllocator {
    pub(crate) fn new(alignment: u64) -> Self {
        let unit_log2 = alignment.ilog2();
        let allocator = offset_allocator::Allocator::new(RANGE >> unit_log2);
        Self {
            allocator,
            unit_log2,
        }
    }
}

impl Contender for OffsetAllocator {
    type Handle = offset_allocator::Allocation;

    #[inline]
    fn allocate(&mut self, size: u64) -> Result<Self::Handle> {
        let units = ((size - 1) >> self.unit_log2) + 1;
        self.allocator
            .allocate(units as u32)
            .context("the range is full")
    }

    unsafe fn free(&mut self, allocation: Self::Handle) {
        self.allocator.free(allocation);
    }
}
