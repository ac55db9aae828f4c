//! A tensor's view in a memory scope.

use alloc::boxed::Box;

use crate::{
    Allocator, MemoryScopes, Request, Storage, Tensor, TensorError, ViewHandle, ViewRequest,
};

pub(super) const FLAT: &str = "global";

/// What makes views in `scope`, or `None` if that is flat memory.
pub(super) fn provider<'a, A: Allocator>(
    allocator: &'a A,
    scope: &str,
) -> Result<Option<&'a dyn MemoryScopes<A::Address>>, TensorError> {
    match allocator.memory_scopes() {
        _ if scope.is_empty() || scope == FLAT => Ok(None),
        Some(scopes) if scopes.allows(scope) => Ok(Some(scopes)),
        _ => Err(TensorError::MemoryScope {
            scope: scope.into(),
            device: allocator.properties().device(),
        }),
    }
}

pub(super) struct ScopedView<A: Allocator> {
    pub(super) scope: Box<str>,
    /// An empty tensor has no bytes to view.
    pub(super) handle: Option<ViewHandle>,
    storage: Storage<A>,
}

impl<A: Allocator> ScopedView<A> {
    /// Makes the view of a tensor, or `None` in flat memory.
    pub(super) fn of(tensor: &Tensor<A>, scope: &str) -> Result<Option<Self>, TensorError> {
        let storage = tensor.storage();
        let Some(scopes) = provider(storage.allocator(), scope)? else {
            return Ok(None);
        };
        let mut handle = None;
        if tensor.size() > 0 {
            let bytes = Request::new(tensor.size(), super::alignment(storage.allocator()))?;
            let view = ViewRequest::new(scope, tensor.shape(), tensor.data_type(), bytes);
            // SAFETY: the tensor lies in the storage's block, which this keeps alive.
            handle = Some(unsafe { scopes.create_view(tensor.address(), view) }?);
        }
        Ok(Some(Self {
            scope: scope.into(),
            handle,
            storage: storage.clone(),
        }))
    }
}

impl<A: Allocator> Drop for ScopedView<A> {
    fn drop(&mut self) {
        if let (Some(handle), Some(scopes)) =
            (self.handle, self.storage.allocator().memory_scopes())
        {
            // SAFETY: that allocator made the view, and the last tensor that had it is gone.
            unsafe { scopes.destroy_view(handle) }
        }
    }
}
