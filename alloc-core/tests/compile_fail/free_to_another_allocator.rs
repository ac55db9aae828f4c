use alloc_core::{Allocator, Host, Request};

fn main() {
    let block = Host::new().allocate(Request::EMPTY).unwrap();
    Host::new().deallocate(block, Request::EMPTY);
}
