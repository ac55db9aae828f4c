//! `--backend vulkan`.

use alloc_core::{Allocator, Buffer, DataType, Storage, Tensor};
use alloc_profiling::{Loaded, Trace};
use alloc_vulkan::{BufferOptions, Context, Intent, VulkanAddress, VulkanAllocator};

use super::Options;
use super::contents::{Contents, Pattern};
use super::report::Report;
use crate::failure::Failure;

pub(super) fn run(loaded: &Loaded<Trace>, options: &Options) -> Result<Report, Failure> {
    let unusable = |error| Failure::unusable("--backend vulkan", error);
    let context = Context::open().map_err(unusable)?;
    let upstream =
        VulkanAllocator::new(&context, BufferOptions::new(Intent::Device)).map_err(unusable)?;
    super::run_over(upstream, &DevicePattern(context), loaded, options)
}

/// Uploads, and later downloads and compares, every byte of device memory.
struct DevicePattern(Context);

impl<A: Allocator<Address = VulkanAddress>> Contents<A> for DevicePattern {
    const CHECKS: bool = true;
    type Filled = Tensor<A>;

    fn fill(&self, buffer: Buffer<A>, pattern: Pattern) -> Result<Tensor<A>, String> {
        let size = buffer.size();
        let tensor = Storage::from(buffer)
            .tensor(0, &[size], DataType::U8)
            .map_err(|error| error.to_string())?;
        let mut bytes = vec![0; usize::try_from(size).map_err(|error| error.to_string())?];
        pattern.write(&mut bytes);
        let uploaded = self.0.upload(&tensor, &bytes);
        uploaded.map_err(|error| error.to_string())?;
        Ok(tensor)
    }

    fn compare(&self, tensor: &Tensor<A>, pattern: Pattern) -> Result<(), String> {
        let bytes = self.0.download::<u8>(tensor);
        pattern.compare(&bytes.map_err(|error| error.to_string())?)
    }
}
