use alloc_core::Host;
use alloc_profiling::{Pass, Recording};

fn send<T: Send>() {}

fn main() {
    send::<Pass<'static>>();
    send::<Recording<'static, Host>>();
}
