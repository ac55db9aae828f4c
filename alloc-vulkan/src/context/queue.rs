//! The context's queue, and one-shot submissions to it.

use ash::vk;

pub(super) struct Queue {
    pub(super) handle: vk::Queue,
    family: u32,
    /// Each is null until the first submission makes it.
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
}

impl Queue {
    pub(super) fn new((family, handle): (u32, vk::Queue)) -> Self {
        Self {
            handle,
            family,
            pool: vk::CommandPool::null(),
            commands: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
        }
    }

    /// # Safety
    ///
    /// The queue is `device`'s.
    unsafe fn prepare(&mut self, device: &ash::Device) -> Result<(), vk::Result> {
        // SAFETY: every handle is this device's, and no submission is pending.
        unsafe {
            if self.pool == vk::CommandPool::null() {
                let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
                self.pool = device.create_command_pool(&info, None)?;
            }
            if self.commands == vk::CommandBuffer::null() {
                let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool);
                self.commands = device.allocate_command_buffers(&info.command_buffer_count(1))?[0];
            }
            if self.fence == vk::Fence::null() {
                self.fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
            }
            device.reset_fences(&[self.fence])?;
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())
        }
    }

    /// Returns only when the work has finished or cannot run.
    ///
    /// # Safety
    ///
    /// The queue is `device`'s, and `record` records valid commands.
    pub(super) unsafe fn submit(
        &mut self,
        device: &ash::Device,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<(), vk::Result> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        // SAFETY: the caller's promise. The command buffer is reset, and is ours alone.
        unsafe {
            self.prepare(device)?;
            let commands = [self.commands];
            let barrier = |stage, access| {
                let barrier = vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE);
                let barriers = [
                    barrier.dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | access)
                ];
                let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | stage);
                device.cmd_pipeline_barrier(
                    commands[0],
                    from,
                    to,
                    vk::DependencyFlags::empty(),
                    &barriers,
                    &[],
                    &[],
                );
            };
            let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
            device.begin_command_buffer(
                commands[0],
                &vk::CommandBufferBeginInfo::default().flags(once),
            )?;
            barrier(Stage::empty(), Access::empty());
            record(commands[0]);
            barrier(Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
            device.end_command_buffer(commands[0])?;
            device.queue_submit(
                self.handle,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                self.fence,
            )?;
            // The caller frees what the work uses, so a failed wait must not end this call.
            loop {
                match device.wait_for_fences(&[self.fence], true, u64::MAX) {
                    outcome @ (Ok(()) | Err(vk::Result::ERROR_DEVICE_LOST)) => return outcome,
                    Err(_) => std::thread::sleep(std::time::Duration::from_millis(1)),
                }
            }
        }
    }

    /// # Safety
    ///
    /// The queue is `device`'s, and is not used again.
    pub(super) unsafe fn destroy(&mut self, device: &ash::Device) {
        // SAFETY: no submission is pending, and null handles are ignored.
        unsafe {
            device.destroy_fence(self.fence, None);
            device.destroy_command_pool(self.pool, None);
        }
    }
}
