//! The collections of `allocator-api2` and hashbrown, on the page allocator and the pools.
#![cfg(all(feature = "allocator-api2-02", feature = "page", feature = "pool"))]

use std::alloc::Layout;
use std::hash::RandomState;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::thread;

use allocator_api2::alloc::Allocator as _;
use allocator_api2::vec::Vec;
use hashbrown::HashMap;
use tensor_alloc::page::PageAllocator;
use tensor_alloc::pool::{Pool, SharedPool};
use tensor_alloc::{Allocator, Api2, Host, HostAddress};

type AnyHost<'a> = &'a dyn Allocator<Address = HostAddress>;

fn on_each_allocator(check: impl Fn(Api2<AnyHost<'_>>)) {
    let mut region = vec![MaybeUninit::new(0xaa); 4 << 20];
    let pages = PageAllocator::new(&mut region, 256).unwrap();
    let (pool, shared) = (Pool::new(Host::new()), SharedPool::new(Host::new()));
    for allocator in [&pages as AnyHost<'_>, &pool, &shared] {
        check(Api2::new(allocator));
        assert_eq!(allocator.stats().live, 0);
    }
}

#[test]
fn a_map_of_vectors_and_its_clone_keep_their_values() {
    on_each_allocator(|adaptor| {
        let mut map = HashMap::with_hasher_in(RandomState::new(), adaptor);
        for value in 0..5000u32 {
            let values = map.entry(value % 100).or_insert(Vec::new_in(adaptor));
            values.push(value);
        }
        let copy = map.clone();
        drop(map);
        assert!(adaptor.upstream().stats().live >= 20_000);
        assert!(copy[&7].iter().copied().eq((7..5000).step_by(100)));
    });
}

#[test]
fn a_vector_resizes_in_place_and_survives_a_refusal() {
    on_each_allocator(|adaptor| {
        let mut bytes = Vec::with_capacity_in(1 << 20, adaptor);
        bytes.resize(1 << 18, 7u8);
        let start = bytes.as_ptr();
        bytes.shrink_to_fit();
        assert!(adaptor.upstream().stats().live < 1 << 19);
        bytes.reserve_exact(1 << 18);
        assert!(bytes.try_reserve(isize::MAX as usize - (1 << 18)).is_err());
        assert_eq!(bytes.as_ptr(), start);
        assert!(bytes.iter().all(|&byte| byte == 7));
    });
}

#[test]
fn any_change_of_layout_keeps_the_bytes_and_zeroes_the_rest() {
    on_each_allocator(|adaptor| {
        let mut random = fastrand::Rng::with_seed(8);
        let mut old = Layout::new::<()>();
        let mut start = adaptor.allocate(old).unwrap().cast::<u8>();
        for _ in 0..500 {
            let size = random.usize(..=40) << random.u32(..11);
            let alignment = random.choice([1, 64, 64, 64, 4096]).unwrap();
            let new = Layout::from_size_align(size, alignment).unwrap();
            // SAFETY: the block is live with the old layout, and all its bytes are written.
            let bytes = unsafe {
                let block = if size >= old.size() {
                    adaptor.grow_zeroed(start, old, new)
                } else {
                    adaptor.shrink(start, old, new)
                };
                start = block.unwrap().cast();
                block.unwrap().as_mut()
            };
            assert_eq!((bytes.len(), start.addr().get() % alignment), (size, 0));
            let (kept, added) = bytes.split_at(size.min(old.size()));
            assert!(kept == vec![0xff; kept.len()] && added == vec![0; added.len()]);
            bytes.fill(0xff);
            old = new;
        }
        // SAFETY: the block is live with that layout.
        unsafe { adaptor.deallocate(start, old) };
    });
}

#[test]
fn a_page_of_bytes_takes_one_page_of_an_owned_allocator() {
    let mut region = [MaybeUninit::uninit(); 4096];
    let adaptor = Api2::new(PageAllocator::new(&mut region, 256).unwrap());
    let moved = Box::new(Vec::<u8, _>::with_capacity_in(256, adaptor));
    assert_eq!(moved.allocator().upstream().usage().live, 256);
}

#[test]
fn a_clone_is_freed_on_another_thread() {
    let pool = Arc::new(SharedPool::new(Host::new()));
    let mut values = Vec::new_in(Api2::new(pool.clone()));
    values.extend(0..100u32);
    let copy = values.clone();
    drop(values);
    let sum = thread::spawn(move || copy.iter().sum::<u32>());
    assert_eq!((sum.join().unwrap(), pool.stats().live), (4950, 0));
}
