//! An argument that names a file to read.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use alloc_core::Device;
use alloc_profiling::{Loaded, Plan, ReadError, ReadErrorKind, Reader, Trace};

use crate::failure::Failure;
use crate::{device, output};

/// What PyTorch's CPU allocator gives each tensor.
const PROFILE_ALIGNMENT: u64 = 64;

// The arguments of every command that reads a trace.
#[derive(clap::Args)]
pub(crate) struct TraceArgs {
    /// The trace: CSV, JSON or a PyTorch profiler export, plain or gzipped; - for standard input
    #[arg(value_name = "TRACE")]
    pub(crate) input: Input,
    /// Take this device from a profiler export (cpu, cuda:1) [default: the one with the highest peak]
    #[arg(long, value_name = "D", value_parser = device::parse)]
    device: Option<Device>,
}

/// For a command that was given no `--align`.
pub(crate) fn default_alignment(loaded: &Loaded<Trace>) -> u64 {
    if loaded.is_profile() {
        PROFILE_ALIGNMENT
    } else {
        1
    }
}

impl TraceArgs {
    /// Tells the warnings and the chosen device on standard error.
    pub(crate) fn load(&self) -> Result<Loaded<Trace>, Failure> {
        let reader = match self.device {
            Some(device) => Reader::new().device(device),
            None => Reader::new(),
        };
        let loaded = self.input.warn(match &self.input {
            Input::Stdin => reader.read(io::stdin().lock()),
            Input::File(path) => reader.load(path),
        })?;
        if let Some(device) = loaded.device() {
            self.tell_device(device, loaded.other_devices());
        }
        Ok(loaded)
    }

    fn tell_device(&self, device: Device, others: &[Device]) {
        let others: Vec<_> = others.iter().map(Device::to_string).collect();
        let choice = match self.device {
            None if !others.is_empty() => format!(
                ", which has the highest peak; --device picks another: {}",
                others.join(", ")
            ),
            _ => String::new(),
        };
        let input = &self.input;
        output::note(format_args!("note: {input}: device {device}{choice}\n"));
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    pub(crate) fn plan(&self) -> Result<Plan, Failure> {
        let loaded = match self {
            Self::Stdin => Reader::new().read_plan(io::stdin().lock()),
            Self::File(path) => Reader::new().load_plan(path),
        };
        self.warn(loaded).map(Loaded::into_inner)
    }

    fn warn<T>(&self, loaded: Result<Loaded<T>, ReadError>) -> Result<Loaded<T>, Failure> {
        let loaded = loaded.map_err(|error| self.failure(&error))?;
        for warning in loaded.warnings() {
            output::note(format_args!("warning: {self}: {warning}\n"));
        }
        Ok(loaded)
    }

    fn failure(&self, error: &ReadError) -> Failure {
        match error.kind() {
            ReadErrorKind::InvalidPlan(_) => Failure::rejected(self, error),
            _ => Failure::unusable(self, error),
        }
    }
}

impl From<OsString> for Input {
    fn from(argument: OsString) -> Self {
        if argument == "-" {
            Self::Stdin
        } else {
            Self::File(argument.into())
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => formatter.write_str("standard input"),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}
