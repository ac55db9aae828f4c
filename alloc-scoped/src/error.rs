//! The error of every call, with where it happened.
#![forbid(unsafe_code)]

use std::fmt;

use alloc_core::TensorError;

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ScopedErrorKind {
    #[error(transparent)]
    Tensor(#[from] TensorError),
    #[error("the fields' ids do not fit in 32 bits")]
    IdOverflow,
    #[error("the id is in use")]
    IdTaken,
    #[error("the field starts before the previous one ends")]
    Overlap,
    #[error("the address is not aligned to {alignment}")]
    Misaligned { alignment: u64 },
    #[error("the field ends at byte {end}, but the backing has {available}")]
    BackingTooSmall { end: u64, available: u64 },
    #[error("{fields} fields cannot serve {calls} expected calls")]
    CallCount { calls: usize, fields: usize },
    #[error("the id is unknown, or has been retired")]
    NotFound,
    #[error("the id names a scope, not a field")]
    NotAField,
    #[error("the id names a field, not a scope")]
    NotAScope,
    #[error("the step has been cleaned up")]
    CleanedUp,
    #[error("the scope has been dropped, or has served its last expected call")]
    Retired,
    #[error("the field has been taken already")]
    AlreadyTaken,
    #[error("the field was freed before concat")]
    Dropped,
    #[error("{given} inputs were given for {fields} fields")]
    InputCount { given: usize, fields: usize },
    #[error("the input at this position is not the whole of this field")]
    WrongInput,
    #[error("the field has not been written in full")]
    Unwritten,
    #[error("a clone, view or guard still shares the field")]
    Shared,
    #[error("the scope has been fused already")]
    AlreadyFused,
}

/// A refused call, with the step, the scope and the field that it concerns.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ScopedError {
    pub(crate) kind: ScopedErrorKind,
    pub(crate) step: Option<u64>,
    pub(crate) scope: Option<u32>,
    pub(crate) field: Option<u32>,
}

impl ScopedError {
    /// The cause.
    pub fn kind(&self) -> &ScopedErrorKind {
        &self.kind
    }

    /// The step. [`Fields`](crate::Fields) belong to none.
    pub fn step(&self) -> Option<u64> {
        self.step
    }

    /// The scope's id, unless a field was sought that belongs to none.
    pub fn scope(&self) -> Option<u32> {
        self.scope
    }

    /// The field's id, unless the error concerns a whole scope.
    pub fn field(&self) -> Option<u32> {
        self.field
    }
}

impl fmt::Display for ScopedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = [
            ("step", self.step),
            ("scope", self.scope.map(u64::from)),
            ("field", self.field.map(u64::from)),
        ];
        let mut separator = "";
        for (noun, id) in places {
            if let Some(id) = id {
                write!(f, "{separator}{noun} {id}")?;
                separator = ", ";
            }
        }
        write!(f, ": {}", self.kind)
    }
}
