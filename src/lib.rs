//! The memory layer for machine-learning runtimes.
//!
//! This facade re-exports [`alloc_core`] at its root, and each allocator crate as the module of
//! the feature with the same name.
#![no_std]

pub use alloc_core::*;
#[cfg(feature = "page")]
pub use alloc_page as page;
#[cfg(feature = "pool")]
pub use alloc_pool as pool;
#[cfg(feature = "profiling")]
pub use alloc_profiling as profiling;
#[cfg(feature = "scoped")]
pub use alloc_scoped as scoped;
#[cfg(feature = "vulkan")]
pub use alloc_vulkan as vulkan;

/// The examples of the manual, as tests.
#[cfg(all(
    doctest,
    feature = "pool",
    feature = "profiling",
    feature = "allocator-api2-02",
    feature = "conformance"
))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/formats.md")]
    struct Formats;
    #[doc = include_str!("../docs/global.md")]
    struct Global;
    #[doc = include_str!("../docs/interop.md")]
    struct Interop;
    #[doc = include_str!("../docs/manager.md")]
    struct Manager;
    #[doc = include_str!("../docs/planner.md")]
    struct Planner;
    #[doc = include_str!("../docs/tensors.md")]
    struct Tensors;
}
