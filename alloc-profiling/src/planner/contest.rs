//! Decides which methods run on one part, and for how long.

use super::climb::Climber;
use super::heuristic::{HEURISTICS, threads_for};
use super::problem::Packing;
use super::race::race;
use super::solve::Goal;
use super::split::Part;

/// How many of a part's best packings are climbed from.
const CLIMBERS: usize = 4;
/// The nanoseconds that a unit of a climber's work takes, roughly.
const CLIMB_COST: u64 = 4;
/// Below this much work, a round takes less time than starting a thread.
const WORK_WORTH_THREADS: u64 = 400_000;

/// A part and its best packings so far: at least one, and the best first.
pub(super) struct Contest {
    part: Part,
    packings: Vec<Packing>,
    round: u32,
}

impl Contest {
    pub(super) fn new(part: Part) -> Self {
        // The first heuristic is a skyline, which never gives up.
        let packings = Vec::from_iter(HEURISTICS[0].pack(&part.problem, &|| true));
        Self {
            part,
            packings,
            round: 0,
        }
    }

    /// Runs one more round and takes its work from `budget`. Returns whether any was left.
    pub(super) fn advance(&mut self, goal: Goal, budget: &mut u64) -> bool {
        let (problem, target) = (
            &self.part.problem,
            goal.target().saturating_sub(self.part.base),
        );
        if self.round == 0 {
            let rest = &HEURISTICS[1..];
            let attempt = |index: usize, matters: &dyn Fn() -> bool| {
                rest[index].pack(problem, &|| matters() && goal.watch.proceed())
            };
            let threads = threads_for(problem, goal.threads);
            self.packings
                .extend(race(threads, rest.len(), target, attempt));
            self.packings.sort_by_key(|packing| packing.height);
            self.packings.truncate(CLIMBERS);
        } else {
            let size = problem.items.len() as u64;
            let work = ((size * 1_000) << self.round.min(16)).min(100_000_000);
            // Small parts have few orders worth a try.
            if !goal.watch.is_timed() && work / size / size > 1_000 {
                return false;
            }
            let Some(left) = budget.checked_sub(work * CLIMBERS as u64) else {
                return false;
            };
            *budget = left;
            let attempt = |index: usize, matters: &dyn Fn() -> bool| {
                let proceed = || matters() && goal.watch.proceed();
                let seed = u64::from(self.round) << 32 | index as u64;
                let climber = Climber::new(target, work / CLIMB_COST, seed, &proceed);
                Some(climber.climb(problem, &self.packings[index]))
            };
            let threads = if work < WORK_WORTH_THREADS {
                1
            } else {
                goal.threads
            };
            self.packings = race(threads, self.packings.len(), target, attempt);
        }
        self.round += 1;
        true
    }

    pub(super) fn height(&self) -> u64 {
        self.part.base.saturating_add(self.packings[0].height)
    }

    /// No packing of the whole problem is lower than this.
    pub(super) fn lower_bound(&self) -> u64 {
        self.part.base
    }

    /// Writes the best packing into the offsets of the whole problem.
    pub(super) fn write(&self, offsets: &mut [u64]) {
        for (&index, &offset) in self.part.members.iter().zip(&self.packings[0].offsets) {
            offsets[index] = self.part.base.saturating_add(offset);
        }
    }
}
