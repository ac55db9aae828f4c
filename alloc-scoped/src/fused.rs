//! The result of concat, and split.

use std::fmt;
use std::ops::Range;

use alloc_core::{
    Address, Allocator, Buffer, DataType, Storage, TENSOR_ALIGNMENT, Tensor, TensorError,
};

use crate::{Field, Fields};

/// The fields of a scope as one tensor, which now owns the backing.
pub struct Fused<A: Allocator> {
    tensor: Tensor<A>,
    fields: Fields,
}

impl<A: Allocator> Fused<A> {
    /// # Safety
    ///
    /// The backing holds the fields, and each of them has been written.
    pub(crate) unsafe fn new(backing: Buffer<A>, fields: &Fields) -> Result<Self, TensorError> {
        let tiles = |scalar: &DataType| (8 * TENSOR_ALIGNMENT).is_multiple_of(scalar.bits().into());
        let scalar = fields
            .data_type()
            .with_lanes(1)
            .filter(tiles)
            .unwrap_or(DataType::U8);
        let elements = 8 * fields.size() / u64::from(scalar.bits());
        let tensor = Storage::from(backing).tensor(0, &[elements], scalar)?;
        let fused = Self {
            tensor,
            fields: fields.clone(),
        };
        if let Some(start) = fused.tensor.address().as_host() {
            let mut claim = fused.tensor.claim_exclusive()?;
            for gap in fields.padding() {
                let bytes = (gap.end - gap.start) as usize;
                // SAFETY: the gap lies in host memory that is claimed for writing.
                unsafe { start.offset(gap.start).as_ptr().write_bytes(0, bytes) };
            }
            // SAFETY: the fields and the padding cover the tensor.
            unsafe { claim.assume_init() };
        } else {
            for field in fused.split() {
                let mut claim = field.claim_exclusive()?;
                // SAFETY: the caller's promise.
                unsafe { claim.assume_init() };
            }
        }
        Ok(fused)
    }

    /// The fields and the padding between them, in one dimension.
    ///
    /// Its type is the fields' with one lane, or bytes if that one's width is no power of two.
    pub fn tensor(&self) -> &Tensor<A> {
        &self.tensor
    }

    /// The byte ranges of padding that concat could not zero, which on the host are none.
    ///
    /// The tensor can be read as a whole once the caller has filled them, under an exclusive
    /// claim, and has called [`assume_init`](alloc_core::ExclusiveClaim::assume_init).
    pub fn ranges_to_fill(&self) -> impl Iterator<Item = Range<u64>> {
        let on_device = self.tensor.address().as_host().is_none();
        self.fields.padding().take_while(move |_| on_device)
    }

    /// The fields again, each in its shape, as views that keep the backing alive.
    pub fn split(&self) -> Vec<Tensor<A>> {
        let view = |field: &Field| {
            let view = self
                .tensor
                .view(field.offset(), field.shape(), self.fields.data_type());
            view.expect("the scope checked each field's bounds and alignment")
        };
        self.fields.iter().map(view).collect()
    }
}

impl<A: Allocator> fmt::Debug for Fused<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fused")
            .field(&self.tensor)
            .field(&self.fields)
            .finish()
    }
}
