//! What concat accepts from a producer.

use std::sync::Arc;

use alloc_core::{Allocator, HostAddress, InitBuffer, Storage, Tensor};

use crate::Instance;

/// A [`Tensor`] or an [`InitBuffer`] whose allocator is an [`Instance`], or a `&` or an `Arc` of
/// one. The trait is sealed: an allocator in between could go on using a fused field.
pub trait Produced<A: Allocator>: sealed::Input<A> {}

impl<A: Allocator, T: sealed::Input<A>> Produced<A> for T {}

mod sealed {
    use super::{Allocator, Instance};

    pub trait Home<A: Allocator>: Allocator<Address = A::Address> {
        fn instance(&self) -> &Instance<A>;
    }

    pub trait Input<A: Allocator>: Sized {
        /// Where the bytes came from, and how many they are.
        fn origin(&self) -> (&Instance<A>, u64);

        fn is_written(&self) -> bool;

        /// Gives the value back, as `Ok` if nothing else can reach its bytes.
        ///
        /// # Safety
        ///
        /// It is written, and covers the whole of its block.
        unsafe fn into_sole(self) -> Result<Self, Self>;
    }
}

use sealed::{Home, Input};

impl<A: Allocator> Home<A> for Instance<A> {
    fn instance(&self) -> &Instance<A> {
        self
    }
}

impl<A: Allocator, H: Home<A>> Home<A> for &H {
    fn instance(&self) -> &Instance<A> {
        H::instance(self)
    }
}

impl<A: Allocator, H: Home<A>> Home<A> for Arc<H> {
    fn instance(&self) -> &Instance<A> {
        H::instance(self)
    }
}

impl<A: Allocator, H: Home<A>> Input<A> for Tensor<H> {
    fn origin(&self) -> (&Instance<A>, u64) {
        (self.storage().allocator().instance(), self.size())
    }

    fn is_written(&self) -> bool {
        self.is_initialised()
    }

    unsafe fn into_sole(self) -> Result<Self, Self> {
        // An empty tensor shares no byte.
        if self.size() == 0 {
            return Ok(self);
        }
        let (shape, data_type) = (self.shape().clone(), self.data_type());
        let rebuild = |storage: Storage<H>| {
            storage
                .tensor(0, &shape, data_type)
                .expect("the tensor lay there before")
        };
        let buffer = self.into_storage().try_into_buffer().map_err(rebuild)?;
        let tensor = rebuild(buffer.into());
        let mut claim = tensor
            .claim_exclusive()
            .expect("a new storage has no claims");
        // SAFETY: the caller's promise; a storage keeps written bytes so, and they have not moved.
        unsafe { claim.assume_init() };
        Ok(tensor)
    }
}

impl<A, H> Input<A> for InitBuffer<H>
where
    A: Allocator<Address = HostAddress>,
    H: Home<A> + Allocator<Address = HostAddress>,
{
    fn origin(&self) -> (&Instance<A>, u64) {
        (
            self.as_buffer().allocator().instance(),
            self.as_buffer().size(),
        )
    }

    fn is_written(&self) -> bool {
        true
    }

    unsafe fn into_sole(self) -> Result<Self, Self> {
        Ok(self)
    }
}
