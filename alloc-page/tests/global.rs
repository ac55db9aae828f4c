//! A program whose whole heap is pages.

use alloc_page::{GlobalPages, Region};

static REGION: Region<{ 64 << 20 }> = Region::new();
#[global_allocator]
static HEAP: GlobalPages = GlobalPages::new(&REGION, 32);

#[test]
fn threads_grow_and_free_collections() {
    let work = |step: usize| {
        move || {
            (0..20_000)
                .filter(|n| n % step == 0)
                .map(|n| n.to_string())
                .collect::<Vec<_>>()
        }
    };
    let lists = [1, 2, 5]
        .map(|step| std::thread::spawn(work(step)))
        .map(|thread| thread.join().unwrap());
    assert!(
        lists
            .iter()
            .zip([1, 2, 5])
            .all(|(list, step)| *list == work(step)())
    );
    let before = HEAP.usage().unwrap().blocks;
    drop(lists);
    assert!(before - HEAP.usage().unwrap().blocks > 33_900);
}
