//! Threads write their gradients into one buffer, which is reduced once and split again.

use std::error::Error;
use std::thread;

use tensor_alloc::pool::SharedPool;
use tensor_alloc::scoped::{Fields, ScopedManager};
use tensor_alloc::{Allocator, Buffer, DataType, Host, HostAddress, Tensor, TensorError};

const SHAPES: [&[u64]; 3] = [&[512], &[3, 3], &[2, 256]];
/// The gradient that the one other replica found for every weight.
const PEER: f32 = 3.0;

/// A layer's backward pass, which knows nothing of scopes.
fn backward<A>(memory: A, layer: usize) -> Result<Tensor<A>, TensorError>
where
    A: Allocator<Address = HostAddress>,
{
    let gradient = Tensor::new(memory, SHAPES[layer], DataType::F32)?;
    gradient.fill(layer as f32)?;
    Ok(gradient)
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = SharedPool::new(Host::new());
    let manager = ScopedManager::new("cpu:0");
    let fields = Fields::populate(0, SHAPES, DataType::F32, pool.properties())?;
    for step in 0..2 {
        let backing = Buffer::new(&pool, fields.request())?;
        let scope = manager.add(step, backing, "gradients", &fields)?;
        let mut gradients = thread::scope(|threads| {
            let start = |(layer, memory)| threads.spawn(move || backward(memory, layer));
            let running: Vec<_> = scope.instances().enumerate().map(start).collect();
            let results = running
                .into_iter()
                .map(|layer| layer.join().expect("a layer panicked"));
            results.collect::<Result<Vec<_>, _>>()
        })?;

        let fused = scope.concat(&mut gradients)?;
        for value in fused.tensor().write::<f32>()?.iter_mut() {
            *value = (*value + PEER) / 2.0;
        }

        for (layer, gradient) in fused.split().iter().enumerate() {
            let (values, mean) = (gradient.read::<f32>()?, (layer as f32 + PEER) / 2.0);
            assert!(values.iter().all(|&value| value == mean));
            println!(
                "step {step}, layer {layer}: {} gradients of {mean}",
                values.len()
            );
        }
        manager.cleanup(step);
    }
    assert_eq!(pool.stats().live, 0);
    Ok(())
}

#[test]
fn the_gradients_are_averaged() {
    main().unwrap();
}
