use alloc_core::Host;
use alloc_profiling::Replay;

fn share<T: Sync>() {}

fn main() {
    share::<Replay<Host>>();
}
