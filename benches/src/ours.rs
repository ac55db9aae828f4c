//! Our allocators, called as users call them.

use std::hint::black_box;

use alloc_core::{Allocator, Buffer, Host, Request};
use alloc_profiling::{Pass, Plan, Planner, Profiled, Replay};
use anyhow::{Result, ensure};

use crate::driver::Driver;
use crate::worker::Session;
use crate::workload::ALIGNMENT;

fn pass_of_buffers(driver: &mut Driver, allocator: &impl Allocator) {
    driver.pass(|size| {
        let request = Request::new(size, ALIGNMENT).expect("a valid size");
        let buffer = Buffer::new(allocator, request).expect("enough memory");
        black_box(buffer.address());
        buffer
    });
}

fn plan(session: &Session) -> Result<Plan> {
    Ok(Planner::new()
        .alignment(ALIGNMENT)
        .plan(&session.trace()?)?)
}

fn planned_pass(driver: &mut Driver, allocator: &impl Allocator, pass: Pass<'_>) -> Result<()> {
    pass_of_buffers(driver, allocator);
    ensure!(pass.finish().mismatch().is_none(), "the run left its plan");
    Ok(())
}

pub(crate) fn replay(session: Session) -> Result<()> {
    let replay = Replay::new(Host::new(), &plan(&session)?)?;
    session.serve(|driver| planned_pass(driver, &replay, replay.begin()?))
}

pub(crate) fn shared_replay(session: Session) -> Result<()> {
    let replay = Replay::new(Host::new(), &plan(&session)?)?.into_shared();
    session.serve(|driver| planned_pass(driver, &replay, replay.begin()?))
}

pub(crate) fn guarded_replay(session: Session) -> Result<()> {
    let profiled = Profiled::new(Host::new());
    let arena = profiled.arena(&plan(&session)?)?;
    session.serve(|driver| planned_pass(driver, &profiled, arena.begin()?))
}
