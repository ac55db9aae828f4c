//! A trace as calls to an allocator, and the loop that makes them.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use alloc_core::{Allocator, Buffer, Request};
use alloc_profiling::{Event, Trace};

use super::contents::{Contents, Pattern};
use super::report::Report;
use crate::failure::Failure;
use crate::input::Input;

/// An allocator that a trace can be run through.
pub(super) trait Subject: Allocator {
    /// Calls `body`, which is one pass, between whatever begins and ends a pass in this
    /// allocator. Returns the number of fallbacks.
    fn pass(&self, body: impl FnOnce() -> Result<(), Failure>) -> Result<u64, Failure> {
        body().map(|()| 0)
    }
}

/// The number is the buffer's place in the trace.
#[derive(Clone, Copy)]
enum Step {
    Allocate(usize, Request),
    Free(usize),
}

pub(super) struct Script<'a> {
    trace: &'a Trace,
    input: &'a Input,
    steps: Vec<Step>,
}

impl<'a> Script<'a> {
    pub(super) fn new(trace: &'a Trace, alignment: u64, input: &'a Input) -> Result<Self, Failure> {
        let mut script = Self {
            trace,
            input,
            steps: Vec::new(),
        };
        let step = |event| match event {
            Event::Allocate(index) => {
                let buffer = &trace.allocations()[index];
                Request::new(buffer.size, buffer.alignment.max(alignment))
                    .map(|request| Step::Allocate(index, request))
                    .map_err(|error| script.failure(index, error))
            }
            Event::Free(index) => Ok(Step::Free(index)),
        };
        script.steps = trace
            .events()
            .into_iter()
            .map(step)
            .collect::<Result<_, _>>()?;
        Ok(script)
    }

    pub(super) fn largest_alignment(&self) -> u64 {
        let alignments = self.steps.iter().filter_map(|step| match step {
            Step::Allocate(_, request) => Some(request.alignment()),
            Step::Free(_) => None,
        });
        alignments.max().unwrap_or(1)
    }

    /// The highest sum, over the buffers live together, of the `weight` of each one's size.
    pub(super) fn peak(&self, weight: impl Fn(u64) -> u64) -> u64 {
        let weight = |index: usize| u128::from(weight(self.trace.allocations()[index].size));
        let (mut live, mut peak) = (0, 0);
        for &step in &self.steps {
            match step {
                Step::Allocate(index, _) => live += weight(index),
                Step::Free(index) => live -= weight(index),
            }
            peak = peak.max(live);
        }
        u64::try_from(peak).unwrap_or(u64::MAX)
    }

    pub(super) fn run<'s, A: Subject, C: Contents<&'s A>>(
        &self,
        allocator: &'s A,
        contents: &C,
        passes: NonZeroU32,
    ) -> Result<Report, Failure> {
        let mut live = Vec::from_iter(self.trace.allocations().iter().map(|_| None));
        let (mut upstream_calls, mut earlier_calls) = (Vec::new(), 0);
        let (mut fallbacks, mut fastest) = (0, Duration::MAX);
        for _ in 0..passes.get() {
            let start = Instant::now();
            fallbacks += allocator.pass(|| self.run_steps(allocator, contents, &mut live))?;
            fastest = fastest.min(start.elapsed());
            // Calls made in setting the allocator up count towards the first pass.
            let calls = allocator.stats().upstream_calls;
            upstream_calls.push(calls - earlier_calls);
            earlier_calls = calls;
        }
        let (stats, allocations) = (allocator.stats(), self.steps.len() / 2);
        Ok(Report {
            allocations,
            peak_live: stats.peak_live,
            peak_reserved: stats.peak_reserved,
            region: None,
            device: None,
            upstream_calls,
            fallbacks,
            ns_per_allocation: match allocations {
                0 => 0.0,
                _ => fastest.as_nanos() as f64 / allocations as f64,
            },
            checked: C::CHECKS,
        })
    }

    fn run_steps<'s, A: Allocator, C: Contents<&'s A>>(
        &self,
        allocator: &'s A,
        contents: &C,
        live: &mut [Option<C::Filled>],
    ) -> Result<(), Failure> {
        for &step in &self.steps {
            match step {
                Step::Allocate(index, request) => {
                    let buffer = Buffer::new(allocator, request)
                        .map_err(|error| self.failure(index, error))?;
                    let filled = contents
                        .fill(buffer, Pattern::of_buffer(index))
                        .map_err(|cause| self.failure(index, cause))?;
                    live[index] = Some(filled);
                }
                Step::Free(index) => {
                    if let Some(filled) = live[index].take() {
                        contents
                            .compare(&filled, Pattern::of_buffer(index))
                            .map_err(|cause| self.failure(index, cause))?;
                    }
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn failure(&self, index: usize, cause: impl Display) -> Failure {
        let id = &self.trace.allocations()[index].id;
        Failure::rejected(self.input, format_args!("buffer {id:?}: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use alloc_core::{Host, HostAddress, InitBuffer};
    use alloc_profiling::Allocation;

    use super::super::contents::HostPattern;
    use super::*;

    impl Subject for Host {}

    /// Changes a byte after the fill, as an overlapping neighbour would.
    struct Damaged;

    impl<A: Allocator<Address = HostAddress>> Contents<A> for Damaged {
        const CHECKS: bool = true;
        type Filled = InitBuffer<A>;

        fn fill(&self, buffer: Buffer<A>, pattern: Pattern) -> Result<InitBuffer<A>, String> {
            let mut filled = HostPattern.fill(buffer, pattern)?;
            if let Some(byte) = filled.get_mut(70) {
                *byte ^= 1;
            }
            Ok(filled)
        }

        fn compare(&self, buffer: &InitBuffer<A>, pattern: Pattern) -> Result<(), String> {
            HostPattern.compare(buffer, pattern)
        }
    }

    #[test]
    fn the_check_names_a_damaged_buffer_and_frees_the_rest() {
        let buffers = vec![
            Allocation::new("a", 0..3, 8),
            Allocation::new("b", 1..2, 99),
        ];
        let (trace, host) = (Trace::new(buffers).unwrap(), Host::new());
        let script = Script::new(&trace, 64, &Input::Stdin).unwrap();
        let failure = script.run(&host, &Damaged, NonZeroU32::MIN).err().unwrap();
        assert!(
            failure
                .to_string()
                .contains("buffer \"b\": byte 70 changed"),
            "{failure}"
        );
        assert_eq!(host.stats().live, 0);
    }
}
