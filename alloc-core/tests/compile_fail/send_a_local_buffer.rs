use std::rc::Rc;

use alloc_core::{Buffer, Host, Request};

fn send(_: impl Send) {}

fn main() {
    send(Buffer::new(Rc::new(Host::new()), Request::EMPTY).unwrap());
}
