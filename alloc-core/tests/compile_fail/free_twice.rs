use alloc_core::{Buffer, Host, Request};

fn main() {
    let buffer = Buffer::new(Host::new(), Request::EMPTY).unwrap();
    drop(buffer);
    drop(buffer);
}
