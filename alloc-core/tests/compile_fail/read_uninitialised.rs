use alloc_core::{Buffer, Host, Request};

fn main() {
    let buffer = Buffer::new(Host::new(), Request::EMPTY).unwrap();
    let _ = buffer.as_slice::<u8>();
}
