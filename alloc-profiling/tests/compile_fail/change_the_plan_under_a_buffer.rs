use alloc_core::{Buffer, Host, Request};
use alloc_profiling::{Plan, Replay};

fn change(mut replay: Replay<Host>, plan: &Plan) {
    let buffer = Buffer::new(&replay, Request::EMPTY);
    let _ = replay.set_plan(plan);
    drop(buffer);
}

fn main() {}
