//! Models of the registry.

use std::sync::Arc;

use alloc_core::conformance::{MockAddress, MockDevice};
use alloc_core::{Device, HostAddress};
use alloc_pool::{AllocatorKind, MemoryManager, PoolOptions};
use loom::thread;

#[test]
fn two_threads_create_one_entry() {
    loom::model(|| {
        let manager = Arc::new(MemoryManager::new());
        let create = move || {
            manager
                .get_or_create::<HostAddress>(Device::CPU, AllocatorKind::Pooled)
                .unwrap()
        };
        let other = thread::spawn(create.clone());
        let ours = create();
        assert_eq!(ours, other.join().unwrap());
        assert_eq!(ours, create());
    });
}

#[test]
fn creation_races_a_back_ends_registration() {
    loom::model(|| {
        let manager = Arc::new(MemoryManager::new());
        let device = manager
            .register(MockDevice::new(4096), PoolOptions::new())
            .unwrap();
        let theirs = manager.clone();
        let other = thread::spawn(move || {
            theirs.register_allocator(AllocatorKind::Naive, MockDevice::new(4096))
        });
        let fetched = manager
            .get_or_create::<MockAddress>(device, AllocatorKind::Naive)
            .unwrap();
        if let Ok(registered) = other.join().unwrap() {
            assert_eq!(registered, fetched);
        }
        assert_eq!(manager.get(device, AllocatorKind::Naive), Ok(fetched));
    });
}
