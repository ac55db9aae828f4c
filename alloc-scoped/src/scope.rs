//! The owner of a backing, and the state of each of its fields.
#![forbid(unsafe_code)]

use alloc_core::{Address, Allocator, Buffer, Properties};

use crate::sync::{Mutex, lock};
use crate::{Fields, ScopedError, ScopedErrorKind, fields};

/// A slot only moves forwards, so a field's bytes are handed out once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Unused,
    Live,
    Freed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Retired,
    CleanedUp,
    Fused,
}

struct State<A: Allocator> {
    /// Held while a field is live or can still be taken, unless concat has taken it over.
    backing: Option<Buffer<A>>,
    slots: Box<[Slot]>,
    /// The live fields that have bytes.
    live: usize,
    calls_left: usize,
    ending: Option<Ending>,
}

/// It refers to neither its container nor its instances, so no cycle can keep it alive.
pub(crate) struct Scope<A: Allocator> {
    step: u64,
    pub(crate) name: Box<str>,
    pub(crate) fields: Fields,
    pub(crate) base: A::Address,
    pub(crate) memory: Properties,
    state: Mutex<State<A>>,
}

impl<A: Allocator> Scope<A> {
    pub(crate) fn new(
        step: u64,
        backing: Buffer<A>,
        name: &str,
        fields: &Fields,
        calls: usize,
    ) -> Result<Self, ScopedError> {
        let available = backing.size();
        let scope = Self {
            step,
            name: name.into(),
            fields: fields.clone(),
            base: backing.address(),
            memory: backing.allocator().properties(),
            state: Mutex::new(State {
                backing: Some(backing),
                slots: vec![Slot::Unused; fields.len()].into(),
                live: 0,
                calls_left: calls,
                ending: None,
            }),
        };
        if !(1..=fields.len()).contains(&calls) {
            let fields = fields.len();
            return Err(scope.error(None, ScopedErrorKind::CallCount { calls, fields }));
        }
        let alignment = fields::alignment(scope.memory);
        let misaligned =
            |index| scope.error(Some(index), ScopedErrorKind::Misaligned { alignment });
        for (index, field) in fields.iter().enumerate() {
            let end = field.end();
            if end > available {
                let kind = ScopedErrorKind::BackingTooSmall { end, available };
                return Err(scope.error(Some(index), kind));
            } else if (scope.base.position() | field.offset()) & (alignment - 1) != 0 {
                return Err(misaligned(index));
            }
        }
        Ok(scope)
    }

    #[cold]
    pub(crate) fn error(&self, index: Option<usize>, kind: ScopedErrorKind) -> ScopedError {
        ScopedError {
            kind,
            step: Some(self.step),
            scope: Some(self.fields.scope()),
            field: index
                .and_then(|index| self.fields.get(index))
                .map(|field| field.id()),
        }
    }

    /// Each id of the scope, with the index of the field that it names.
    pub(crate) fn ids(&self) -> impl Iterator<Item = (u32, Option<usize>)> {
        let fields = self.fields.iter().enumerate();
        let fields = fields.map(|(index, field)| (field.id(), Some(index)));
        std::iter::once((self.fields.scope(), None)).chain(fields)
    }

    pub(crate) fn is_open(&self) -> bool {
        lock(&self.state).ending.is_none()
    }

    pub(crate) fn slot(&self, index: usize) -> Slot {
        lock(&self.state).slots[index]
    }

    /// Makes a field live. The backing then stays until the field is freed.
    pub(crate) fn take(&self, index: usize) -> Result<(), ScopedErrorKind> {
        self.update(|state| {
            match (state.slots[index], state.ending) {
                (Slot::Live | Slot::Freed, _) => return Err(ScopedErrorKind::AlreadyTaken),
                (_, Some(Ending::CleanedUp)) => return Err(ScopedErrorKind::CleanedUp),
                (_, Some(_)) => return Err(ScopedErrorKind::Retired),
                (Slot::Unused, None) => {}
            }
            state.slots[index] = Slot::Live;
            state.live += usize::from(self.fields[index].size() > 0);
            state.calls_left -= 1;
            if state.calls_left == 0 {
                state.ending = Some(Ending::Retired);
            }
            Ok(())
        })
    }

    /// Frees a live field that has bytes.
    pub(crate) fn free(&self, index: usize) {
        self.update(|state| {
            state.slots[index] = Slot::Freed;
            state.live -= 1;
        });
    }

    /// Refuses further calls, and leaves live fields as they are.
    pub(crate) fn close(&self, ending: Ending) {
        self.update(|state| _ = state.ending.get_or_insert(ending));
    }

    pub(crate) fn is_fused(&self) -> bool {
        lock(&self.state).ending == Some(Ending::Fused)
    }

    /// Gives the backing to a caller that holds every field with bytes.
    pub(crate) fn surrender(&self) -> Option<Buffer<A>> {
        let mut state = lock(&self.state);
        state.ending = Some(Ending::Fused);
        state.backing.take()
    }

    /// Frees the backing, outside the lock, once `change` leaves no use for it.
    fn update<R>(&self, change: impl FnOnce(&mut State<A>) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        // Empty fields are never live, yet concat needs their backing.
        let idle = state.ending.is_some()
            && state.live == 0
            && self.fields.iter().any(|field| field.size() > 0);
        let backing = state.backing.take_if(|_| idle);
        drop(state);
        drop(backing);
        result
    }
}
