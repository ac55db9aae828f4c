//! `cargo xtask bench`: builds the `benches/` package for release and runs a suite.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::project::{BENCHES, Project};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure
    #[arg(value_enum, default_value_t = Suite::Traces)]
    suite: Suite,
    /// A folder of traces to use in place of benches/traces
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,
    /// Arguments for the suite; `-- --help` lists them
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// Every trace through every allocator, as tables of time, footprint and threads
    Traces,
    /// The shortest and the longest trace under criterion, to compare two revisions
    Criterion,
    /// The page allocator beside talc and rlsf, in a fixed region
    Page,
    /// Fields fused in place beside fields copied together, and a million steps
    Scoped,
    /// Vulkan buffers and pooled ranges beside vk-mem, gpu-allocator and offset-allocator
    Vulkan,
}

pub(crate) fn run(project: &Project, options: &Options) -> Result<()> {
    ensure!(
        project.has_cpp_compiler(),
        "the peers need a C++ compiler (Debian: `apt-get install g++`)"
    );
    ensure!(
        options.traces.is_none() || matches!(options.suite, Suite::Traces | Suite::Criterion),
        "this suite takes no traces"
    );
    let shell = &project.shell;
    let mut command = match options.suite {
        Suite::Traces => cmd!(shell, "cargo run --release {BENCHES...} --"),
        Suite::Criterion => cmd!(shell, "cargo bench {BENCHES...} --bench passes --"),
        Suite::Page => cmd!(shell, "cargo run --release {BENCHES...} --bin page --"),
        Suite::Scoped => cmd!(shell, "cargo run --release {BENCHES...} --bin scoped --"),
        Suite::Vulkan => cmd!(
            shell,
            "cargo run --release {BENCHES...} --features vulkan --bin vulkan --"
        ),
    };
    // snmalloc's `cc` build keeps its assertions unless it is told otherwise.
    let flags = shell.var("CXXFLAGS").unwrap_or_default();
    command = command.env("CXXFLAGS", format!("{flags} -DNDEBUG").trim_start());
    if let Some(folder) = &options.traces {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        command = command.env("TENSOR_ALLOC_TRACES", path::absolute(folder)?);
    }
    Ok(command.args(&options.arguments).run()?)
}
