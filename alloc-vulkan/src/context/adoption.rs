//! A device that the user has made, and what it was made with.
#![forbid(unsafe_code)]

use std::ffi::CStr;
use std::fmt;

use ash::{ext, khr, vk};

/// A device for [`Context::adopt`](crate::Context::adopt). Vulkan cannot be asked what a device
/// was created with, so this says it.
#[derive(Clone)]
#[must_use]
pub struct Adoption {
    pub(crate) instance: ash::Instance,
    pub(crate) physical_device: vk::PhysicalDevice,
    pub(crate) device: ash::Device,
    pub(super) api_version: u32,
    pub(super) dedicated_extensions: bool,
    pub(super) budget_extension: bool,
    pub(crate) device_address: bool,
    pub(crate) timelines: bool,
    pub(super) usage: vk::BufferUsageFlags,
    pub(super) queue: Option<(u32, vk::Queue)>,
    pub(crate) id: i32,
}

impl Adoption {
    /// A device with no extension, feature or queue. `api_version` is the instance's.
    pub fn new(
        instance: ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: ash::Device,
        api_version: u32,
    ) -> Self {
        Self {
            instance,
            physical_device,
            device,
            api_version,
            dedicated_extensions: false,
            budget_extension: false,
            device_address: false,
            timelines: false,
            usage: vk::BufferUsageFlags::empty(),
            queue: None,
            id: 0,
        }
    }

    /// The device's enabled extensions. Those that matter are the memory budget and, on Vulkan
    /// 1.0, the two for dedicated allocation.
    pub fn extensions(mut self, enabled: &[&CStr]) -> Self {
        let dedicated = [
            khr::dedicated_allocation::NAME,
            khr::get_memory_requirements2::NAME,
        ];
        self.dedicated_extensions = dedicated.iter().all(|name| enabled.contains(name));
        self.budget_extension = enabled.contains(&ext::memory_budget::NAME);
        self
    }

    /// Whether Vulkan 1.2's `bufferDeviceAddress` is enabled.
    pub fn buffer_device_address(self, enabled: bool) -> Self {
        Self {
            device_address: enabled,
            ..self
        }
    }

    /// Whether Vulkan 1.2's `timelineSemaphore` is enabled.
    pub fn timeline_semaphores(self, enabled: bool) -> Self {
        Self {
            timelines: enabled,
            ..self
        }
    }

    /// The usage flags of enabled extensions, which buffers may then have in any combination.
    pub fn buffer_usage(self, usage: vk::BufferUsageFlags) -> Self {
        Self { usage, ..self }
    }

    /// A queue that can copy, for uploads, downloads and waits.
    pub fn queue(self, family: u32, queue: vk::Queue) -> Self {
        Self {
            queue: Some((family, queue)),
            ..self
        }
    }

    /// The id in the allocators' [`Device`](alloc_core::Device). The default is zero.
    pub fn device_id(self, id: i32) -> Self {
        Self { id, ..self }
    }
}

impl fmt::Debug for Adoption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adoption")
            .field("device", &self.device.handle())
            .finish_non_exhaustive()
    }
}
