//! Times every contender on every trace, and prints the tables.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use tensor_alloc_benches::contenders::{CONTENDERS, Contender};
use tensor_alloc_benches::table::{Results, Row};
use tensor_alloc_benches::worker::{self, Worker};
use tensor_alloc_benches::workload::Workload;

/// Long beside the clock's cost, and short enough that contenders meet the same machine.
const SAMPLE: Duration = Duration::from_millis(10);

/// Times every contender on every trace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Options {
    /// Samples of each contender on each trace; the median is reported
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Measure only the contenders whose names contain this; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(clap::Subcommand)]
enum Child {
    #[command(hide = true)]
    Worker { contender: String, trace: PathBuf },
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.child {
        Some(Child::Worker { contender, trace }) => worker::run(&contender, trace),
        None => compare(&options),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn compare(options: &Options) -> Result<()> {
    let Options { only, rounds, .. } = options;
    let chosen = |contender: &&Contender| {
        only.is_empty() || only.iter().any(|text| contender.name.contains(text))
    };
    let contenders: &Vec<_> = &CONTENDERS.iter().filter(chosen).collect();
    ensure!(!contenders.is_empty(), "no contender matches {only:?}");

    let workloads = Workload::load_chosen()?;
    let mut rows = Vec::new();
    for (index, workload) in workloads.iter().enumerate() {
        eprintln!("[{}/{}] {}", index + 1, workloads.len(), workload.name);
        rows.push(Row {
            trace: workload.name.clone(),
            nanoseconds: measure(contenders, workload, usize::from(*rounds))?,
        });
    }
    print!("{}", Results { contenders, rows });
    Ok(())
}

/// Each contender's median time per pair. They take turns, so that noise meets them all alike.
fn measure(contenders: &[&Contender], workload: &Workload, rounds: usize) -> Result<Vec<f64>> {
    let program = env::current_exe()?;
    let start = |contender: &&Contender| Worker::start(&program, contender, workload);
    let mut workers = contenders.iter().map(start).collect::<Result<Vec<_>>>()?;
    let passes = workers.iter_mut().map(passes_per_sample);
    let passes = passes.collect::<Result<Vec<_>>>()?;

    let mut samples = vec![Vec::new(); workers.len()];
    for round in 0..rounds {
        for turn in 0..workers.len() {
            let index = (round + turn) % workers.len();
            let time = workers[index].time(passes[index])?;
            let pairs = passes[index] as f64 * workload.steps.pairs() as f64;
            samples[index].push(time.as_nanos() as f64 / pairs);
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[rounds / 2]
    };
    Ok(samples.into_iter().map(median).collect())
}

fn passes_per_sample(worker: &mut Worker) -> Result<u64> {
    let mut passes = 1;
    loop {
        let time = worker.time(passes)?;
        if time >= SAMPLE / 4 {
            return Ok((passes as f64 * SAMPLE.div_duration_f64(time)).ceil() as u64);
        }
        passes *= 4;
    }
}
