//! The allocators of this crate pass the suite, and the suite fails those that are broken.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use alloc_core::conformance::{MockAddress, MockDevice, Suite};
use alloc_core::{
    Address, AllocError, AllocErrorKind, Allocator, Block, Faulty, Host, Limit, Meter, Properties,
    Request, Stats,
};

#[test]
fn host_memory_conforms() {
    Suite::new().check(Host::new).unwrap();
}

#[test]
fn device_memory_conforms() {
    Suite::new().check(|| MockDevice::new(200_000)).unwrap();
}

#[test]
fn stacked_adaptors_conform() {
    let make = || {
        let faulty = Faulty::new(Arc::new(Host::new()));
        faulty.fail_every(5);
        Rc::new(Limit::new(faulty, 100_000))
    };
    Suite::new().check(make).unwrap();
}

#[test]
fn trait_objects_conform() {
    let make = || Box::new(MockDevice::new(1 << 30)) as Box<dyn Allocator<Address = MockAddress>>;
    Suite::new().check(make).unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Overlaps,
    Misaligns,
    ForgetsFrees,
    RefusesAll,
}

/// A bump allocator over addresses with no bytes behind them, so its flaws harm nothing.
struct Flawed {
    flaw: Flaw,
    next: Cell<u64>,
    meter: Meter,
}

// SAFETY: knowingly broken, over addresses that cannot be accessed.
unsafe impl Allocator for Flawed {
    type Address = MockAddress;

    fn allocate(&self, request: Request) -> Result<Block<MockAddress>, AllocError> {
        if self.properties().admit(request)?.size() == 0 {
            return Ok(Block::empty(request));
        }
        if self.flaw == Flaw::RefusesAll {
            return Err(AllocError::new(AllocErrorKind::OutOfMemory, request));
        }
        let alignment = if self.flaw == Flaw::Misaligns {
            256
        } else {
            1 << 16
        };
        let start = self.next.get().next_multiple_of(alignment);
        self.next.set(if self.flaw == Flaw::Overlaps {
            0
        } else {
            start + request.size()
        });
        self.meter.add(request.size());
        Ok(Block::new(MockAddress::dangling(1).offset(start), 0))
    }

    unsafe fn deallocate(&self, _: Block<MockAddress>, request: Request) {
        if self.flaw != Flaw::ForgetsFrees {
            self.meter.remove(request.size());
        }
    }

    fn properties(&self) -> Properties {
        MockDevice::new(1 << 30).properties()
    }

    fn stats(&self) -> Stats {
        self.meter.stats()
    }
}

#[test]
fn the_suite_names_each_flaw() {
    for (flaw, message) in [
        (Flaw::Overlaps, "overlaps"),
        (Flaw::Misaligns, "not aligned"),
        (Flaw::ForgetsFrees, "live after every free"),
        (Flaw::RefusesAll, "no request was served"),
    ] {
        let make = || Flawed {
            flaw,
            next: Cell::new(0),
            meter: Meter::new(),
        };
        let violation = Suite::new().check(make).unwrap_err().to_string();
        assert!(violation.contains(message), "{violation}");
    }
}
