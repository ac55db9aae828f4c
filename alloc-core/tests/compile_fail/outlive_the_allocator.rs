use alloc_core::{Buffer, Host, Request};

fn main() {
    let host = Host::new();
    let buffer = Buffer::new(&host, Request::EMPTY).unwrap();
    drop(host);
    drop(buffer);
}
