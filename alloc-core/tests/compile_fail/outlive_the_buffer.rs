use alloc_core::{Host, InitBuffer, Request};

fn main() {
    let buffer = InitBuffer::zeroed(Host::new(), Request::EMPTY).unwrap();
    let values = buffer.as_slice::<f32>().unwrap();
    drop(buffer);
    println!("{values:?}");
}
