//! `tensor-alloc replay`.

mod contents;
mod planned;
mod report;
mod script;

use std::num::NonZeroU32;

use alloc_core::{Allocator, Host, HostAddress, Limit};
use alloc_pool::{Naive, Pool, PoolOptions};

use crate::failure::Failure;
use crate::input::Input;
use crate::{output, size};
use contents::{HostPattern, Untouched};
use report::Report;
use script::{Script, Subject};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The trace: CSV or JSON, plain or gzipped; - for standard input
    trace: Input,
    /// The allocator to run the trace through
    #[arg(long)]
    allocator: AllocatorKind,
    /// Align every buffer to at least this power of two
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = size::parse_alignment)]
    align: u64,
    /// Fail if the allocator would hold more than this (4096, 64KiB, 1.5GB)
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    limit: Option<u64>,
    /// Run the trace this many times
    #[arg(long, value_name = "N", default_value = "3")]
    passes: NonZeroU32,
    /// Fill each buffer with a pattern of its own, and compare it at the free
    #[arg(long)]
    check: bool,
    /// With --allocator plan: serve from this saved plan [default: plan the trace first]
    #[arg(long, value_name = "FILE")]
    plan: Option<Input>,
    /// With --allocator plan: take the arena in chunks of at most this size
    #[arg(long, value_name = "SIZE", value_parser = size::parse, conflicts_with = "plan")]
    max_chunk: Option<u64>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum AllocatorKind {
    /// Host memory for each buffer, given back at its free
    Naive,
    /// A pool that splits, merges and reuses freed memory
    Pool,
    /// One arena, with a planned offset for each buffer
    Plan,
}

impl<U: Allocator> Subject for Naive<U> {}
impl<U: Allocator> Subject for Pool<U> {}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    if options.plan.is_some() && options.allocator != AllocatorKind::Plan {
        return Err(Failure::unusable(
            "--plan",
            "only --allocator plan takes a plan",
        ));
    }
    if options.max_chunk.is_some() && options.allocator != AllocatorKind::Plan {
        return Err(Failure::unusable(
            "--max-chunk",
            "only --allocator plan has chunks",
        ));
    }
    if options.trace == Input::Stdin && options.plan == Some(Input::Stdin) {
        return Err(Failure::unusable(
            "--plan",
            "the trace already takes standard input",
        ));
    }
    let trace = options.trace.trace()?;
    let script = Script::new(&trace, options.align, &options.trace)?;
    let limit = options.limit.unwrap_or(u64::MAX);
    let upstream = Limit::new(Host::new(), limit);
    let report = match options.allocator {
        AllocatorKind::Naive => run_on_host(&script, &Naive::new(upstream), options),
        AllocatorKind::Pool => {
            // A pool that knows its limit can size its growth to fit.
            let pool = Pool::with_options(Host::new(), PoolOptions::new().limit(limit));
            run_on_host(&script, &pool, options)
        }
        AllocatorKind::Plan => {
            run_on_host(&script, &planned::new(upstream, &trace, options)?, options)
        }
    }?;
    output::print(&report, options.json)
}

fn run_on_host(
    script: &Script,
    allocator: &impl Subject<Address = HostAddress>,
    options: &Options,
) -> Result<Report, Failure> {
    if options.check {
        script.run(allocator, &HostPattern, options.passes)
    } else {
        script.run(allocator, &Untouched, options.passes)
    }
}
