//! What AddressSanitizer sees inside pools and arenas. `cargo xtask sanitize address` runs this.

use std::mem::MaybeUninit;
use std::process::Command;
use std::{env, thread};

use tensor_alloc::page::PageAllocator;
use tensor_alloc::pool::{Pool, PoolOptions, SharedPool};
use tensor_alloc::profiling::{Allocation, Plan, Planner, Profiled, Replay, Trace};
use tensor_alloc::{Address, Allocator, Buffer, Host, HostAddress, Request};

unsafe extern "C" {
    safe fn __asan_address_is_poisoned(address: *const u8) -> i32;
}

/// How many of the bytes are poisoned.
fn poisoned(start: HostAddress, bytes: u64) -> u64 {
    let is_poisoned = |&index: &u64| __asan_address_is_poisoned(start.offset(index).as_ptr()) != 0;
    (0..bytes).filter(is_poisoned).count() as u64
}

fn take<A: Allocator>(memory: A, size: u64) -> Buffer<A> {
    Buffer::new(memory, Request::new(size, 64).unwrap()).unwrap()
}

fn plan() -> Plan {
    let trace = Trace::new(vec![Allocation::new("only", 0..1, 8192)]).unwrap();
    Planner::new().alignment(64).plan(&trace).unwrap()
}

/// Returns where the buffer was.
fn only_live_bytes_are_open(
    memory: &impl Allocator<Address = HostAddress>,
    size: u64,
) -> HostAddress {
    let buffer = take(memory, size);
    let start = buffer.address();
    assert_eq!(poisoned(start, size), 0);
    assert_eq!(poisoned(start.offset(size), 16), 16);
    drop(buffer);
    assert_eq!(poisoned(start, size), size);
    start
}

fn check_pool(pool: impl Allocator<Address = HostAddress>) {
    for size in [1, 100, 100, 5001, 5001] {
        only_live_bytes_are_open(&pool, size);
    }
    let mut buffer = take(&pool, 5000);
    let start = buffer.address();
    for size in [9001, 3003] {
        assert!(buffer.resize_in_place(size));
        assert_eq!(
            (poisoned(start, size), poisoned(start, 10_000)),
            (0, 10_000 - size)
        );
    }
    drop(buffer);
    pool.trim();
    let starts = [100, 5000].map(|size| only_live_bytes_are_open(&pool, size));
    drop(pool);
    // A segment of the system's is poisoned again by the sanitizer's own `free`; ours are mapped.
    assert_eq!(starts.map(|start| poisoned(start, 100)), [0, 0]);
}

/// One test, because another thread could be given the addresses that this one has released.
#[test]
fn free_bytes_are_poisoned_until_they_go_upstream() {
    for range in [true, false] {
        let options = PoolOptions::new().reserve_range(range).growth_step(1 << 20);
        check_pool(Pool::with_options(Host::new(), options));
        check_pool(SharedPool::with_options(Host::new(), options));

        let pool = Pool::with_options(Host::new(), options);
        let start = only_live_bytes_are_open(&pool, 5000);
        pool.trim();
        assert_eq!(poisoned(start, 8192), 0);
    }

    let mut region = vec![MaybeUninit::uninit(); 1 << 16];
    let pages = PageAllocator::new(&mut region, 256).unwrap();
    let replay = Replay::new(&pages, &plan()).unwrap();
    let pass = replay.begin().unwrap();
    let start = only_live_bytes_are_open(&replay, 4000);
    drop(pass);
    drop(replay);
    assert_eq!(poisoned(start, 8192), 0);

    let profiled = Profiled::new(&pages);
    let arena = profiled.arena(&plan()).unwrap();
    let pass = arena.begin().unwrap();
    let start = only_live_bytes_are_open(&profiled, 4000);
    drop(pass);
    drop(arena);
    assert_eq!(poisoned(start, 8192), 0);

    let shared = Replay::new(Host::new(), &plan()).unwrap().into_shared();
    let _pass = shared.begin().unwrap();
    let buffer = take(&shared, 4000);
    let start = buffer.address();
    thread::scope(|scope| scope.spawn(|| drop(buffer)).join().unwrap());
    assert_eq!(poisoned(start, 4000), 4000);
}

fn make_mistake(mistake: &str) {
    let (pool, replay) = (
        Pool::new(Host::new()),
        Replay::new(Host::new(), &plan()).unwrap(),
    );
    let _pass = replay.begin().unwrap();
    let memory: &dyn Allocator<Address = HostAddress> = if mistake.starts_with("pool") {
        &pool
    } else {
        &replay
    };
    let buffer = take(memory, 100);
    let mut target = buffer.address();
    if mistake.ends_with("overrun") {
        target = target.offset(100);
    } else {
        drop(buffer);
    }
    // SAFETY: the byte is in memory that the allocator holds and does not use. It is not the
    // buffer's, which is the mistake to be reported.
    unsafe { target.as_ptr().write_volatile(1) };
}

#[test]
fn an_overrun_or_a_use_after_free_stops_the_program() {
    const NAME: &str = "an_overrun_or_a_use_after_free_stops_the_program";
    if let Ok(mistake) = env::var("MISTAKE") {
        return make_mistake(&mistake);
    }
    for mistake in ["pool overrun", "pool reuse", "arena overrun", "arena reuse"] {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .arg(NAME)
            .env("MISTAKE", mistake)
            .env("ASAN_OPTIONS", "symbolize=0");
        let output = child.output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && report.contains("use-after-poison"),
            "{mistake}: {report}"
        );
    }
}
