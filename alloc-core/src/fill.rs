//! Writing one value over a slice.

use core::mem::MaybeUninit;

const BLOCK_BYTES: usize = 256;

/// Writes `value` to every slot.
///
/// The compiler's own loop has two stores a turn, and runs at half speed when it happens to
/// straddle a cache line of code. A block a turn keeps the stores the limit.
#[inline]
pub(crate) fn fill<T: Copy>(slots: &mut [MaybeUninit<T>], value: T) {
    let value = MaybeUninit::new(value);
    // Single bytes become `memset`, and large values are blocks already.
    if !(2..BLOCK_BYTES).contains(&size_of::<T>()) {
        return slots.fill(value);
    }
    let mut blocks = slots.chunks_exact_mut(BLOCK_BYTES / size_of::<T>());
    blocks.by_ref().for_each(|block| block.fill(value));
    blocks.into_remainder().fill(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Copy + PartialEq>(before: T, value: T) {
        for length in 0..300 {
            let mut slots = [MaybeUninit::new(before); 300];
            fill(&mut slots[..length], value);
            // SAFETY: every slot held a value from the start.
            let (filled, rest) = unsafe { slots.assume_init_ref() }.split_at(length);
            assert!(filled.iter().all(|slot| *slot == value), "{length}");
            assert!(rest.iter().all(|slot| *slot == before), "{length}");
        }
    }

    #[test]
    fn fills_exactly_the_slots_for_each_size_of_value() {
        check((), ());
        check(0u8, 7);
        check(0u16, 7);
        check([0u8; 3], [1, 2, 3]);
        check(0.0f32, 1.5);
        check([0u8; 255], [7; 255]);
        check([0u8; 257], [7; 257]);
    }
}
