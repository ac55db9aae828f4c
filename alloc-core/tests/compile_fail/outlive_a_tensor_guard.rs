use alloc_core::{DataType, Host, Tensor};

fn main() {
    let tensor = Tensor::new(Host::new(), &[4], DataType::U8).unwrap();
    let guard = tensor.zero().unwrap();
    let values: &[u8] = &guard;
    drop(guard);
    assert_eq!(values[0], 0);
}
