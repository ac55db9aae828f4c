//! Scoped allocators over the pool.
#![cfg(all(feature = "pool", feature = "scoped"))]

use std::thread;

use tensor_alloc::pool::SharedPool;
use tensor_alloc::scoped::{Fields, ScopedManager};
use tensor_alloc::{Allocator, Buffer, DataType, Host};

#[test]
fn threads_fuse_their_fields_in_one_reused_block() {
    let (pool, manager) = (SharedPool::new(Host::new()), ScopedManager::new("cpu"));
    let fields = Fields::populate(0, [[500], [9], [70]], DataType::U32, pool.properties()).unwrap();
    for step in 0..20 {
        let backing = Buffer::new(&pool, fields.request()).unwrap();
        let scope = manager.add(step, backing, "sum", &fields).unwrap();
        let produce = |id| {
            let part = manager
                .container(step)
                .instance(id)
                .unwrap()
                .take()
                .unwrap();
            part.fill(id).unwrap();
            part
        };
        let parts = thread::scope(|threads| {
            let running = [1, 2, 3].map(|id| threads.spawn(move || produce(id)));
            running.map(|producer| producer.join().unwrap())
        });
        let fused = scope.concat(&mut parts.into()).unwrap();
        fused
            .tensor()
            .write::<u32>()
            .unwrap()
            .iter_mut()
            .for_each(|value| *value *= 2);
        let sum = |part: &tensor_alloc::Tensor<_>| part.read::<u32>().unwrap().iter().sum::<u32>();
        assert!(fused.split().iter().map(sum).eq([1000, 36, 420]));
        assert_eq!(sum(fused.tensor()), 1456);
        manager.cleanup(step);
    }
    assert_eq!((pool.stats().live, pool.stats().upstream_calls), (0, 1));
}
