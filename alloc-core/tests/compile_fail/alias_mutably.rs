use alloc_core::{Host, InitBuffer, Request};

fn main() {
    let mut buffer = InitBuffer::zeroed(Host::new(), Request::EMPTY).unwrap();
    let floats = buffer.as_mut_slice::<f32>().unwrap();
    let words = buffer.as_slice::<u32>().unwrap();
    println!("{floats:?} {words:?}");
}
