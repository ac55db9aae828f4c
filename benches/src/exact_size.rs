//! The policy of TVM's pooled allocator: sizes are rounded up to a page, a freed block serves
//! only its own rounded size, and nothing is released.

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use alloc_core::{Buffer, Host, Request};
use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::source::{Counters, Source};
use crate::worker::Session;
use crate::workload::ALIGNMENT;

const PAGE: u64 = 4096;

static HOST: Host = Host::new();

#[derive(Default)]
struct ExactSize(Mutex<State>);

#[derive(Default)]
struct State {
    idle: FxHashMap<u64, Vec<Buffer<&'static Host>>>,
    reserved: u64,
    upstream_calls: u64,
}

struct Loan<'a> {
    buffer: Option<Buffer<&'static Host>>,
    pool: &'a ExactSize,
}

impl Drop for Loan<'_> {
    #[inline]
    fn drop(&mut self) {
        if let (Some(buffer), Ok(mut state)) = (self.buffer.take(), self.pool.0.lock()) {
            state.idle.entry(buffer.size()).or_default().push(buffer);
        }
    }
}

impl Source for ExactSize {
    type Handle<'a> = Loan<'a>;

    #[inline]
    fn take(&self, size: u64) -> Loan<'_> {
        let size = size.next_multiple_of(PAGE);
        let mut state = self.0.lock().expect("no thread has panicked");
        let idle = state.idle.get_mut(&size).and_then(Vec::pop);
        let buffer = idle.unwrap_or_else(|| {
            state.reserved += size;
            state.upstream_calls += 1;
            let request = Request::new(size, ALIGNMENT).expect("a valid size");
            Buffer::new(&HOST, request).expect("enough memory")
        });
        black_box(buffer.address());
        Loan {
            buffer: Some(buffer),
            pool: self,
        }
    }

    fn bytes<'h>(loan: &'h mut Self::Handle<'_>) -> &'h mut [MaybeUninit<u8>] {
        let buffer = loan.buffer.as_mut().expect("held until the drop");
        buffer.uninit_mut().expect("any buffer is whole bytes")
    }

    fn counters(&self) -> Option<Counters> {
        let state = self.0.lock().ok()?;
        Some(Counters {
            peak_reserved: state.reserved,
            upstream_calls: state.upstream_calls,
        })
    }
}

pub(crate) fn run(session: Session) -> Result<()> {
    let pool = ExactSize::default();
    session.measure_shared(&pool, |size| pool.take(size))
}
