//! Block sizes, spread evenly on a logarithmic scale.

use fastrand::Rng;

const SMALLEST: f64 = 256.0;

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) largest: f64,
}

impl Sizes {
    pub(crate) fn draw(self, random: &mut Rng) -> u32 {
        (SMALLEST * (self.largest / SMALLEST).powf(random.f64())) as u32
    }

    pub(crate) fn mean(self) -> f64 {
        (self.largest - SMALLEST) / (self.largest / SMALLEST).ln()
    }
}
