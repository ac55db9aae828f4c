//! The shared pool under real threads.

use std::sync::{Mutex, mpsc};
use std::thread;

use alloc_core::{Allocator, Buffer, Host, Request};
use alloc_pool::{PoolOptions, SharedPool};

fn take<A: Allocator>(allocator: &A, size: u64) -> Buffer<&A> {
    Buffer::new(allocator, Request::new(size, 64).unwrap()).unwrap()
}

#[test]
fn memory_freed_on_one_thread_serves_another_after_both_exit() {
    static POOL: SharedPool<Host> = SharedPool::new(Host::new());
    for _ in 0..8 {
        let (send, receive) = mpsc::channel();
        let producer =
            thread::spawn(move || send.send([100, 1 << 20].map(|size| take(&POOL, size))));
        producer.join().unwrap().unwrap();
        thread::spawn(move || drop(receive.recv())).join().unwrap();
    }
    assert_eq!(POOL.stats().upstream_calls, 2);
    POOL.trim();
    assert_eq!(POOL.upstream().stats().live, 0);
}

#[test]
fn threads_that_swap_buffers_never_overlap_and_share_one_bound() {
    for range in [true, false] {
        let pool = SharedPool::with_options(Host::new(), PoolOptions::new().reserve_range(range));
        let (table, turn) = ([(); 32].map(|()| Mutex::new(None)), Mutex::new(()));
        let churn = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for step in 0..3000 {
                let size = 1 + (random.u64(..20_000) >> random.u32(..8));
                let mut buffer = Buffer::new(&pool, Request::new(size, 64).unwrap())
                    .unwrap()
                    .fill(0u8)
                    .unwrap();
                buffer.fill(random.u8(..));
                if let Some(old) = table[random.usize(..32)].lock().unwrap().replace(buffer) {
                    assert!(old.starts_with(&old[1..]));
                }
                if step % 500 == 0 {
                    pool.trim();
                }
            }
            // Wherever the threads have settled, taking turns must not cost a peak each.
            let _turn = turn.lock().unwrap();
            drop(take(&pool, 64 << 20));
        };
        thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || churn(seed)))));
        drop(table);
        let stats = pool.stats();
        assert!(
            stats.live == 0 && stats.peak_reserved < 140 << 20,
            "{stats:?}"
        );
        pool.trim();
        assert_eq!(pool.upstream().stats().live, 0);
    }
}
