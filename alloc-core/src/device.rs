//! Devices, numbered as DLPack numbers them.
#![forbid(unsafe_code)]

use core::fmt;

/// A kind of device. The number is DLPack's `DLDeviceType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceKind(pub i32);

macro_rules! device_kinds {
    ($($(#[$doc:meta])* $constant:ident = $code:literal, $name:literal;)*) => {
        impl DeviceKind {
            $($(#[$doc])* pub const $constant: Self = Self($code);)*
        }

        impl fmt::Display for DeviceKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($code => f.write_str($name),)*
                    code => write!(f, "device{code}"),
                }
            }
        }
    };
}

device_kinds! {
    /// The host.
    CPU = 1, "cpu";
    /// A CUDA GPU.
    CUDA = 2, "cuda";
    /// Host memory that CUDA has pinned.
    CUDA_HOST = 3, "cuda_host";
    /// An OpenCL device.
    OPENCL = 4, "opencl";
    /// A Vulkan device.
    VULKAN = 7, "vulkan";
    /// An Apple GPU.
    METAL = 8, "metal";
    /// A Verilog simulator.
    VPI = 9, "vpi";
    /// A ROCm GPU.
    ROCM = 10, "rocm";
    /// Host memory that ROCm has pinned.
    ROCM_HOST = 11, "rocm_host";
    /// A device that its back end defines.
    EXTENSION = 12, "extension";
    /// CUDA's managed memory.
    CUDA_MANAGED = 13, "cuda_managed";
    /// A oneAPI device.
    ONE_API = 14, "oneapi";
    /// A WebGPU device.
    WEBGPU = 15, "webgpu";
    /// A Hexagon DSP.
    HEXAGON = 16, "hexagon";
    /// A Microsoft MAIA accelerator.
    MAIA = 17, "maia";
    /// An AWS Trainium accelerator.
    TRAINIUM = 18, "trainium";
}

/// One device of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device {
    /// What it is.
    pub kind: DeviceKind,
    /// Which one of its kind it is.
    pub id: i32,
}

impl Device {
    /// The host.
    pub const CPU: Self = Self::new(DeviceKind::CPU, 0);

    /// Joins a kind and an id.
    pub const fn new(kind: DeviceKind, id: i32) -> Self {
        Self { kind, id }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.id)
    }
}
