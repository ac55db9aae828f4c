//! Placement: runs of pages that split and merge. No two free runs are neighbours.
#![forbid(unsafe_code)]

use crate::books::Field::{Len, Next, Previous};
use crate::books::{Books, Mark, Page};
use crate::geometry::class;

/// How many runs of a request's own class are tried before it is refused.
const LAST_TRIES: usize = 8;

impl Books<'_> {
    /// Frees every page of new books.
    pub(crate) fn open(&self) {
        self.set_mark(self.pages + 1, Mark::USED);
        self.list(1, self.pages);
    }

    #[inline(always)]
    fn list(&self, start: Page, len: u32) {
        let (class, last) = (class(len), start + len - 1);
        let next = self.entry(self.heads, class).replace(start);
        self.set(next, Previous, start);
        self.set(last, Len, len);
        self.set(start, Len, len);
        self.set(start, Previous, 0);
        self.set(start, Next, next);
        self.entry(self.class_words, class / 32)
            .update(|word| word | 1 << (class % 32));
        self.header
            .summary
            .update(|summary| summary | 1 << (class / 32 % 32));
        self.set_mark(start, Mark::FREE);
        self.set_mark(last, Mark::FREE);
    }

    /// Takes a free run off its list. Its marks stay.
    #[inline(always)]
    fn unlist(&self, start: Page, len: u32) {
        let (class, previous, next) =
            (class(len), self.get(start, Previous), self.get(start, Next));
        self.set(next, Previous, previous);
        self.set(previous, Next, next);
        // Without branches: which way these go is a matter of chance.
        let (head, word) = (
            self.entry(self.heads, class),
            self.entry(self.class_words, class / 32),
        );
        head.set(core::hint::select_unpredictable(
            previous == 0,
            next,
            head.get(),
        ));
        word.update(|word| word ^ u32::from(previous | next == 0) << (class % 32));
        self.header
            .summary
            .update(|summary| summary ^ u32::from(word.get() == 0) << (class / 32 % 32));
    }

    /// A free run of at least `len` pages, and close to the shortest such, or zero.
    #[inline(always)]
    fn find(&self, len: u32) -> Page {
        let own = class(len);
        let head = self.entry(self.heads, own).get();
        if self.get(head, Len) >= len {
            return head;
        }
        let mut index = own / 32;
        let mut word = self.entry(self.class_words, index).get() & !1 << (own % 32);
        if word == 0 {
            index = (self.header.summary.get() & !1 << (index % 32)).trailing_zeros() as usize;
            word = self.entry(self.class_words, index).get();
        }
        self.entry(self.heads, index * 32 + word.trailing_zeros() as usize)
            .get()
    }

    /// The length of the longest run that [`take`](Self::take) is sure to find.
    pub(crate) fn longest(&self) -> u32 {
        let index = self.header.summary.get().checked_ilog2().unwrap_or(0) as usize;
        let bit = self
            .entry(self.class_words, index)
            .get()
            .checked_ilog2()
            .unwrap_or(0);
        self.get(self.entry(self.heads, index * 32 + bit as usize).get(), Len)
    }

    /// The pages from `start` to the first that is aligned.
    #[inline(always)]
    pub(crate) fn gap(&self, start: Page, alignment: usize) -> usize {
        (self.address(start).addr().wrapping_neg() & (alignment - 1)) >> self.shift
    }

    /// Makes a block of `len` pages, which is not zero.
    #[inline(always)]
    pub(crate) fn take(&self, len: u32, alignment: usize) -> Option<Page> {
        let mut start = self.find(len);
        if start == 0 || self.gap(start, alignment) != 0 {
            start = self.prepare(start, len, alignment)?;
        }
        self.consume(start, len);
        self.set_mark(start, Mark::USED);
        self.header.blocks.update(|blocks| blocks + 1);
        Some(start)
    }

    /// Looks further for a run, and splits it where it is aligned. The caller takes the second part.
    #[cold]
    fn prepare(&self, found: Page, len: u32, alignment: usize) -> Option<Page> {
        let fits = |start| {
            (self.get(start, Len) as usize).saturating_sub(self.gap(start, alignment))
                >= len as usize
        };
        let mut start = found;
        if !fits(start) {
            let padded = u32::try_from((alignment - 1) >> self.shift)
                .ok()?
                .checked_add(len)?;
            start = self.find(padded);
        }
        if start == 0 {
            let head = self.entry(self.heads, class(len)).get();
            let list = core::iter::successors(Some(head), |&run| Some(self.get(run, Next)));
            start = list
                .take_while(|&run| run != 0)
                .take(LAST_TRIES)
                .find(|&run| fits(run))?;
        }
        let (whole, gap) = (self.get(start, Len), self.gap(start, alignment) as u32);
        if gap > 0 {
            self.unlist(start, whole);
            self.list(start, gap);
            self.list(start + gap, whole - gap);
        }
        Some(start + gap)
    }

    /// Uses the first `len` pages of a free run. The caller marks the first.
    #[inline(always)]
    fn consume(&self, start: Page, len: u32) {
        let whole = self.get(start, Len);
        self.unlist(start, whole);
        if whole > len {
            self.list(start + len, whole - len);
        } else {
            self.set_mark(start + len - 1, Mark::INSIDE);
        }
        let used = self.header.used.get() + len;
        self.header.used.set(used);
        self.header.peak_used.update(|peak| peak.max(used));
    }

    /// Frees a block of `len` pages.
    #[inline(always)]
    pub(crate) fn give(&self, start: Page, len: u32) {
        self.header.blocks.update(|blocks| blocks - 1);
        self.set_mark(start, Mark::INSIDE);
        self.release(start, len);
    }

    #[inline(always)]
    fn release(&self, mut start: Page, len: u32) {
        self.header.used.update(|used| used - len);
        let mut end = start + len;
        let (before, after) = (self.free_at(start - 1), self.free_at(end));
        if before > 0 {
            self.set_mark(start - 1, Mark::INSIDE);
            start -= before;
            self.unlist(start, before);
        }
        if after > 0 {
            self.set_mark(end, Mark::INSIDE);
            self.unlist(end, after);
            end += after;
        }
        self.list(start, end - start);
    }

    /// The length of the free run that starts or ends at a block's neighbour, or zero.
    #[inline(always)]
    fn free_at(&self, page: Page) -> u32 {
        if self.mark(page) == Mark::FREE {
            self.get(page, Len)
        } else {
            0
        }
    }

    /// Changes a block's length in place, if the pages after it allow. Neither length is zero.
    pub(crate) fn resize(&self, start: Page, len: u32, resized: u32) -> bool {
        let end = start + len;
        if resized < len {
            self.release(start + resized, len - resized);
        } else if resized > len {
            if self.free_at(end) < resized - len {
                return false;
            }
            self.consume(end, resized - len);
            self.set_mark(end, Mark::INSIDE);
        }
        true
    }

    /// Grows a block over the free runs on both sides, if together they suffice. `relocate` must
    /// move its bytes to the new start, which is returned.
    pub(crate) fn slide(
        &self,
        start: Page,
        len: u32,
        resized: u32,
        alignment: usize,
        relocate: impl FnOnce(Page),
    ) -> Option<Page> {
        let (before, after) = (self.free_at(start - 1), self.free_at(start + len));
        let (lower, both) = (start - before, before + len);
        if before == 0 || both + after < resized || self.gap(lower, alignment) != 0 {
            return None;
        }
        self.unlist(lower, before);
        relocate(lower);
        self.set_mark(start, Mark::INSIDE);
        self.set_mark(start - 1, Mark::INSIDE);
        self.set_mark(lower, Mark::USED);
        self.header.used.update(|used| used + before);
        self.resize(lower, both, resized);
        self.header
            .peak_used
            .update(|peak| peak.max(self.header.used.get()));
        Some(lower)
    }
}
