//! Runs that the tests share.

use alloc_core::{AllocError, Allocator, Buffer, HostAddress, Request};

pub(crate) fn bytes(size: u64) -> Request {
    Request::new(size, 64).unwrap()
}

/// A small network that knows nothing of plans. Returns its result and its buffers' addresses.
pub(crate) fn network(
    memory: &dyn Allocator<Address = HostAddress>,
    residual: bool,
) -> Result<(f32, Vec<HostAddress>), AllocError> {
    let mut addresses = Vec::new();
    let mut layer = |width: u64, input: &[f32]| {
        let buffer = Buffer::new(memory, bytes(4 * width))?;
        addresses.push(buffer.address());
        Ok(buffer
            .fill_with(|i| input[i % input.len()] * 0.5 + i as f32)
            .unwrap())
    };
    let first = layer(256, &[1.0])?;
    let mut last = layer(512, first.as_slice().unwrap())?;
    let kept = residual.then_some(first);
    for width in [128, 512, 64] {
        last = layer(width, last.as_slice().unwrap())?;
    }
    let layers = kept.iter().chain([&last]);
    let sum = layers
        .flat_map(|layer| layer.as_slice::<f32>().unwrap())
        .sum();
    Ok((sum, addresses))
}
