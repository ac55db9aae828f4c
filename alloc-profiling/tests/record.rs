//! Recording, validating and merging.

mod support;

use alloc_core::{Buffer, Host, Request};
use alloc_profiling::{Allocation, MismatchKind, Recorder, Trace, Validator};
use support::{bytes, network};

fn trace(rows: &[(u64, u64, u64)]) -> Trace {
    let row = |(index, &(lower, upper, size)): (usize, _)| {
        Allocation::new(index.to_string(), lower..upper, size)
    };
    Trace::new(rows.iter().enumerate().map(row).collect()).unwrap()
}

#[test]
fn a_lifetime_ends_at_the_first_allocation_after_the_free() {
    let recorder = Recorder::new(Host::new());
    let older = Buffer::new(&recorder, bytes(1)).unwrap();
    assert!(recorder.finish().allocations()[0].escapes);

    let first = Buffer::new(&recorder, bytes(10)).unwrap();
    let _result = Buffer::new(&recorder, Request::new(20, 256).unwrap()).unwrap();
    drop((older, Buffer::new(&recorder, bytes(0)), first));
    drop(Buffer::new(&recorder, bytes(30)));
    let row = |a: &Allocation| (a.lower..a.upper, a.size, a.alignment, a.escapes);
    let rows: Vec<_> = recorder.finish().allocations().iter().map(row).collect();
    assert_eq!(
        rows,
        [
            (0..2, 10, 64, false),
            (1..3, 20, 256, true),
            (2..3, 30, 64, false)
        ]
    );
}

#[test]
fn a_validator_judges_each_run_by_itself() {
    let recorder = Recorder::new(Host::new());
    network(&recorder, false).unwrap();
    let validator = Validator::new(Host::new(), &recorder.finish());
    for residual in [false, true, false] {
        network(&validator, residual).unwrap();
        assert_eq!(validator.finish().is_err(), residual);
    }
}

#[test]
fn validation_names_the_first_difference() {
    use MismatchKind::*;
    let expected = trace(&[(0, 2, 8), (1, 3, 8), (2, 3, 8)]);
    let verdict = |run: Trace| expected.validate(&run).err().map(|m| (m.index, m.kind));
    let edited = |edit: fn(&mut [Allocation])| {
        let mut rows = expected.allocations().to_vec();
        edit(&mut rows);
        verdict(Trace::new(rows).unwrap())
    };
    let lifetime = |expected, found| Lifetime { expected, found };

    assert_eq!(
        verdict(trace(&[(5, 20, 8), (10, 90, 8), (30, 40, 8)])),
        None
    );
    assert_eq!(
        edited(|rows| rows[1].size = 7),
        Some((
            1,
            Size {
                expected: 8,
                found: 7
            }
        ))
    );
    assert_eq!(
        edited(|rows| rows[2].alignment = 4),
        Some((
            2,
            Alignment {
                expected: 1,
                found: 4
            }
        ))
    );
    assert_eq!(
        edited(|rows| rows[2].escapes = true),
        Some((2, lifetime(Some(3), None)))
    );
    assert_eq!(
        verdict(trace(&[(0, 1, 8), (1, 3, 9), (2, 3, 8)])),
        Some((0, lifetime(Some(2), Some(1))))
    );
    assert_eq!(
        verdict(trace(&[(0, 3, 8), (1, 3, 9), (2, 3, 8)])),
        Some((
            1,
            Size {
                expected: 8,
                found: 9
            }
        ))
    );
    assert_eq!(verdict(trace(&[(0, 2, 8), (1, 2, 8)])), Some((2, Missing)));
    assert_eq!(
        verdict(trace(&[(0, 2, 8), (1, 4, 8), (2, 4, 8), (3, 4, 8)])),
        Some((3, Extra))
    );
}

#[test]
fn only_traces_of_one_structure_merge() {
    let (first, second) = (
        trace(&[(0, 2, 8), (1, 2, 50)]),
        trace(&[(3, 9, 20), (1, 8, 30)]),
    );
    assert_eq!(first.merge(&second), Ok(trace(&[(0, 2, 30), (1, 2, 50)])));
    assert_eq!(
        first
            .merge(&trace(&[(0, 1, 8), (1, 2, 50)]))
            .unwrap_err()
            .index,
        0
    );
}
