//! A child's two long-lived threads on one allocator, by the wall clock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Instant;
use std::{panic, process, thread};

use anyhow::Result;
use rtrb::RingBuffer;

use crate::driver::Driver;
use crate::worker::{self, WARM_UP_PASSES};
use crate::workload::Steps;

/// The most buffers on their way from the producer to the consumer.
const QUEUE: usize = 64;

/// The second thread exists here too, since glibc skips its locks in a process with one.
pub(crate) fn one<Handle>(mut driver: Driver, take: impl Fn(u64) -> Handle + Copy) -> Result<()> {
    serve(|| driver.pass(take), || ())
}

pub(crate) fn two<Handle>(
    mut driver: Driver,
    take: impl Fn(u64) -> Handle + Copy + Send,
) -> Result<()> {
    let mut second = driver.clone();
    serve(|| driver.pass(take), move || second.pass(take))
}

/// One thread allocates the trace's sizes in order, and the other frees them.
pub(crate) fn hand_over<Handle: Send>(steps: &Steps, take: impl Fn(u64) -> Handle) -> Result<()> {
    let (mut producer, mut consumer) = RingBuffer::new(QUEUE);
    let produce = || {
        for step in steps.as_slice().iter().filter(|step| step.size() != 0) {
            spin_until(|| !producer.is_full());
            let sent = producer.push(take(step.size()));
            assert!(sent.is_ok(), "only this thread fills the queue");
        }
    };
    let consume = move || {
        for _ in 0..steps.pairs() {
            spin_until(|| consumer.pop().is_ok());
        }
    };
    serve(produce, consume)
}

/// Times passes of both threads, from when both are running until both are done.
fn serve(mut first: impl FnMut(), mut second: impl FnMut() + Send) -> Result<()> {
    // A thread would wait for ever for one that has panicked.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));

    let arrivals = AtomicU64::new(0);
    let meet = || {
        let both = (arrivals.fetch_add(1, Ordering::AcqRel) | 1) + 1;
        spin_until(|| arrivals.load(Ordering::Acquire) >= both);
    };
    let turn = |pass: &mut dyn FnMut(), passes: u64| {
        pass();
        meet();
        let start = Instant::now();
        (0..passes).for_each(|_| pass());
        meet();
        start
    };
    // Left alone, the scheduler can keep both threads on one core for a whole turn.
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    let pin = |thread: usize| {
        // Where the system refuses, the `empty loop` column shows the effect.
        cores
            .get(thread)
            .copied()
            .map(core_affinity::set_for_current)
    };
    thread::scope(|scope| {
        let (orders, inbox) = mpsc::channel();
        let (starts, second_start) = mpsc::channel();
        scope.spawn(move || {
            pin(1);
            inbox
                .iter()
                .try_for_each(|passes| starts.send(turn(&mut second, passes)))
        });
        pin(0);
        let mut time = |passes| {
            orders.send(passes)?;
            let start = turn(&mut first, passes);
            let end = Instant::now();
            Ok(end - start.min(second_start.recv()?))
        };
        time(WARM_UP_PASSES as u64)?;
        worker::answer(time)
    })
}

/// Never sleeps, so that no wake-up is timed, but lets a machine with one core go on.
#[inline]
fn spin_until(mut done: impl FnMut() -> bool) {
    loop {
        for _ in 0..256 {
            if done() {
                return;
            }
            std::hint::spin_loop();
        }
        thread::yield_now();
    }
}
