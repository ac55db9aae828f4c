//! A stretch of time that can be repacked by itself.

use std::ops::Range;

use super::problem::{Item, Packing, Problem};

/// The items that are live in some sections. Those that reach outside are pinned where they lie.
pub(super) struct Window {
    pub problem: Problem,
    members: Vec<usize>,
    pub packing: Packing,
}

impl Window {
    /// `candidates` must hold every item that is live in `sections`.
    pub(super) fn new(
        whole: &Problem,
        offsets: &[u64],
        candidates: impl Iterator<Item = usize>,
        sections: Range<u32>,
    ) -> Self {
        let (mut items, mut members) = (Vec::new(), Vec::new());
        for index in candidates {
            let item = &whole.items[index];
            let (first, end) = (item.first.max(sections.start), item.end.min(sections.end));
            if first < end {
                let inside = (first, end) == (item.first, item.end);
                let pinned = if inside {
                    item.pinned
                } else {
                    Some(offsets[index])
                };
                items.push(Item {
                    first,
                    end,
                    pinned,
                    ..*item
                });
                members.push(index);
            }
        }
        let problem = Problem::new(items);
        let packing = Packing::new(
            &problem,
            members.iter().map(|&index| offsets[index]).collect(),
        );
        Self {
            problem,
            members,
            packing,
        }
    }

    /// Writes the packing into the offsets of the whole problem.
    pub(super) fn write(&self, offsets: &mut [u64]) {
        for (&index, &offset) in self.members.iter().zip(&self.packing.offsets) {
            offsets[index] = offset;
        }
    }
}
