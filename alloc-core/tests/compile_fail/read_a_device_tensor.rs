use alloc_core::conformance::MockDevice;
use alloc_core::{DataType, Tensor};

fn main() {
    let tensor = Tensor::new(MockDevice::new(64), &[4], DataType::U8).unwrap();
    let _ = Tensor::read_bytes(&tensor);
}
