//! Recording, validating and replaying through the thread's guards.

mod support;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{mem, thread};

use alloc_core::{
    AllocError, AllocErrorKind, Allocator, Block, Buffer, Host, HostAddress, InitBuffer,
    Properties, Request, Stats,
};
use alloc_profiling::{Arena, MismatchKind, Mode, Plan, Planner, Profiled, ReplayError};
use support::{bytes, network};

fn plan_of<T>(memory: &Profiled<Host>, run: impl FnOnce() -> T) -> Plan {
    let recording = memory.record().unwrap();
    drop(run());
    Planner::new().plan(&recording.finish()).unwrap()
}

fn strict_arena<'a, U: Allocator>(memory: &'a Profiled<U>, plan: &Plan) -> Arena<'a, U> {
    let arena = memory.arena(plan).unwrap();
    arena.set_strict(true);
    arena
}

fn one_buffer(memory: &Profiled<Host>, size: u64) -> Plan {
    plan_of(memory, || Buffer::new(memory, bytes(size)))
}

#[test]
fn the_recorded_control_flow_validates_and_replays_at_the_same_addresses() {
    let memory = Profiled::new(Host::new());
    let (expected, _) = network(&memory, true).unwrap();
    let plan = plan_of(&memory, || network(&memory, true));

    let validation = memory.validate(plan.trace()).unwrap();
    network(&memory, true).unwrap();
    assert_eq!(validation.finish(), Ok(()));

    let arena = strict_arena(&memory, &plan);
    let calls = memory.upstream().stats().upstream_calls;
    let runs = [(); 3].map(|()| {
        let pass = arena.begin().unwrap();
        let run = network(&memory, true).unwrap();
        assert_eq!(pass.finish().mismatch(), None);
        run
    });
    assert!(runs.iter().all(|run| *run == (expected, runs[0].1.clone())));
    assert_eq!(memory.upstream().stats().upstream_calls, calls);
}

#[test]
fn another_branch_fails_validation_and_strict_replay_and_falls_back_otherwise() {
    let memory = Profiled::new(Host::new());
    let (expected, _) = network(&memory, true).unwrap();
    let plan = plan_of(&memory, || network(&memory, false));

    let validation = memory.validate(plan.trace()).unwrap();
    network(&memory, true).unwrap();
    assert_eq!(
        validation.finish().unwrap_err().to_string(),
        "allocation 0 is freed before allocation 5, but should be freed before allocation 2"
    );

    let strict = strict_arena(&memory, &plan);
    let pass = strict.begin().unwrap();
    assert_eq!(
        network(&memory, true).unwrap_err().kind(),
        AllocErrorKind::Unexpected
    );
    let mismatch = pass.finish().mismatch().unwrap();
    assert_eq!((mismatch.index, mismatch.kind), (2, MismatchKind::LateFree));

    let lenient = memory.arena(&plan).unwrap();
    let pass = lenient.begin().unwrap();
    assert_eq!(network(&memory, true).unwrap().0, expected);
    assert_eq!(pass.finish().fallbacks(), 3);
}

#[test]
fn an_owned_arena_keeps_its_allocator_alive_on_another_thread() {
    let host = Arc::new(Host::new());
    let memory = Arc::new(Profiled::new(Arc::clone(&host)));
    let recording = memory.record().unwrap();
    drop(Buffer::new(&memory, bytes(64)));
    let plan = Planner::new().plan(&recording.finish()).unwrap();
    let arena = memory.owned_arena(&plan).unwrap();
    let serve = move || {
        let pass = arena.begin().unwrap();
        drop(Buffer::new(memory, bytes(64)).unwrap());
        assert_eq!(pass.finish().mismatch(), None);
        arena
    };
    let arena = thread::spawn(serve).join().unwrap();
    assert_eq!((host.stats().live, Arc::strong_count(&host)), (64, 2));
    drop(arena);
    assert_eq!((host.stats().live, Arc::strong_count(&host)), (0, 1));
}

#[test]
fn a_guard_cannot_nest_in_its_like_but_can_in_others() {
    let (memory, other) = (Profiled::new(Host::new()), Profiled::new(Host::new()));
    let plan = one_buffer(&memory, 64);
    let arenas = [(); 2].map(|()| memory.arena(&plan).unwrap());
    let modes = || [Mode::Record, Mode::Validate, Mode::Replay].map(|mode| memory.is_in(mode));

    let pass = arenas[0].begin().unwrap();
    assert_eq!(modes(), [false, false, true]);
    let (recording, validation) = (
        memory.record().unwrap(),
        memory.validate(plan.trace()).unwrap(),
    );
    assert_eq!(memory.record().unwrap_err().0, Mode::Record);
    assert_eq!(memory.validate(plan.trace()).unwrap_err().0, Mode::Validate);
    assert_eq!(arenas[1].begin().unwrap_err(), ReplayError::PassRunning);
    assert_eq!(modes(), [true; 3]);
    assert_eq!(
        thread::scope(|scope| scope.spawn(modes).join().unwrap()),
        [false; 3]
    );

    let unrelated = other.record().unwrap();
    drop(Buffer::new(&memory, bytes(64)));
    assert_eq!(pass.finish().mismatch(), None);
    assert_eq!(
        (&recording.finish(), validation.finish()),
        (plan.trace(), Ok(()))
    );
    assert_eq!(unrelated.finish().allocations(), []);
    assert_eq!(modes(), [false; 3]);
}

#[test]
fn a_buffer_outlives_its_guard_and_its_arena_and_is_freed_on_another_thread() {
    let memory = Profiled::new(Host::new());
    let arena = memory.arena(&one_buffer(&memory, 640)).unwrap();
    let pass = arena.begin().unwrap();
    let buffer = Buffer::new(&memory, bytes(600)).unwrap().fill(7u8).unwrap();
    assert_eq!(pass.finish().outstanding(), 600);
    drop(arena);
    assert_eq!(memory.upstream().stats().live, 640);
    thread::scope(|scope| {
        scope
            .spawn(move || assert_eq!(*buffer, [7; 600]))
            .join()
            .unwrap()
    });
    assert_eq!(memory.upstream().stats().live, 0);
}

#[test]
fn threads_replay_side_by_side_from_their_own_arenas() {
    let memory = Profiled::new(Host::new());
    let (expected, _) = network(&memory, true).unwrap();
    let plan = plan_of(&memory, || network(&memory, true));
    let work = || {
        let arena = strict_arena(&memory, &plan);
        for _ in 0..50 {
            let _pass = arena.begin().unwrap();
            assert_eq!(network(&memory, true).unwrap().0, expected);
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(memory.stats().reserved, 0);
}

#[test]
fn an_arena_changes_its_plan_only_while_idle_and_zeroes_reused_bytes() {
    let memory = Profiled::new(Host::new());
    let (small, large) = (one_buffer(&memory, 64), one_buffer(&memory, 256));
    let mut arena = strict_arena(&memory, &large);
    let pass = arena.begin().unwrap();
    let dirty = Buffer::new(&memory, bytes(256)).unwrap().fill(9u8).unwrap();
    let address = dirty.as_buffer().address();
    drop(pass);
    assert_eq!(
        arena.set_plan(&small),
        Err(ReplayError::InUse { bytes: 256 })
    );
    drop(dirty);
    arena.set_plan(&small).unwrap();
    let _pass = arena.begin().unwrap();
    let clean = InitBuffer::zeroed(&memory, bytes(64)).unwrap();
    assert_eq!(
        (clean.as_buffer().address(), &*clean),
        (address, &[0; 64][..])
    );
}

#[test]
fn forgotten_guards_only_leak() {
    let host = Host::new();
    let plan = one_buffer(&Profiled::new(Host::new()), 64);
    let memory = Profiled::new(&host);
    let arena = memory.arena(&plan).unwrap();
    mem::forget((arena.begin(), memory.record()));
    drop(arena);
    let moved = Box::new(memory);
    assert_eq!(
        *Buffer::new(&moved, bytes(64)).unwrap().fill(1u8).unwrap(),
        [1; 64]
    );
    assert_eq!(host.stats().upstream_calls, 1);
    drop(moved);
    assert_eq!(host.stats().live, 0);
    assert!(!Profiled::new(&host).is_in(Mode::Replay));
}

/// Host memory that panics once, in the method that is named.
struct Panicky {
    host: Host,
    method: Cell<&'static str>,
}

impl Panicky {
    fn enter(&self, method: &str) {
        if self.method.get() == method {
            panic!("{} has failed", self.method.take());
        }
    }
}

// SAFETY: every block is the host's, and is passed on unchanged.
unsafe impl Allocator for Panicky {
    type Address = HostAddress;

    fn allocate(&self, request: Request) -> Result<Block<HostAddress>, AllocError> {
        self.enter("allocate");
        self.host.allocate(request)
    }

    unsafe fn deallocate(&self, block: Block<HostAddress>, request: Request) {
        // SAFETY: the caller's promise; the block is the host's.
        unsafe { self.host.deallocate(block, request) }
    }

    fn properties(&self) -> Properties {
        self.enter("properties");
        self.host.properties()
    }

    fn stats(&self) -> Stats {
        self.host.stats()
    }
}

#[test]
fn an_arena_keeps_its_memory_when_the_upstream_panics_in_a_change_of_plan() {
    let [small, large] = [64, 256].map(|size| one_buffer(&Profiled::new(Host::new()), size));
    for (method, refusal) in [
        ("properties", None),
        ("allocate", Some(ReplayError::NoPlan)),
    ] {
        let memory = Profiled::new(Panicky {
            host: Host::new(),
            method: Cell::default(),
        });
        let mut arena = strict_arena(&memory, &small);
        memory.upstream().method.set(method);
        catch_unwind(AssertUnwindSafe(|| arena.set_plan(&large))).unwrap_err();

        let outliving = arena
            .begin()
            .map(|_pass| Buffer::new(&memory, bytes(64)).unwrap());
        assert_eq!(outliving.err(), refusal);
        assert_eq!(memory.upstream().stats().live, 64);
        drop(arena);
        assert_eq!(memory.upstream().stats().live, 0);
    }
}
