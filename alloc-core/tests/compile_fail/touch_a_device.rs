use alloc_core::conformance::MockDevice;
use alloc_core::{Buffer, Request};

fn main() {
    let mut buffer = Buffer::new(MockDevice::new(64), Request::EMPTY).unwrap();
    let _ = buffer.uninit_mut::<u8>();
}
