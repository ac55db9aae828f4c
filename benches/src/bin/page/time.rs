//! Frees and allocations among a steady number of live blocks.

use anyhow::{Context, Result};
use cpu_time::ThreadTime;
use fastrand::Rng;

use crate::heaps::{Heap, Region};
use crate::sizes::Sizes;

pub(crate) const NAMES: [&str; 4] = ["talc", "rlsf", "Ours, `Buffer`", "Ours, by pointer"];
const SEED: u64 = 1;
const STEPS: usize = 50_000;
const WARM_UP_ROUNDS: usize = 3;

pub(crate) struct Workload {
    pub(crate) region: usize,
    pub(crate) sizes: Sizes,
    pub(crate) live: usize,
    /// How many of the live blocks the timed steps choose from.
    pub(crate) churned: usize,
}

/// Frees what the slot holds, then allocates into it.
struct Step {
    slot: u32,
    size: u32,
}

trait Timed {
    /// Nanoseconds for an operation, which is half a step; `None` if the region ran out.
    fn time(&mut self, steps: &[Step]) -> Option<f64>;
}

struct Churn<H: Heap> {
    slots: Vec<Option<(H::Block, u32)>>,
    heap: H,
}

impl<H: Heap> Churn<H> {
    fn new(heap: H, live: usize) -> Self {
        let slots = (0..live).map(|_| None).collect();
        Self { slots, heap }
    }
}

impl<H: Heap> Timed for Churn<H> {
    fn time(&mut self, steps: &[Step]) -> Option<f64> {
        let start = ThreadTime::now();
        for step in steps {
            let slot = &mut self.slots[step.slot as usize];
            if let Some((block, size)) = slot.take() {
                // SAFETY: the slot held a live block of this heap, with its size.
                unsafe { self.heap.give(block, size) };
            }
            *slot = Some((self.heap.take(step.size)?, step.size));
        }
        Some(start.elapsed().as_nanos() as f64 / (2 * steps.len()) as f64)
    }
}

impl Workload {
    /// The median time of an operation, in the order of `NAMES`.
    pub(crate) fn medians(&self, rounds: usize) -> Result<[f64; 4]> {
        let [mut talc, mut rlsf, mut safe, mut raw] = NAMES.map(|_| Region::new(self.region));
        // SAFETY: the region is declared first, and is not used again.
        let talc = unsafe { talc.talc() }?;
        let safe = safe.ours()?;
        let contenders: [&mut dyn Timed; 4] = [
            &mut Churn::new(talc, self.live),
            &mut Churn::new(rlsf.rlsf(), self.live),
            &mut Churn::new(&safe, self.live),
            &mut Churn::new(raw.ours()?, self.live),
        ];
        let mut random = Rng::with_seed(SEED);
        let mut samples = NAMES.map(|_| Vec::new());
        for round in 0..WARM_UP_ROUNDS + rounds {
            let steps = match round {
                0 => self.filling_and_ageing(&mut random),
                _ => Vec::from_iter((0..STEPS).map(|_| self.step(self.churned, &mut random))),
            };
            for turn in 0..NAMES.len() {
                let index = (round + turn) % NAMES.len();
                let time = contenders[index].time(&steps);
                let time = time.with_context(|| format!("{} ran out", NAMES[index]))?;
                if round >= WARM_UP_ROUNDS {
                    samples[index].push(time);
                }
            }
        }
        Ok(samples.map(|mut times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
    }

    /// Ageing leaves holes all over the region, however few blocks are churned afterwards.
    fn filling_and_ageing(&self, random: &mut Rng) -> Vec<Step> {
        let mut steps = Vec::from_iter((0..self.live as u32).map(|slot| Step {
            slot,
            size: self.sizes.draw(random),
        }));
        steps.extend((0..4 * self.live).map(|_| self.step(self.live, random)));
        steps
    }

    fn step(&self, slots: usize, random: &mut Rng) -> Step {
        Step {
            slot: random.u32(..slots as u32),
            size: self.sizes.draw(random),
        }
    }
}
