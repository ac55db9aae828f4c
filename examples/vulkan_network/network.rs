//! The network, the lifetimes of its activations, and its result on the CPU.

use tensor_alloc::profiling::{Allocation, Trace, TraceError};

/// As in `layers.wgsl`.
pub(crate) const BATCH: usize = 64;
const NARROW: usize = 64;
const WIDE: usize = 256;
const BLOCKS: usize = 4;

/// Layer `i` makes activation `i`, which is row `i` of the trace.
pub(crate) struct Layer {
    pub(crate) width: usize,
    pub(crate) operation: Operation,
}

pub(crate) enum Operation {
    Input(Vec<f32>),
    Dense { input: usize, weights: Vec<f32> },
    Subtract(usize, usize),
}

impl Layer {
    pub(crate) fn inputs(&self) -> Vec<usize> {
        match self.operation {
            Operation::Input(_) => vec![],
            Operation::Dense { input, .. } => vec![input],
            Operation::Subtract(left, right) => vec![left, right],
        }
    }
}

/// Blocks of two branches. The second branch needs nothing from the first, but may take its bytes.
pub(crate) fn build() -> Vec<Layer> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut values =
        |count, scale: f32| Vec::from_iter((0..count).map(|_| (random.f32() * 2.0 - 1.0) * scale));
    let mut layers = vec![Layer {
        width: NARROW,
        operation: Operation::Input(values(BATCH * NARROW, 1.0)),
    }];
    for _ in 0..BLOCKS {
        let block_input = layers.len() - 1;
        let [left, right] = [(); 2].map(|()| {
            let mut input = block_input;
            for width in [WIDE, NARROW] {
                let depth = layers[input].width;
                let weights = values(depth * width, (6.0 / depth as f32).sqrt());
                let operation = Operation::Dense { input, weights };
                input = layers.len();
                layers.push(Layer { width, operation });
            }
            input
        });
        layers.push(Layer {
            width: NARROW,
            operation: Operation::Subtract(left, right),
        });
    }
    layers
}

/// An activation lives from its layer until the last layer that reads it has run.
pub(crate) fn trace(layers: &[Layer]) -> Result<Trace, TraceError> {
    let allocation = |(row, layer): (usize, &Layer)| {
        let reads = |reader: &Layer| reader.inputs().contains(&row);
        let last_use = layers.iter().rposition(reads).unwrap_or(row);
        let size = BATCH * layer.width * size_of::<f32>();
        Allocation::new(
            row.to_string(),
            row as u64..last_use as u64 + 1,
            size as u64,
        )
    };
    Trace::new(layers.iter().enumerate().map(allocation).collect())
}

/// The last activation.
pub(crate) fn run_on_cpu(layers: &[Layer]) -> Vec<f32> {
    let mut activations: Vec<Vec<f32>> = Vec::new();
    for Layer { width, operation } in layers {
        let element = |index: usize| match *operation {
            Operation::Input(ref values) => values[index],
            Operation::Dense { input, ref weights } => {
                let depth = layers[input].width;
                let row = &activations[input][index / width * depth..][..depth];
                let column = weights[index % width..].iter().step_by(*width);
                let sum: f32 = row.iter().zip(column).map(|(a, b)| a * b).sum();
                sum.max(0.0)
            }
            Operation::Subtract(left, right) => {
                activations[left][index] - activations[right][index]
            }
        };
        activations.push((0..BATCH * width).map(element).collect());
    }
    activations.pop().unwrap_or_default()
}
