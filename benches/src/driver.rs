//! The timed loop, which is the same for every contender.

use std::mem::MaybeUninit;

use crate::workload::Steps;

/// Room for any contender's handle. The table is untyped because a handle may borrow its pass.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Room([MaybeUninit<u8>; 128]);

#[derive(Clone)]
pub(crate) struct Driver {
    steps: Steps,
    table: Vec<Room>,
}

impl Driver {
    pub(crate) fn new(steps: Steps) -> Self {
        let table = vec![Room([MaybeUninit::uninit(); _]); steps.slots()];
        Self { steps, table }
    }

    pub(crate) fn steps(&self) -> &Steps {
        &self.steps
    }

    /// Runs the trace once. `allocate` takes a size, and gives a handle that frees on drop.
    #[inline(never)]
    pub(crate) fn pass<Handle>(&mut self, mut allocate: impl FnMut(u64) -> Handle) {
        const {
            assert!(size_of::<Handle>() <= size_of::<Room>());
            assert!(align_of::<Handle>() <= align_of::<Room>());
        }
        let table = self.table.as_mut_ptr().cast::<Handle>();
        for step in self.steps.as_slice() {
            // SAFETY: the table has a `Room`, which fits a handle, for each slot.
            let slot = unsafe { table.add(step.slot()) };
            match step.size() {
                // SAFETY: `Steps` frees only a slot that it filled in this pass, and only once.
                0 => unsafe { slot.drop_in_place() },
                // SAFETY: the slot is in bounds and aligned.
                size => unsafe { slot.write(allocate(size)) },
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use alloc_profiling::{Allocation, Trace};

    use super::*;

    struct Logged<'a>(i64, &'a RefCell<Vec<i64>>);

    impl Drop for Logged<'_> {
        fn drop(&mut self) {
            self.1.borrow_mut().push(-self.0);
        }
    }

    #[test]
    fn each_pass_follows_the_trace_in_as_few_slots_as_are_live() {
        let rows = [(0..2, 10), (1..5, 20), (2..3, 30), (3..4, 0), (4..6, 40)];
        let row = |(lifetime, size): (_, u64)| Allocation::new(size.to_string(), lifetime, size);
        let steps = Steps::compile(&Trace::new(rows.map(row).into()).unwrap()).unwrap();
        assert_eq!((steps.pairs(), steps.slots()), (4, 2));
        assert_eq!(steps.live_peak(), 60);

        let mut sent = Vec::new();
        steps.send(&mut sent).unwrap();
        let mut driver = Driver::new(Steps::receive(&mut &sent[..]).unwrap());
        let log = RefCell::new(Vec::new());
        for _ in 0..2 {
            driver.pass(|size| {
                log.borrow_mut().push(size as i64);
                Logged(size as i64, &log)
            });
            assert_eq!(log.take(), [10, 20, -10, 30, -30, 40, -20, -40]);
        }
    }
}
