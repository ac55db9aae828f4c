//! The bookkeeping's place in the region. Every access is in bounds, whatever the page number.

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::slice;

use crate::RegionError;
use crate::geometry::{Geometry, MARKS_PER_WORD};

/// A page's number, from one. Zero is no page.
pub(crate) type Page = u32;

/// The start of the first page of a free run. The last page repeats `len`.
#[repr(C)]
pub(crate) struct Node {
    len: Cell<MaybeUninit<u32>>,
    previous: Cell<MaybeUninit<Page>>,
    next: Cell<MaybeUninit<Page>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Field {
    Len,
    Previous,
    Next,
}

#[repr(C)]
pub(crate) struct Header {
    /// Stands in for the node of no page. Its `len` stays zero.
    nowhere: Node,
    /// Stands in for a table's entry past its end, which is only ever read.
    beyond: Cell<u32>,
    /// Which of the class words are not zero.
    pub(crate) summary: Cell<u32>,
    pub(crate) blocks: Cell<u32>,
    pub(crate) used: Cell<u32>,
    pub(crate) peak_used: Cell<u32>,
    /// Aligns the marks that follow.
    end: [usize; 0],
}

/// Two bits for each page, and for one before the first and one after the last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(usize);

impl Mark {
    pub(crate) const INSIDE: Self = Self(0);
    /// The first or the last page of a free run.
    pub(crate) const FREE: Self = Self(1);
    /// The first page of a block.
    pub(crate) const USED: Self = Self(2);
}

pub(crate) struct Books<'a> {
    first: NonNull<u8>,
    pub(crate) pages: u32,
    pub(crate) shift: u32,
    pub(crate) header: &'a Header,
    marks: &'a [Cell<usize>],
    /// The first free run of each class.
    pub(crate) heads: &'a [Cell<Page>],
    /// Which classes have one.
    pub(crate) class_words: &'a [Cell<u32>],
}

// SAFETY: the books hold the only reference to their region.
unsafe impl Send for Books<'_> {}

impl<'a> Books<'a> {
    /// Books with every entry zero.
    pub(crate) fn new(
        region: &'a mut [MaybeUninit<u8>],
        page_size: usize,
    ) -> Result<Self, RegionError> {
        let one = Geometry::new(1, page_size).ok_or(RegionError::PageSize(page_size))?;
        let (size, start) = (region.len(), NonNull::from(region).cast::<u8>());
        let skipped = start.addr().get().wrapping_neg() & ((1 << one.shift) - 1);
        let needed = one.size().unwrap_or(usize::MAX).saturating_add(skipped);
        if size < needed {
            return Err(RegionError::TooSmall { size, needed });
        }
        let geometry = one.filling(size - skipped);
        // SAFETY: the geometry fits the region, which is lent for `'a`. A page's size aligns the
        // header, and each table is aligned by what precedes it. Zeros are valid in them all.
        unsafe {
            let first = start.add(skipped);
            let header = first.add(geometry.pages << geometry.shift);
            header.write_bytes(0, geometry.books_size());
            let marks = header.add(size_of::<Header>()).cast::<Cell<usize>>();
            let heads = marks.add(geometry.mark_words()).cast::<Cell<u32>>();
            Ok(Self {
                first,
                pages: geometry.pages as u32,
                shift: geometry.shift,
                header: header.cast().as_ref(),
                marks: slice::from_raw_parts(marks.as_ptr(), geometry.mark_words()),
                heads: slice::from_raw_parts(heads.as_ptr(), geometry.classes()),
                class_words: slice::from_raw_parts(
                    heads.add(geometry.classes()).as_ptr(),
                    geometry.class_words(),
                ),
            })
        }
    }

    /// The page's first byte, if it is a page.
    #[inline(always)]
    pub(crate) fn address(&self, page: Page) -> *mut u8 {
        self.first
            .as_ptr()
            .wrapping_add((page.wrapping_sub(1) as usize) << self.shift)
    }

    /// The page that holds this byte, and the byte's offset in it.
    #[inline(always)]
    pub(crate) fn locate(&self, byte: *const u8) -> Option<(Page, usize)> {
        let offset = byte.addr().wrapping_sub(self.first.addr().get());
        let index = offset >> self.shift;
        (index < self.pages as usize).then_some((
            (index as u32).wrapping_add(1),
            offset - (index << self.shift),
        ))
    }

    /// Only `runs` calls this, [`get`](Self::get) and [`set`](Self::set), and only with a page at
    /// an edge of a free run, or with none.
    #[inline(always)]
    fn field(&self, page: Page, field: Field) -> &Cell<MaybeUninit<u32>> {
        let is_page = page.wrapping_sub(1) < self.pages;
        let (node, nowhere) = (
            self.address(page).cast_const().cast(),
            &raw const self.header.nowhere,
        );
        // SAFETY: a page is aligned and large enough for a node, and a free one is ours alone.
        let node: &Node = unsafe { &*core::hint::select_unpredictable(is_page, node, nowhere) };
        match field {
            Field::Len => &node.len,
            Field::Previous => &node.previous,
            Field::Next => &node.next,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, page: Page, field: Field) -> u32 {
        // SAFETY: a run's node is written when it is listed, and `nowhere` starts as zeros.
        unsafe { self.field(page, field).get().assume_init() }
    }

    #[inline(always)]
    pub(crate) fn set(&self, page: Page, field: Field, value: u32) {
        self.field(page, field).set(MaybeUninit::new(value));
    }

    /// The entry of a table.
    #[inline(always)]
    pub(crate) fn entry(&self, table: &'a [Cell<u32>], index: usize) -> &'a Cell<u32> {
        table.get(index).unwrap_or(&self.header.beyond)
    }

    #[inline(always)]
    pub(crate) fn mark(&self, page: Page) -> Mark {
        let word = self
            .marks
            .get(page as usize / MARKS_PER_WORD)
            .map_or(0, Cell::get);
        Mark(word >> bit(page) & 3)
    }

    #[inline(always)]
    pub(crate) fn set_mark(&self, page: Page, mark: Mark) {
        if let Some(word) = self.marks.get(page as usize / MARKS_PER_WORD) {
            word.set(word.get() & !(3 << bit(page)) | mark.0 << bit(page));
        }
    }

    /// The first page from `page` on that is not inside a run.
    #[inline]
    pub(crate) fn next_edge(&self, page: Page) -> Page {
        let (mut index, mut mask) = (page as usize / MARKS_PER_WORD, !0 << bit(page));
        while let Some(word) = self.marks.get(index) {
            if word.get() & mask != 0 {
                return (index * MARKS_PER_WORD) as u32 + (word.get() & mask).trailing_zeros() / 2;
            }
            (index, mask) = (index + 1, !0);
        }
        self.pages + 1
    }

    /// The mark of the last page up to `page` that is not inside a run.
    pub(crate) fn previous_mark(&self, page: Page) -> Mark {
        let (mut index, mut mask) = (page as usize / MARKS_PER_WORD, !(!3 << bit(page)));
        while let Some(word) = self.marks.get(index) {
            if let Some(highest) = (word.get() & mask).checked_ilog2() {
                return Mark(1 << (highest % 2));
            }
            (index, mask) = (index.wrapping_sub(1), !0);
        }
        Mark::FREE
    }
}

#[inline(always)]
fn bit(page: Page) -> usize {
    page as usize % MARKS_PER_WORD * 2
}
