//! A trace's structure: its allocations in run order, and where each is freed among them.
#![forbid(unsafe_code)]

use crate::{Allocation, Event, Mismatch, MismatchKind, Trace};

/// One allocation of a run.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    /// The place in the trace.
    pub(crate) row: usize,
    pub(crate) buffer: &'a Allocation,
    /// The first step after the free, or `None` for a buffer that escapes.
    pub(crate) due: Option<usize>,
}

pub(crate) fn steps(trace: &Trace) -> Vec<Step<'_>> {
    let rows = trace.allocations();
    let (mut steps, mut step_of) = (Vec::with_capacity(rows.len()), vec![0; rows.len()]);
    for event in trace.events() {
        let next = steps.len();
        match event {
            Event::Allocate(row) => {
                step_of[row] = next;
                let (buffer, due) = (&rows[row], None);
                steps.push(Step { row, buffer, due });
            }
            Event::Free(row) => steps[step_of[row]].due = (!rows[row].escapes).then_some(next),
        }
    }
    steps
}

/// The difference that the run meets first. `differs` compares the requests of one step.
fn first_mismatch(
    expected: &[Step<'_>],
    found: &[Step<'_>],
    differs: impl Fn(&Allocation, &Allocation) -> Option<MismatchKind>,
) -> Result<(), Mismatch> {
    let shared = expected.len().min(found.len());
    let same_length = expected.len() == found.len();
    // Ranked by the step at which each shows. A free comes before that step's request.
    let mut first: Option<((usize, bool), Mismatch)> = None;
    let mut note = |rank, index, kind| {
        if first.is_none_or(|(earliest, _)| rank < earliest) {
            first = Some((rank, Mismatch { index, kind }));
        }
    };
    for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
        if let Some(kind) = differs(expected.buffer, found.buffer) {
            note((index, true), index, kind);
        }
        let (expected, found) = (expected.due, found.due);
        let shows = expected.into_iter().chain(found).min().unwrap_or(shared);
        // Where one run just goes on, that is the cause, and the later frees are its effect.
        if expected != found && (shows < shared || same_length) {
            let kind = MismatchKind::Lifetime { expected, found };
            note((shows, false), index, kind);
        }
    }
    if found.len() > shared {
        note((shared, true), shared, MismatchKind::Extra);
    } else if expected.len() > shared {
        note((shared, true), shared, MismatchKind::Missing);
    }
    first.map_or(Ok(()), |(_, mismatch)| Err(mismatch))
}

impl Trace {
    /// Checks that `run` has this trace's sizes and lifetimes, and no larger alignment.
    ///
    /// Ids, names and the units of time don't matter, nor does the order of adjacent frees.
    pub fn validate(&self, run: &Trace) -> Result<(), Mismatch> {
        first_mismatch(&steps(self), &steps(run), |expected, found| {
            if expected.size != found.size {
                let (expected, found) = (expected.size, found.size);
                return Some(MismatchKind::Size { expected, found });
            }
            let (expected, found) = (expected.alignment, found.alignment);
            (found > expected).then_some(MismatchKind::Alignment { expected, found })
        })
    }

    /// This trace with each size and alignment raised to those of `other`, so that its plans
    /// serve both runs. The two must allocate and free in the same order.
    pub fn merge(&self, other: &Trace) -> Result<Trace, Mismatch> {
        let (ours, theirs) = (steps(self), steps(other));
        first_mismatch(&ours, &theirs, |_, _| None)?;
        let mut merged = self.allocations().to_vec();
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let buffer = &mut merged[ours.row];
            buffer.size = buffer.size.max(theirs.buffer.size);
            buffer.alignment = buffer.alignment.max(theirs.buffer.alignment);
        }
        Ok(Trace::from_checked(merged))
    }
}
