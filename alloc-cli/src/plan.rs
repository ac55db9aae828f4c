//! `tensor-alloc plan`.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use alloc_profiling::{Format, PlanError, Planner};
use clap::builder::{PathBufValueParser, TypedValueParser};
use serde::Serialize;

use crate::failure::Failure;
use crate::input::Input;
use crate::summary::Summary;
use crate::{output, size};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The trace: CSV or JSON, plain or gzipped; - for standard input
    trace: Input,
    /// Save the plan as PLAN.csv or PLAN.json; - for CSV on standard output
    #[arg(short, long, value_name = "PLAN", value_parser = PathBufValueParser::new().try_map(destination))]
    output: Option<Destination>,
    /// Make every offset, and the height, a multiple of this power of two
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = size::parse_alignment)]
    align: u64,
    /// Fail, and save nothing, if the plan needs more than this (4096, 64KiB, 1.5GB)
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    capacity: Option<u64>,
    /// Spread the plan over chunks of at most this size, with no buffer across two
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    max_chunk: Option<u64>,
    /// Plan on this many threads; the plan is the same on any number [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, PartialEq, Eq)]
enum Destination {
    Stdout,
    File(PathBuf),
}

fn destination(path: PathBuf) -> Result<Destination, &'static str> {
    match Format::from_path(&path) {
        Some(_) => Ok(Destination::File(path)),
        None if path.as_os_str() == "-" => Ok(Destination::Stdout),
        None => Err("the name must end in .csv or .json"),
    }
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: Summary,
    seconds: f64,
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "{}planned in   {:.3} s",
            self.summary, self.seconds
        )
    }
}

/// A buffer above the chunk limit does not fit; any other cause is a fault of the trace.
pub(crate) fn no_plan(input: &Input, error: PlanError) -> Failure {
    match error {
        PlanError::AboveMaxChunk { .. } => Failure::rejected(input, error),
        _ => Failure::unusable(input, error),
    }
}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    let plan_on_stdout = options.output == Some(Destination::Stdout);
    if plan_on_stdout && options.json {
        return Err(Failure::unusable(
            "--json",
            "`-o -` already takes standard output",
        ));
    }
    let input = &options.trace;
    let trace = input.trace()?;
    let mut planner = Planner::new()
        .alignment(options.align)
        .max_chunk(options.max_chunk.unwrap_or(u64::MAX));
    if let Some(threads) = options.threads {
        planner = planner.threads(threads.get());
    }
    let start = Instant::now();
    let plan = planner
        .plan(&trace)
        .map_err(|error| no_plan(input, error))?;
    let seconds = start.elapsed().as_secs_f64();

    let summary = Summary::new(&plan, options.capacity, input)?;
    let fits = summary.check_capacity(input);
    match options.output.as_ref().filter(|_| fits.is_ok()) {
        Some(Destination::Stdout) => output::to_stdout(|stdout| plan.write(stdout, Format::Csv))?,
        Some(Destination::File(path)) => plan.save(path).map_err(|error| {
            Failure::unusable(
                path.display(),
                format_args!("cannot save the plan: {error}"),
            )
        })?,
        None => {}
    }
    let report = Report { summary, seconds };
    if plan_on_stdout {
        output::note(report);
    } else {
        output::print(&report, options.json)?;
    }
    fits
}
