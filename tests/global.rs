//! A small multi-threaded engine that keeps its tensors in `Vec`s, under replay over the pool.
#![cfg(all(feature = "pool", feature = "profiling"))]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::RefCell;
use std::hint::black_box;
use std::sync::mpsc;
use std::{panic, thread};

use tensor_alloc::pool::GlobalPool;
use tensor_alloc::profiling::{Format, GlobalReplay, Plan, Planner, Trace};

#[global_allocator]
static MEMORY: GlobalReplay<GlobalPool> = GlobalReplay::over(GlobalPool::new(), 4096);

/// Each layer's halves are computed on two threads, and one of them frees the layer's input.
fn infer(width: usize) -> Vec<f32> {
    let mut input: Vec<f32> = (0..width).map(|index| index as f32).collect();
    for layer in 1..6 {
        let mut output = vec![0.0f32; width];
        let (low, high) = output.split_at_mut(width / 2);
        let half = |half: &mut [f32], input: &[f32]| {
            let scratch = black_box(input.to_vec());
            half.iter_mut()
                .zip(&scratch)
                .for_each(|(sum, value)| *sum += value / layer as f32);
        };
        half(low, &input);
        thread::scope(|scope| scope.spawn(move || half(high, &input)).join().unwrap());
        input = Vec::new();
        output.iter().for_each(|&value| input.push(value + 1.0));
    }
    input
}

fn plan_of<T>(step: impl FnOnce() -> T) -> (Plan, T) {
    let recording = MEMORY.record().unwrap();
    let result = step();
    let mut file = Vec::new();
    recording.finish().write(&mut file, Format::Csv).unwrap();
    (
        Planner::new()
            .plan(&Trace::read(&file[..]).unwrap())
            .unwrap(),
        result,
    )
}

#[test]
fn a_recorded_step_replays_and_its_results_outlive_it() {
    let (plan, expected) = plan_of(|| infer(5000));
    assert!(plan.height() > 40_000);
    let arena = MEMORY.arena(&plan).unwrap();
    let results = [5000, 5000, 9000, 5000].map(|width| {
        let pass = arena.begin().unwrap();
        let result = infer(width);
        assert_eq!(pass.finish().fallbacks() > 0, width == 9000);
        result
    });
    drop(arena);
    assert_eq!(
        results,
        [expected.clone(), expected.clone(), infer(9000), expected]
    );
}

#[test]
fn a_panic_ends_the_pass_and_a_kept_buffer_keeps_its_bytes() {
    let step = || black_box(vec![7u8; 10_000]);
    let arena = MEMORY.arena(&plan_of(|| drop(step())).0).unwrap();
    let thrown = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let _pass = arena.begin().unwrap();
        panic::resume_unwind(Box::new(step()));
    }));
    let mut kept = thrown.unwrap_err().downcast::<Vec<u8>>().unwrap();
    let fallbacks = || {
        let pass = arena.begin().unwrap();
        assert!(black_box(vec![0u8; 10_000]).iter().all(|&byte| byte == 0));
        pass.finish().fallbacks()
    };
    assert_eq!(fallbacks(), 1);
    kept.resize(20_000, 7);
    assert_eq!((fallbacks(), &kept[..]), (0, &[7; 20_000][..]));
}

#[test]
fn a_thread_local_destructor_frees_the_last_buffer_of_an_arena_and_allocates() {
    struct Late(Vec<u8>, mpsc::Sender<Vec<u8>>);
    impl Drop for Late {
        fn drop(&mut self) {
            self.1.send(std::mem::take(&mut self.0).repeat(2)).unwrap();
        }
    }
    thread_local!(static LATE: RefCell<Option<Late>> = const { RefCell::new(None) });

    let (send, receive) = mpsc::channel();
    thread::spawn(move || {
        let arena = MEMORY
            .arena(&plan_of(|| drop(black_box(vec![1u8; 8192]))).0)
            .unwrap();
        let pass = arena.begin().unwrap();
        LATE.set(Some(Late(vec![3; 8192], send)));
        assert_eq!(pass.finish().outstanding(), 8192);
    });
    assert_eq!(receive.recv().unwrap(), [3; 16_384]);
}

#[test]
fn the_pool_reallocates_across_its_threshold_and_zeroes_reused_bytes() {
    let pool = GlobalPool::new();
    for alignment in [1, 4096] {
        let layout = |size| Layout::from_size_align(size, alignment).unwrap();
        // SAFETY: each block is used within its size, and is passed back with its layout.
        unsafe {
            let (mut start, mut size) = (pool.alloc(layout(100)), 100);
            for next in [5000, 1 << 20, 200_000, 4095, 4096, 100] {
                start.write_bytes(9, size);
                start = pool.realloc(start, layout(size), next);
                assert_eq!(
                    (
                        start.addr() % alignment,
                        start.add(size.min(next) - 1).read()
                    ),
                    (0, 9)
                );
                assert_eq!(pool.stats().live > 0, next >= 4096);
                size = next;
            }
            pool.dealloc(start, layout(size));
            let zeroed = pool.alloc_zeroed(layout(2 << 20));
            assert!(
                std::slice::from_raw_parts(zeroed, 2 << 20)
                    .iter()
                    .all(|&byte| byte == 0)
            );
            assert_eq!(pool.realloc(zeroed, layout(2 << 20), 1 << 20), zeroed);
            assert!(
                pool.realloc(zeroed, layout(1 << 20), isize::MAX as usize - 4095)
                    .is_null()
            );
            pool.dealloc(zeroed, layout(1 << 20));
        }
    }
}
