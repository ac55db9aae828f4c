//! Decides which heuristics run on which parts, and for how long.

use std::cmp::Reverse;

use super::climb::Climber;
use super::fit::{Fitter, Gap};
use super::order::Order;
use super::problem::{Item, Packing, Problem};
use super::race::race;
use super::skyline;
use super::split::{Part, split};

/// A way to pack a problem in one pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Heuristic {
    Skyline(Order),
    Fit(Gap, Order),
}

/// Those that are cheap and often reach the bound come first.
pub(super) const HEURISTICS: &[Heuristic] = &[
    Heuristic::Skyline(Order::Longest),
    Heuristic::Fit(Gap::Lowest, Order::Largest),
    Heuristic::Skyline(Order::LargestArea),
    Heuristic::Skyline(Order::Largest),
    Heuristic::Skyline(Order::LatestEnd),
    Heuristic::Skyline(Order::EarliestStart),
    Heuristic::Fit(Gap::Lowest, Order::LatestEnd),
    Heuristic::Fit(Gap::Lowest, Order::LatestStart),
    Heuristic::Fit(Gap::Lowest, Order::LargestArea),
    Heuristic::Fit(Gap::Lowest, Order::Longest),
    Heuristic::Fit(Gap::Lowest, Order::EarliestStart),
    Heuristic::Fit(Gap::Tightest, Order::Largest),
    Heuristic::Fit(Gap::Tightest, Order::EarliestStart),
];

/// A pass of first or best fit gives up past this work for each item, which keeps it near linear.
/// The skyline never gives up, so every part gets a packing.
const FIT_WORK_PER_ITEM: u64 = 4_000;
/// Below this many items, a pass takes less time than starting a thread.
const ITEMS_WORTH_THREADS: usize = 256;
/// The same, for the work of a climb.
const WORK_WORTH_THREADS: u64 = 100_000;
/// How many of a part's best packings are climbed from.
const CLIMBERS: usize = 4;
/// The work of each climber, over all parts.
const CLIMB_WORK: u64 = 80_000_000;
/// Small parts have few orders worth a try, so their work is bounded by their size as well.
const CLIMB_WORK_PER_ITEM_SQUARED: u64 = 500;

impl Heuristic {
    pub(super) fn pack(self, problem: &Problem, proceed: &dyn Fn() -> bool) -> Option<Packing> {
        let limit = FIT_WORK_PER_ITEM * problem.items.len() as u64;
        let fit = |order: &[usize], gap| {
            Fitter::new(problem).pack(order, gap, |work| work < limit && proceed())
        };
        match self {
            Self::Skyline(order) => {
                let packing = skyline::pack(problem, &order.of(problem), proceed)?;
                if !problem.has_pins() {
                    return Some(packing);
                }
                // First fit fills the room that the skyline skipped beneath pins.
                fit(&packing.order(problem), Gap::Lowest).or(Some(packing))
            }
            Self::Fit(gap, order) => fit(&order.of(problem), gap),
        }
    }
}

/// How many threads a race of the heuristics is worth.
pub(super) fn threads_for(problem: &Problem, threads: usize) -> usize {
    if problem.items.len() < ITEMS_WORTH_THREADS {
        1
    } else {
        threads
    }
}

/// A part and its best packings so far: at least one, and the best first.
struct Contest {
    part: Part,
    packings: Vec<Packing>,
}

impl Contest {
    fn run(part: Part, target: u64, threads: usize) -> Self {
        let problem = &part.problem;
        let threads = threads_for(problem, threads);
        let attempt =
            |index: usize, proceed: &dyn Fn() -> bool| HEURISTICS[index].pack(problem, proceed);
        let mut packings = race(
            threads,
            HEURISTICS.len(),
            target.saturating_sub(part.base),
            attempt,
        );
        packings.truncate(CLIMBERS);
        Self { part, packings }
    }

    fn climb(&mut self, target: u64, work: u64, threads: usize) {
        let target = target.saturating_sub(self.part.base);
        let threads = if work < WORK_WORTH_THREADS {
            1
        } else {
            threads
        };
        let attempt = |index: usize, proceed: &dyn Fn() -> bool| {
            let climber = Climber::new(target, work, index as u64, proceed);
            Some(climber.climb(&self.part.problem, &self.packings[index]))
        };
        self.packings = race(threads, self.packings.len(), target, attempt);
    }

    fn size(&self) -> u64 {
        self.part.members.len() as u64
    }

    fn height(&self) -> u64 {
        self.part.base.saturating_add(self.packings[0].height)
    }
}

/// Finds an offset for each item, and stops trying once the height is down to `target`.
pub(super) fn solve(items: &[Item], mut target: u64, threads: usize) -> Vec<u64> {
    let mut offsets = vec![0; items.len()];
    let parts = split(items, &mut offsets).into_iter();
    let mut contests: Vec<_> = parts
        .map(|part| Contest::run(part, target, threads))
        .collect();

    // The highest first: where it stays above the target, the others need go no lower.
    contests.sort_by_key(|contest| Reverse(contest.height()));
    let too_high = contests.iter().filter(|contest| contest.height() > target);
    let sharing: u64 = too_high.map(Contest::size).sum();
    for mut contest in contests {
        if contest.height() > target {
            let size = contest.size();
            let most = CLIMB_WORK_PER_ITEM_SQUARED.saturating_mul(size * size);
            contest.climb(target, (CLIMB_WORK * size / sharing).min(most), threads);
            target = target.max(contest.height());
        }
        for (&index, &offset) in contest
            .part
            .members
            .iter()
            .zip(&contest.packings[0].offsets)
        {
            offsets[index] = contest.part.base.saturating_add(offset);
        }
    }
    offsets
}
