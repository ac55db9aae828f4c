//! How full a region is when it first refuses a request.

use fastrand::Rng;

use crate::heaps::Reallocate;
use crate::sizes::Sizes;

/// Half of the steps allocate, three in ten free, and the rest reallocate to a new size.
pub(crate) fn live_at_first_failure(mut heap: impl Reallocate, sizes: Sizes, seed: u64) -> u64 {
    let mut random = Rng::with_seed(seed);
    let mut live = Vec::new();
    loop {
        let (choice, size) = (random.u8(..10), sizes.draw(&mut random));
        if choice < 5 || live.is_empty() {
            let Some(block) = heap.take(size) else { break };
            live.push((block, size));
            continue;
        }
        let index = random.usize(..live.len());
        let (block, old) = live[index];
        if choice < 8 {
            live.swap_remove(index);
            // SAFETY: the block was live with this size, and has left the list.
            unsafe { heap.give(block, old) };
        } else {
            // SAFETY: the block is live with this size, and the result replaces it.
            let changed = unsafe { heap.change(block, old, size) };
            let Some(block) = changed else { break };
            live[index] = (block, size);
        }
    }
    live.iter().map(|&(_, size)| u64::from(size)).sum()
}
