//! Functions that stand between the code under test and the real driver.
//!
//! Each is called under the contract of the Vulkan function that it replaces, which makes its
//! pointers valid and its own call to the driver legal.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the one contract above covers every body"
)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr, slice};

use alloc_vulkan::ash::vk;

use super::ledger::{Binding, Ledger, Memory, Shadow};

thread_local! {
    /// The ledger of this thread's test.
    pub(super) static LEDGER: RefCell<Option<Ledger>> = const { RefCell::new(None) };
}

const FAILURE: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
type Callbacks<'a> = *const vk::AllocationCallbacks<'a>;

pub(super) fn with<T>(action: impl FnOnce(&mut Ledger) -> T) -> T {
    LEDGER.with_borrow_mut(|ledger| action(ledger.as_mut().expect("a `Gpu` on this thread")))
}

/// The wrapper for the function `name`, or else `real`. What the driver lacks stays absent.
pub(super) fn wrap(name: &CStr, real: vk::PFN_vkVoidFunction) -> *const c_void {
    let Some(real) = real else { return ptr::null() };
    let name = name.to_str().unwrap_or_default();
    match name.trim_end_matches("KHR") {
        "vkGetDeviceProcAddr" => device_function as _,
        "vkGetPhysicalDeviceProperties" => properties as _,
        "vkGetPhysicalDeviceProperties2" => properties2 as _,
        "vkGetPhysicalDeviceMemoryProperties" => memory_properties as _,
        "vkGetPhysicalDeviceMemoryProperties2" => memory_properties2 as _,
        "vkGetBufferMemoryRequirements" => requirements as _,
        "vkGetBufferMemoryRequirements2" => requirements2 as _,
        "vkCreateBuffer" => create_buffer as _,
        "vkDestroyBuffer" => destroy_buffer as _,
        "vkAllocateMemory" => allocate_memory as _,
        "vkFreeMemory" => free_memory as _,
        "vkBindBufferMemory" => bind as _,
        "vkBindBufferMemory2" => bind2 as _,
        "vkMapMemory" => map as _,
        "vkFlushMappedMemoryRanges" => synchronise::<true> as _,
        "vkInvalidateMappedMemoryRanges" => synchronise::<false> as _,
        plain => plain_wrapper(plain).unwrap_or(real as _),
    }
}

/// Wrappers that only count, and fail on demand.
macro_rules! plain_wrappers {
    ($($name:literal $table:ident $function:ident($($argument:ident: $kind:ty),*);)*) => {
        fn plain_wrapper(name: &str) -> Option<*const c_void> {
            $(unsafe extern "system" fn $function($($argument: $kind),*) -> vk::Result {
                let real = with(|l| (!l.fails($name)).then_some(l.device.$table().$function));
                real.map_or(FAILURE, |real| real($($argument),*))
            })*
            match name {
                $($name => Some($function as _),)*
                _ => None,
            }
        }
    };
}

plain_wrappers! {
    "vkCreateBufferView" fp_v1_0 create_buffer_view(device: vk::Device,
        info: *const vk::BufferViewCreateInfo<'_>, host: Callbacks<'_>, out: *mut vk::BufferView);
    "vkCreateCommandPool" fp_v1_0 create_command_pool(device: vk::Device,
        info: *const vk::CommandPoolCreateInfo<'_>, host: Callbacks<'_>, out: *mut vk::CommandPool);
    "vkCreateFence" fp_v1_0 create_fence(device: vk::Device,
        info: *const vk::FenceCreateInfo<'_>, host: Callbacks<'_>, out: *mut vk::Fence);
    "vkCreateSemaphore" fp_v1_0 create_semaphore(device: vk::Device,
        info: *const vk::SemaphoreCreateInfo<'_>, host: Callbacks<'_>, out: *mut vk::Semaphore);
    "vkAllocateCommandBuffers" fp_v1_0 allocate_command_buffers(device: vk::Device,
        info: *const vk::CommandBufferAllocateInfo<'_>, out: *mut vk::CommandBuffer);
    "vkResetCommandPool" fp_v1_0 reset_command_pool(device: vk::Device, pool: vk::CommandPool,
        flags: vk::CommandPoolResetFlags);
    "vkResetFences" fp_v1_0 reset_fences(device: vk::Device, count: u32, fences: *const vk::Fence);
    "vkBeginCommandBuffer" fp_v1_0 begin_command_buffer(commands: vk::CommandBuffer,
        info: *const vk::CommandBufferBeginInfo<'_>);
    "vkEndCommandBuffer" fp_v1_0 end_command_buffer(commands: vk::CommandBuffer);
    "vkQueueSubmit" fp_v1_0 queue_submit(queue: vk::Queue, count: u32,
        info: *const vk::SubmitInfo<'_>, fence: vk::Fence);
    "vkWaitForFences" fp_v1_0 wait_for_fences(device: vk::Device, count: u32,
        fences: *const vk::Fence, all: vk::Bool32, timeout: u64);
    "vkQueueWaitIdle" fp_v1_0 queue_wait_idle(queue: vk::Queue);
    "vkDeviceWaitIdle" fp_v1_0 device_wait_idle(device: vk::Device);
    "vkWaitSemaphores" fp_v1_2 wait_semaphores(device: vk::Device,
        info: *const vk::SemaphoreWaitInfo<'_>, timeout: u64);
    "vkGetSemaphoreCounterValue" fp_v1_2 get_semaphore_counter_value(device: vk::Device,
        semaphore: vk::Semaphore, out: *mut u64);
}

/// The structure of type `T` in a `p_next` chain.
unsafe fn chained<T: vk::TaggedStructure>(first: *const c_void) -> Option<*mut T> {
    let mut next = first as *mut vk::BaseOutStructure<'_>;
    while !next.is_null() && (*next).s_type != T::STRUCTURE_TYPE {
        next = (*next).p_next;
    }
    (!next.is_null()).then_some(next.cast())
}

unsafe extern "system" fn device_function(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let real = with(|l| l.instance.get_device_proc_addr(device, name));
    mem::transmute(wrap(CStr::from_ptr(name), real))
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    with(|l| {
        out.write(l.instance.get_physical_device_properties(physical));
        if l.profile.is_emulated() {
            let limits = &mut (*out).limits;
            limits.max_memory_allocation_count = l.profile.max_allocations;
            limits.max_storage_buffer_range = limits
                .max_storage_buffer_range
                .min(l.profile.max_storage_range);
            limits.non_coherent_atom_size = l.profile.atom;
            for alignment in [
                &mut limits.min_storage_buffer_offset_alignment,
                &mut limits.min_uniform_buffer_offset_alignment,
                &mut limits.min_texel_buffer_offset_alignment,
            ] {
                *alignment = l.profile.offset_alignment.max(*alignment);
            }
        }
    });
}

unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    with(|l| {
        l.instance
            .get_physical_device_properties2(physical, &mut *out);
        let sizes = chained::<vk::PhysicalDeviceMaintenance3Properties<'_>>((*out).p_next);
        if let Some(sizes) = sizes.filter(|_| l.profile.is_emulated()) {
            (*sizes).max_memory_allocation_size = l.profile.max_allocation;
        }
    });
    properties(physical, &raw mut (*out).properties);
}

unsafe extern "system" fn memory_properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    with(|l| {
        out.write(l.instance.get_physical_device_memory_properties(physical));
        if l.profile.is_emulated() {
            let out = &mut *out;
            out.memory_heap_count = l.profile.heaps.len() as u32;
            out.memory_type_count = l.profile.types.len() as u32;
            for (heap, &(size, local)) in out.memory_heaps.iter_mut().zip(&l.profile.heaps) {
                *heap = vk::MemoryHeap {
                    size,
                    flags: vk::MemoryHeapFlags::from_raw(local.into()),
                };
            }
            for (kind, &(flags, heap_index)) in out.memory_types.iter_mut().zip(&l.profile.types) {
                let property_flags = vk::MemoryPropertyFlags::from_raw(flags);
                *kind = vk::MemoryType {
                    property_flags,
                    heap_index,
                };
            }
        }
    });
}

unsafe extern "system" fn memory_properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties2<'_>,
) {
    memory_properties(physical, &raw mut (*out).memory_properties);
    if let Some(budget) = chained::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'_>>((*out).p_next)
    {
        with(|l| {
            l.require(l.profile.budget.is_some(), "a budget needs its extension");
            for heap in 0..l.profile.heaps.len() {
                (*budget).heap_budget[heap] = l.profile.budget.unwrap_or(0);
                (*budget).heap_usage[heap] = l.used(heap as u32);
            }
        });
    }
}

unsafe extern "system" fn requirements(
    _: vk::Device,
    buffer: vk::Buffer,
    out: *mut vk::MemoryRequirements,
) {
    out.write(with(|l| l.needs(buffer)));
}

unsafe extern "system" fn requirements2(
    _: vk::Device,
    info: *const vk::BufferMemoryRequirementsInfo2<'_>,
    out: *mut vk::MemoryRequirements2<'_>,
) {
    with(|l| {
        let is_core = l.profile.api_version >= vk::API_VERSION_1_1;
        l.require(
            is_core || l.profile.dedication_extensions,
            "Vulkan 1.0 needs the extensions",
        );
        if !l.profile.is_emulated() {
            return l.device.get_buffer_memory_requirements2(&*info, &mut *out);
        }
        (*out).memory_requirements = l.needs((*info).buffer);
        if let Some(wish) = chained::<vk::MemoryDedicatedRequirements<'_>>((*out).p_next) {
            let required = l.profile.requires_dedication;
            (*wish).requires_dedicated_allocation = required.into();
            (*wish).prefers_dedicated_allocation =
                (required || l.profile.prefers_dedication).into();
        }
    });
}

unsafe extern "system" fn create_buffer(
    device: vk::Device,
    info: *const vk::BufferCreateInfo<'_>,
    host: Callbacks<'_>,
    out: *mut vk::Buffer,
) -> vk::Result {
    with(|l| {
        if l.fails("vkCreateBuffer") {
            return FAILURE;
        }
        let result = (l.device.fp_v1_0().create_buffer)(device, info, host, out);
        if result == vk::Result::SUCCESS {
            let (size, memory) = ((*info).size, vk::DeviceMemory::null());
            l.buffers.insert(
                *out,
                Binding {
                    size,
                    memory,
                    offset: 0,
                },
            );
        }
        result
    })
}

unsafe extern "system" fn destroy_buffer(_: vk::Device, buffer: vk::Buffer, host: Callbacks<'_>) {
    with(|l| {
        l.buffers.remove(&buffer);
        l.device.destroy_buffer(buffer, host.as_ref());
    });
}

unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    host: Callbacks<'_>,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    let mut info = *info;
    let dedication = chained::<vk::MemoryDedicatedAllocateInfo<'_>>(info.p_next);
    let memory = Memory {
        size: info.allocation_size,
        type_index: info.memory_type_index,
        dedicated_to: dedication.map(|dedication| (*dedication).buffer),
        shadow: None,
    };
    with(|l| {
        if l.fails("vkAllocateMemory") || (l.profile.is_emulated() && !l.admits(&memory)) {
            return FAILURE;
        }
        if l.profile.is_emulated() {
            info.memory_type_index = l.real_type;
            if let Some(buffer) = memory.dedicated_to {
                info.allocation_size = l.real_needs(buffer).size;
            }
        }
        let result = (l.device.fp_v1_0().allocate_memory)(device, &info, host, out);
        if result == vk::Result::SUCCESS {
            l.memories.insert(*out, memory);
        }
        result
    })
}

unsafe extern "system" fn free_memory(
    _: vk::Device,
    memory: vk::DeviceMemory,
    host: Callbacks<'_>,
) {
    with(|l| {
        l.memories.remove(&memory);
        l.device.free_memory(memory, host.as_ref());
    });
}

unsafe extern "system" fn bind(
    device: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    with(|l| {
        if l.fails("vkBindBufferMemory") {
            return FAILURE;
        }
        l.bind(buffer, memory, offset);
        (l.device.fp_v1_0().bind_buffer_memory)(device, buffer, memory, offset)
    })
}

unsafe extern "system" fn bind2(
    device: vk::Device,
    count: u32,
    info: *const vk::BindBufferMemoryInfo<'_>,
) -> vk::Result {
    slice::from_raw_parts(info, count as usize)
        .iter()
        .map(|info| bind(device, info.buffer, info.memory, info.memory_offset))
        .find(|result| *result != vk::Result::SUCCESS)
        .unwrap_or(vk::Result::SUCCESS)
}

unsafe extern "system" fn map(
    device: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    flags: vk::MemoryMapFlags,
    out: *mut *mut c_void,
) -> vk::Result {
    with(|l| {
        if l.fails("vkMapMemory") {
            return vk::Result::ERROR_MEMORY_MAP_FAILED;
        }
        let result = (l.device.fp_v1_0().map_memory)(device, memory, offset, size, flags, out);
        if l.profile.is_emulated() && result == vk::Result::SUCCESS {
            let flags = l.profile.types[l.memories[&memory].type_index as usize].0;
            l.require(flags & 2 != 0, "only host-visible memory is mapped");
            l.require(offset == 0, "the emulation maps from the start");
            if let Some(memory) = l.memories.get_mut(&memory).filter(|_| flags & 4 == 0) {
                let mut storage = vec![0_u8; memory.size as usize + 4096];
                let host = storage
                    .as_mut_ptr()
                    .add(storage.as_ptr().align_offset(4096));
                let device = out.replace(host.cast()).cast();
                memory.shadow = Some(Shadow {
                    device,
                    host,
                    _storage: storage,
                });
            }
        }
        result
    })
}

unsafe extern "system" fn synchronise<const FLUSH: bool>(
    device: vk::Device,
    count: u32,
    ranges: *const vk::MappedMemoryRange<'_>,
) -> vk::Result {
    with(|l| {
        let table = l.device.fp_v1_0();
        let (name, real) = match FLUSH {
            true => (
                "vkFlushMappedMemoryRanges",
                table.flush_mapped_memory_ranges,
            ),
            false => (
                "vkInvalidateMappedMemoryRanges",
                table.invalidate_mapped_memory_ranges,
            ),
        };
        if l.fails(name) {
            return FAILURE;
        }
        if !l.profile.is_emulated() {
            return real(device, count, ranges);
        }
        for range in slice::from_raw_parts(ranges, count as usize) {
            l.synchronise(range, FLUSH);
        }
        vk::Result::SUCCESS
    })
}
