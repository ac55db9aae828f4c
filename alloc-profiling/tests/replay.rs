//! Replay as an object: on the plan, off it, and on a device.

use std::thread;

use alloc_core::conformance::{MockDevice, Suite};
use alloc_core::{
    Address, AllocErrorKind, Allocator, Buffer, Device, DeviceKind, Faulty, Host, Limit,
    Properties, Request,
};
use alloc_profiling::{
    Allocation, Event, MismatchKind, Placement, Plan, Planner, Profiled, Recorder, Replay,
    ReplayError, Trace, Validator,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn bytes(size: u64) -> Request {
    Request::new(size, 64).unwrap()
}

fn trace(rows: impl IntoIterator<Item = (u64, u64, u64)>) -> Trace {
    let row = |(index, (lower, upper, size)): (usize, _)| {
        Allocation::new(index.to_string(), lower..upper, size)
    };
    Trace::new(rows.into_iter().enumerate().map(row).collect()).unwrap()
}

fn plan(trace: &Trace) -> Plan {
    Planner::new().alignment(64).threads(1).plan(trace).unwrap()
}

/// Runs a trace, and checks each new buffer against the live ones.
fn run(allocator: &impl Allocator, trace: &Trace) {
    let mut live = Vec::<(usize, Buffer<_>)>::new();
    for event in trace.events() {
        match event {
            Event::Free(row) => live.retain(|held| held.0 != row),
            Event::Allocate(row) => {
                let new = Buffer::new(allocator, bytes(trace.allocations()[row].size)).unwrap();
                for (a, b) in live.iter().flat_map(|(_, old)| [(old, &new), (&new, old)]) {
                    let distance = b.address().offset_from(a.address());
                    assert!(
                        distance.is_none_or(|bytes| bytes >= a.size()),
                        "{a:?} and {b:?} overlap"
                    );
                }
                assert_eq!(new.address().position() % 64, 0);
                live.push((row, new));
            }
        }
    }
}

#[test]
fn one_plan_serves_all_requests_of_varying_length() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../benches/traces/bert_base_varlen.csv.gz"
    );
    let all = Trace::load(path).unwrap();
    let requests = all.allocations().chunks(227);
    let requests: Vec<_> = requests
        .map(|rows| Trace::new(rows.to_vec()).unwrap())
        .collect();
    assert_eq!(requests.len(), 24);
    let merged = requests
        .iter()
        .try_fold(requests[0].clone(), |all, one| all.merge(one));
    let replay = Replay::new(Host::new(), &plan(&merged.unwrap())).unwrap();
    for request in &requests {
        let pass = replay.begin().unwrap();
        run(&replay, request);
        let report = pass.finish();
        assert_eq!((report.fallbacks(), report.mismatch()), (0, None));
    }
    assert_eq!(replay.stats().upstream_calls, 1);
    assert_eq!(replay.upstream().stats().upstream_calls, 1);
}

#[test]
fn each_way_of_leaving_the_plan_is_named_and_counted() {
    use MismatchKind::*;
    let replay = Replay::new(Host::new(), &plan(&trace([(0, 1, 64), (1, 2, 64)]))).unwrap();
    let verdict = |run: &dyn Fn()| {
        let pass = replay.begin().unwrap();
        run();
        let report = pass.finish();
        (
            report.fallbacks(),
            report.mismatch().map(|m| (m.index, m.kind)),
        )
    };
    let of = |rows: &[_]| verdict(&|| run(&replay, &trace(rows.iter().copied())));

    assert_eq!(of(&[(0, 1, 1), (1, 2, 63)]), (0, None));
    assert_eq!(
        of(&[(0, 1, 65), (1, 2, 64)]),
        (
            2,
            Some((
                0,
                Size {
                    expected: 64,
                    found: 65
                }
            ))
        )
    );
    assert_eq!(of(&[(0, 2, 64), (1, 2, 64)]), (1, Some((1, LateFree))));
    assert_eq!(
        of(&[(0, 1, 64), (1, 2, 64), (2, 3, 64)]),
        (1, Some((2, Extra)))
    );
    assert_eq!(of(&[(0, 1, 64)]), (0, Some((1, Missing))));
    let aligned = || drop(Buffer::new(&replay, Request::new(8, 128).unwrap()));
    assert_eq!(
        verdict(&aligned),
        (
            1,
            Some((
                0,
                Alignment {
                    expected: 64,
                    found: 128
                }
            ))
        )
    );
    assert_eq!(of(&[(0, 1, 64), (1, 2, 64)]), (0, None));
}

#[test]
fn an_early_free_does_not_hide_a_late_one() {
    let replay = Replay::new(
        Host::new(),
        &plan(&trace([(0, 3, 64), (1, 2, 64), (2, 3, 64)])),
    )
    .unwrap();
    let pass = replay.begin().unwrap();
    let [early, _late] = [(); 2].map(|()| Buffer::new(&replay, bytes(64)).unwrap());
    drop(early);
    drop(Buffer::new(&replay, bytes(64)));
    assert_eq!(pass.finish().fallbacks(), 1);
}

#[test]
fn a_free_of_one_pass_does_not_hide_a_late_one_in_the_next() {
    for (escapes, taken, freed_after) in [false, true].into_iter().flat_map(|escapes| {
        (1..=4).flat_map(move |taken| (1..=taken.min(2)).map(move |after| (escapes, taken, after)))
    }) {
        let mut rows = trace([(0, 2, 64), (1, 4, 64), (2, 4, 64), (3, 4, 64)])
            .allocations()
            .to_vec();
        rows[2].escapes = escapes;
        let replay = Replay::new(Host::new(), &plan(&Trace::new(rows).unwrap())).unwrap();
        let run = |taken, freed_after| {
            let (pass, mut live) = (replay.begin().unwrap(), Vec::new());
            for count in 1..=taken {
                live.push(Buffer::new(&replay, bytes(64)).unwrap());
                if count == freed_after {
                    live.remove(0);
                }
            }
            pass.finish()
        };
        assert_eq!(run(taken, freed_after).fallbacks(), 0);
        let late = run(4, 4).mismatch().unwrap();
        assert_eq!((late.index, late.kind), (2, MismatchKind::LateFree));
        assert_eq!(run(4, 1).mismatch(), None);
    }
}

#[test]
fn a_missing_free_keeps_the_next_pass_off_the_arena() {
    let replay = Replay::new(Host::new(), &plan(&trace([(0, 1, 64)]))).unwrap();
    for strict in [false, true] {
        replay.set_strict(strict);
        let pass = replay.begin().unwrap();
        assert_eq!(replay.begin().unwrap_err(), ReplayError::PassRunning);
        let kept = Buffer::new(&replay, bytes(50)).unwrap();
        assert_eq!(pass.finish().outstanding(), 50);
        if strict {
            assert_eq!(
                replay.begin().unwrap_err(),
                ReplayError::InUse { bytes: 50 }
            );
        } else {
            let pass = replay.begin().unwrap();
            assert_ne!(
                Buffer::new(&replay, bytes(50)).unwrap().address(),
                kept.address()
            );
            assert_eq!(pass.finish().fallbacks(), 1);
        }
    }
}

#[test]
fn a_refused_request_leaves_the_pass_where_it_was() {
    let replay = Replay::new(Limit::new(Host::new(), 100), &plan(&trace([(0, 1, 64)]))).unwrap();
    for (strict, kind) in [
        (false, AllocErrorKind::OutOfMemory),
        (true, AllocErrorKind::Unexpected),
    ] {
        replay.set_strict(strict);
        let pass = replay.begin().unwrap();
        assert_eq!(Buffer::new(&replay, bytes(65)).unwrap_err().kind(), kind);
        drop((
            Buffer::new(&replay, bytes(0)).unwrap(),
            Buffer::new(&replay, bytes(64)).unwrap(),
        ));
        assert_eq!(pass.finish().fallbacks(), 0);
    }
}

#[test]
fn an_escaping_buffer_comes_from_upstream_and_is_no_fallback() {
    let recorder = Recorder::new(Host::new());
    fn step<A: Allocator>(memory: &A) -> Buffer<&A> {
        let result = Buffer::new(memory, bytes(1000)).unwrap();
        drop(Buffer::new(memory, bytes(64)).unwrap());
        result
    }
    let _first = step(&recorder);
    let replay = Replay::new(Host::new(), &plan(&recorder.finish())).unwrap();
    replay.set_strict(true);
    let results = [(); 2].map(|()| {
        let pass = replay.begin().unwrap();
        let result = step(&replay);
        assert_eq!(pass.finish(), Default::default());
        result
    });
    let stats = replay.stats();
    assert_eq!(
        (stats.live, stats.peak_live, stats.reserved),
        (2000, 2064, 2064)
    );
    drop(results);
}

#[test]
fn the_arena_is_kept_across_plans_and_only_grows() {
    let [small, medium, large] = [64, 128, 256].map(|size| plan(&trace([(0, 1, size)])));
    let upstream = Faulty::new(Host::new());
    let mut replay = Replay::new(&upstream, &medium).unwrap();
    let held = || (upstream.stats().live, upstream.stats().upstream_calls);
    replay.set_plan(&small).unwrap();
    replay.unset_plan().unwrap();
    assert_eq!(replay.begin().unwrap_err(), ReplayError::NoPlan);
    replay.set_plan(&medium).unwrap();
    assert_eq!(held(), (128, 1));

    upstream.fail_every(1);
    assert!(matches!(
        replay.set_plan(&large),
        Err(ReplayError::Alloc(_))
    ));
    let pass = replay.begin().unwrap();
    run(&replay, medium.trace());
    assert_eq!(pass.finish().mismatch(), None);

    upstream.heal();
    replay.set_plan(&large).unwrap();
    assert_eq!(held(), (256, 2));
    drop(replay);
    assert_eq!(held(), (0, 2));
}

#[test]
fn a_plan_obeys_its_device_or_is_refused() {
    let properties = Properties::new(
        Device::new(DeviceKind::VULKAN, 0),
        Request::new(512, 256).unwrap(),
    );
    let device = MockDevice::with_properties(1 << 20, properties);
    let two = trace([(0, 1, 256), (0, 1, 256)]);
    let replay = |second| {
        let places = vec![Some(Placement::default()), Some(second)];
        Replay::new(&device, &Plan::new(two.clone(), 64, places).unwrap())
    };
    let at = |chunk, offset| Placement { chunk, offset };
    assert_eq!(
        replay(at(0, 320)).unwrap_err(),
        ReplayError::Misaligned {
            offset: 320,
            alignment: 256
        }
    );
    assert!(
        matches!(replay(at(0, 512)), Err(ReplayError::Alloc(e)) if e.kind() == AllocErrorKind::TooLarge)
    );

    let chunked = replay(at(1, 256)).unwrap();
    let pass = chunked.begin().unwrap();
    run(&chunked, &two);
    assert_eq!(
        (pass.finish().mismatch(), chunked.stats().upstream_calls),
        (None, 2)
    );
}

#[test]
fn other_threads_free_planned_buffers_and_allocate_upstream() {
    let replay = Replay::new(Host::new(), &plan(&trace([(0, 1, 64), (1, 2, 64)])))
        .unwrap()
        .into_shared();
    let two_passes = || {
        let pass = replay.begin().unwrap();
        for _ in 0..2 {
            let planned = Buffer::new(&replay, bytes(64)).unwrap();
            let helper = || {
                assert_ne!(
                    Buffer::new(&replay, bytes(64)).unwrap().address(),
                    planned.address()
                );
                drop(planned);
            };
            thread::scope(|scope| scope.spawn(helper).join().unwrap());
        }
        assert_eq!(pass.finish(), Default::default());
    };
    two_passes();
    thread::scope(|scope| scope.spawn(two_passes).join().unwrap());
    assert_eq!((replay.stats().live, replay.stats().peak_live), (0, 128));
}

#[test]
fn every_allocator_conforms() {
    let roomy = plan(&trace((0..60).map(|i| (i, i + 1 + i % 7 * 3, 1 << 16))));
    let suite = Suite::new().max_size(1 << 16);
    suite.check(|| Recorder::new(Host::new())).unwrap();
    suite
        .check(|| Validator::new(MockDevice::new(1 << 30), roomy.trace()))
        .unwrap();
    let as_object = suite.check_with(|script| {
        let replay = Replay::new(Host::new(), &roomy).unwrap().into_shared();
        let _pass = replay.begin().unwrap();
        script.run(&replay)
    });
    let as_guards = suite.check_with(|script| {
        let profiled = Profiled::new(Host::new());
        let arena = profiled.arena(&roomy).unwrap();
        let _guards = (arena.begin().unwrap(), profiled.record().unwrap());
        script.run(&profiled)
    });
    as_object.and(as_guards).unwrap();
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_run_gets_bytes_that_are_in_use(
        rows in prop::collection::vec((1..9u64, 1..300u64, -40..40i64, -300..10i64), 1..30),
    ) {
        let rows = || (0..).zip(&rows);
        let planned = trace(rows().map(|(i, &(span, size, ..))| (i, i + span, size)));
        let actual = trace(rows().map(|(i, &(span, size, late, more))| {
            let moved = |value: u64, by| value.saturating_add_signed(by).max(1);
            (i, i + moved(span, late / 32), moved(size, more))
        }));
        let replay = Replay::new(Host::new(), &plan(&planned)).unwrap();
        for (trace, on_plan) in [(&actual, false), (&planned, true)] {
            let pass = replay.begin().unwrap();
            run(&replay, trace);
            prop_assert!(pass.finish().fallbacks() == 0 || !on_plan);
            prop_assert_eq!(replay.stats().live, 0);
        }
    }
}
