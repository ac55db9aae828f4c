//! The findings on one screen of 24 lines by 80.

use std::cmp::Reverse;
use std::fmt;

use super::{Findings, UNNAMED};
use crate::size::{Bytes, Rounded};

const OPERATORS: usize = 5;
const NAME_WIDTH: usize = 38;
const BAR_WIDTH: f64 = 18.0;

/// A name from a trace, with nothing that a terminal would act on, cut to its column.
fn label(name: &str) -> String {
    let mut shown: Vec<char> = name.escape_debug().collect();
    if shown.len() > NAME_WIDTH {
        // An operator's name says most at its end.
        shown.splice(10..shown.len() - (NAME_WIDTH - 11), ['…']);
    }
    format!("{:NAME_WIDTH$}", String::from_iter(shown))
}

impl fmt::Display for Findings<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "buffers  {}", self.buffers)?;
        if let Some(device) = &self.device {
            write!(out, " on {device}")?;
        }
        if self.escaping > 0 {
            write!(
                out,
                ", of which {} escape the run and are left out",
                self.escaping
            )?;
        }
        writeln!(
            out,
            "\npeak     {} at time {}",
            Bytes(self.lower_bound),
            self.peak_time
        )?;
        if self.lower_bound == 0 {
            return Ok(());
        }
        let share = |bytes: u64| bytes as f64 / self.lower_bound as f64;
        let row = |name: &str, bytes: u64| {
            format!("  {} {:>11}", label(name), Rounded(bytes).to_string())
        };

        writeln!(
            out,
            "\nLive at the peak ({}), by operator",
            match self.buffers_at_peak {
                1 => "1 buffer".into(),
                count => format!("{count} buffers"),
            }
        )?;
        let mut operators: Vec<_> = self
            .live_at_peak
            .iter()
            .map(|(&name, &bytes)| (name.to_owned(), bytes))
            .collect();
        operators.sort_by_key(|&(_, bytes)| Reverse(bytes));
        if operators.len() > OPERATORS + 1 {
            let rest = operators.split_off(OPERATORS);
            operators.push((
                format!("({} others)", rest.len()),
                rest.iter().map(|other| other.1).sum(),
            ));
        }
        for (name, bytes) in operators {
            let bar = "#".repeat((share(bytes) * BAR_WIDTH).round() as usize);
            let line = format!("{} {:5.1}%  {bar}", row(&name, bytes), 100.0 * share(bytes));
            writeln!(out, "{}", line.trim_end())?;
        }

        writeln!(out, "\nLargest buffers")?;
        for large in &self.largest {
            let name = format!("{} {}", large.id, large.name.unwrap_or(UNNAMED));
            writeln!(
                out,
                "{}{}",
                row(&name, large.size),
                if large.at_peak {
                    "  live at the peak"
                } else {
                    ""
                }
            )?;
        }

        writeln!(out, "\nFootprint; no allocator can go below the peak")?;
        for (name, bytes) in [
            ("under a plan", Some(self.footprint.plan)),
            ("under the pool, on a host", self.footprint.pool),
            (
                "under the pool, on a device",
                self.footprint.pool_of_segments,
            ),
        ] {
            match bytes {
                Some(bytes) => writeln!(
                    out,
                    "{}  {:.2} times the peak",
                    row(name, bytes),
                    share(bytes)
                )?,
                None => writeln!(out, "  {} too large for any allocator", label(name))?,
            }
        }
        Ok(())
    }
}
