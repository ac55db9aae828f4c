//! Shows a search's progress on a terminal, and ends the search at Ctrl-C.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::process;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use alloc_profiling::Progress;

use crate::output;

const REDRAW: Duration = Duration::from_millis(100);
/// `timeout` and some launchers deliver one interrupt twice, within this time.
const ECHO: Duration = Duration::from_millis(100);
/// What a shell reports for a process that SIGINT ended.
const INTERRUPTED_STATUS: i32 = 130;

static FIRST_INTERRUPT: OnceLock<Instant> = OnceLock::new();

pub(super) fn interrupted() -> bool {
    FIRST_INTERRUPT.get().is_some()
}

/// Erases its line when it is dropped.
pub(super) struct Watch {
    on_terminal: bool,
    next_draw: Duration,
    width: usize,
}

impl Watch {
    /// From here on, the first Ctrl-C ends only the search, and the second ends the process.
    pub(super) fn start() -> Self {
        let handled = ctrlc::set_handler(|| {
            if FIRST_INTERRUPT.get_or_init(Instant::now).elapsed() > ECHO {
                process::exit(INTERRUPTED_STATUS);
            }
        });
        if let Err(error) = handled {
            output::note(format_args!(
                "warning: Ctrl-C will not save the plan: {error}\n"
            ));
        }
        Self {
            on_terminal: io::stderr().is_terminal(),
            next_draw: REDRAW,
            width: 0,
        }
    }

    pub(super) fn update(&mut self, progress: &Progress) -> ControlFlow<()> {
        if interrupted() {
            return ControlFlow::Break(());
        }
        if self.on_terminal && progress.elapsed >= self.next_draw {
            self.next_draw = progress.elapsed + REDRAW;
            let line = line(progress.height, progress.lower_bound, progress.elapsed);
            self.width = self.width.max(line.len());
            output::note(format!("\r{line:0$}", self.width));
        }
        ControlFlow::Continue(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.width > 0 {
            // Spaces need no escape codes. Two more cover the terminal's `^C`.
            output::note(format!("\r{:1$}\r", "", self.width + 2));
        }
    }
}

fn line(height: Option<u64>, bound: u64, elapsed: Duration) -> String {
    let seconds = elapsed.as_secs_f64();
    let Some(height) = height else {
        return format!("no plan yet, bound {bound}, {seconds:.1} s");
    };
    let percent = 100.0 * height.saturating_sub(bound) as f64 / bound.max(1) as f64;
    format!("height {height}, bound {bound} (+{percent:.2}%), {seconds:.1} s")
}
