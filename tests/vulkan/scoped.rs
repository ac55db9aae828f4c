//! Scoped allocators over pooled device memory.

use std::thread;

use tensor_alloc::pool::SharedPool;
use tensor_alloc::scoped::{Fields, Instance, ScopedManager};
use tensor_alloc::vulkan::Intent;
use tensor_alloc::{Address, Allocator, Buffer, DataType};

use crate::harness::{Gpu, Profile};
use crate::memory;

#[test]
fn threads_fuse_bindable_fields_on_every_device() {
    for profile in Profile::all() {
        let gpu = Gpu::new(profile);
        let context = gpu.context();
        let pool = SharedPool::new(memory(&context, Intent::Device));
        let manager = ScopedManager::new("vulkan");
        let fields =
            Fields::populate(0, [[500], [9], [70]], DataType::U32, pool.properties()).unwrap();
        let backing = Buffer::new(&pool, fields.request()).unwrap();
        let scope = manager.add(0, backing, "sum", &fields).unwrap();
        let produce = |instance: Instance<_>| {
            let part = instance.take().unwrap();
            let values = vec![instance.field().id(); part.shape().elements() as usize];
            (part, values)
        };
        // The harness watches the driver from one thread, so the uploads are made on that one.
        let upload = |(part, values): (_, Vec<u32>)| {
            context.upload(&part, &values).unwrap();
            part
        };
        let mut parts = thread::scope(|threads| {
            let start = |instance| threads.spawn(move || produce(instance));
            let running: Vec<_> = scope.instances().map(start).collect();
            running
                .into_iter()
                .map(|producer| upload(producer.join().unwrap()))
                .collect()
        });
        let fused = scope.concat(&mut parts).unwrap();
        let whole = fused.tensor();
        assert!(context.download::<u32>(whole).is_err());

        let mut claim = whole.claim_exclusive().unwrap();
        // SAFETY: the ranges are claimed and are whole words, and with the fields they are all.
        unsafe {
            let fill = |commands| {
                for gap in fused.ranges_to_fill() {
                    let (start, size) = (whole.address().offset(gap.start), gap.end - gap.start);
                    gpu.device
                        .cmd_fill_buffer(commands, start.buffer(), start.position(), size, 0);
                }
            };
            context.submit(fill).unwrap();
            claim.assume_init();
        }
        drop(claim);

        let mut values = context.download::<u32>(whole).unwrap();
        assert_eq!(values.iter().sum::<u32>(), 728);
        values.iter_mut().for_each(|value| *value *= 2);
        context.upload(whole, &values).unwrap();
        for (part, field) in fused.split().iter().zip(fields.iter()) {
            gpu.bind_as_storage(part.address(), part.size());
            let expected = vec![2 * field.id(); field.shape().elements() as usize];
            assert_eq!(context.download::<u32>(part).unwrap(), expected);
        }
        manager.cleanup(0);
        drop(fused);
        assert_eq!(pool.stats().live, 0);
    }
}
