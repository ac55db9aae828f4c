//! The development tasks, run as `cargo xtask TASK`.

mod bench;
mod demo;
mod embedded;
mod fuzz;
mod layers;
mod loom;
mod project;
mod python;
mod report;
mod test;
mod vulkan;

use std::process::ExitCode;

use clap::Parser;

use crate::project::Project;

/// The development tasks of tensor-alloc.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check format, lints, layers and docs, and run the tests and loom models
    Test,
    /// Run the loom models alone
    Loom,
    /// Check the report's page alone: types, lints, and its test in Chromium
    Report,
    /// Build for microcontrollers, test on 32 bits, and run and measure the firmware
    Embedded(embedded::Options),
    /// Measure our allocators beside their peers
    Bench(bench::Options),
    /// Run candle or tract on our global allocators, beside glibc and mimalloc
    #[command(subcommand)]
    Demo(demo::Engine),
    /// Fuzz the readers of traces, plans and profiler exports
    Fuzz(fuzz::Options),
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> anyhow::Result<()> {
    let mut project = Project::open()?;
    match task {
        Task::Test => test::run(&mut project)?,
        Task::Loom => loom::run(&mut project)?,
        Task::Report => report::check(&mut project)?,
        Task::Embedded(options) => embedded::run(&mut project, &options)?,
        Task::Fuzz(options) => fuzz::run(&project, &options)?,
        Task::Demo(engine) => demo::run(&project, &engine)?,
        Task::Bench(options) => bench::run(&project, &options)?,
    }
    project.finish()
}
