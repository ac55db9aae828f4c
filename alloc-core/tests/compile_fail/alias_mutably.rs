use alloc_core::{Host, InitBuffer, Request};

fn main() {
    let mut buffer = InitBuffer::zeroed(Host::new(), Request::EMPTY).unwrap();
    let floats = buffer.view_mut::<f32>().unwrap();
    let words = buffer.view::<u32>().unwrap();
    println!("{floats:?} {words:?}");
}
