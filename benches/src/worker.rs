//! One contender on one trace, in a process of its own.
//!
//! The parent sends the steps, and then numbers of passes. The child answers each number with the
//! nanoseconds of CPU time that those passes took. A malloc's child never parses the trace, which
//! would leave holes in the heap that is measured.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use alloc_profiling::Trace;
use anyhow::{Context, Result};
use cpu_time::ProcessTime;

use crate::contenders::{CONTENDERS, Contender};
use crate::driver::Driver;
use crate::workload::{Steps, Workload, read_word};

/// Pools and mallocs settle within two passes.
const WARM_UP_PASSES: usize = 3;

/// The parent's end.
pub struct Worker {
    child: Child,
    label: String,
}

impl Worker {
    /// Starts `program`, this package's binary. It sets itself up while the caller goes on.
    pub fn start(program: &Path, contender: &Contender, workload: &Workload) -> Result<Self> {
        let child = Command::new(program)
            .args(["worker", contender.name])
            .arg(&workload.path)
            .env_remove("GLIBC_TUNABLES")
            .envs(contender.environment.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let label = format!("{} on {}", contender.name, workload.name);
        let mut worker = Self { child, label };
        let input = worker.child.stdin.as_mut().expect("piped");
        workload.steps.send(input)?;
        Ok(worker)
    }

    /// The CPU time of `passes` passes, after one untimed pass that refills the caches.
    pub fn time(&mut self, passes: u64) -> Result<Duration> {
        let input = self.child.stdin.as_mut().expect("piped");
        let output = self.child.stdout.as_mut().expect("piped");
        let sent = input.write_all(&passes.to_ne_bytes());
        sent.and_then(|()| read_word(output))
            .map(Duration::from_nanos)
            .ok()
            .with_context(|| format!("{} failed", self.label))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes the child's input, which ends it. `time` has reported any failure.
        let _ = self.child.wait();
    }
}

/// The child's end.
pub(crate) struct Session {
    driver: Driver,
    trace: PathBuf,
}

impl Session {
    pub(crate) fn trace(&self) -> Result<Trace> {
        Ok(Trace::load(&self.trace)?)
    }

    /// Times `pass` for as long as the parent asks.
    pub(crate) fn serve(mut self, mut pass: impl FnMut(&mut Driver) -> Result<()>) -> Result<()> {
        let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
        for _ in 0..WARM_UP_PASSES {
            pass(&mut self.driver)?;
        }
        loop {
            let passes = match read_word(&mut input) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                passes => passes?,
            };
            pass(&mut self.driver)?;
            let start = ProcessTime::now();
            for _ in 0..passes {
                pass(&mut self.driver)?;
            }
            let nanoseconds = u64::try_from(start.elapsed().as_nanos())?;
            output.write_all(&nanoseconds.to_ne_bytes())?;
            output.flush()?;
        }
    }
}

/// The whole life of a child.
pub fn run(contender: &str, trace: PathBuf) -> Result<()> {
    let found = CONTENDERS.iter().find(|known| known.name == contender);
    let found = found.with_context(|| format!("no contender is called {contender:?}"))?;
    let driver = Driver::new(Steps::receive(&mut io::stdin().lock())?);
    (found.run)(Session { driver, trace })
}
