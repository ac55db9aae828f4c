//! Shows that a range is legal to bind.

use alloc_core::Address;
use alloc_vulkan::VulkanAddress;
use alloc_vulkan::ash::vk;

use super::Gpu;

impl Gpu {
    /// Writes the range to a storage descriptor, for the layer to judge by the real limits, and
    /// checks it against the emulated ones.
    pub(crate) fn bind_as_storage(&self, address: VulkanAddress, size: u64) {
        if self.profile.is_emulated() {
            assert_eq!(address.position() % self.profile.offset_alignment, 0);
            assert!(size <= self.profile.max_storage_range.into());
        }
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize {
            ty: kind,
            descriptor_count: 1,
        }];
        let range = [vk::DescriptorBufferInfo {
            buffer: address.buffer(),
            offset: address.position(),
            range: size,
        }];
        let device = &self.device;
        // SAFETY: the objects are made and destroyed here, and the set is never used.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [device.create_descriptor_set_layout(&info, None).unwrap()];
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&info).unwrap()[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(kind)
                .buffer_info(&range);
            device.update_descriptor_sets(&[write], &[]);
            device.destroy_descriptor_pool(pool, None);
            device.destroy_descriptor_set_layout(layouts[0], None);
        }
    }
}
