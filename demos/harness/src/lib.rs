//! Runs an inference engine on each global allocator, and compares them. It needs Linux and glibc.
//!
//! A demonstration starts itself again as a worker for each contender. The workers take turns, so
//! a change in the machine's load falls on all of them.

mod compare;
mod contender;
mod table;
mod worker;

use std::path::PathBuf;
use std::{env, fmt};

use anyhow::Context;
pub use anyhow::Result;
use serde::{Deserialize, Serialize};

/// A model that encodes tokens.
pub trait Engine: Sized {
    /// Starts the names of the saved traces.
    const NAME: &str;

    /// Loads the model, from the file on the command line if it needs one.
    fn load(model: Option<PathBuf>) -> Result<Self>;

    /// The last hidden state for a batch of token ids.
    fn infer(&self, shape: Shape, tokens: &[i64]) -> Result<Vec<f32>>;
}

/// The size of a request.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Shape {
    pub batch: usize,
    pub length: usize,
}

impl Shape {
    const fn new(batch: usize, length: usize) -> Self {
        Self { batch, length }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.batch, self.length)
    }
}

/// The whole of a demonstration's `main`. Its arguments are `TRACE_FOLDER [MODEL]`.
pub fn run<E: Engine>() -> Result<()> {
    let mut arguments = env::args_os().skip(1).map(PathBuf::from);
    let folder = arguments.next().context("usage: TRACE_FOLDER [MODEL]")?;
    match contender::Contender::of_this_process() {
        Some(contender) => worker::serve(&E::load(arguments.next())?, contender),
        None => compare::run(E::NAME, &folder),
    }
}
