//! The results, as Markdown.

use std::fmt;

use crate::contenders::{Contender, Kind};

/// One trace's nanoseconds per pair, one figure for each contender.
pub struct Row {
    pub trace: String,
    pub nanoseconds: Vec<f64>,
}

pub struct Results<'a> {
    pub contenders: &'a [&'a Contender],
    pub rows: Vec<Row>,
}

impl Results<'_> {
    fn geometric_means(&self) -> Row {
        let mean = |column: usize| {
            let logs = self.rows.iter().map(|row| row.nanoseconds[column].ln());
            (logs.sum::<f64>() / self.rows.len() as f64).exp()
        };
        Row {
            trace: "**Geometric mean**".into(),
            nanoseconds: (0..self.contenders.len()).map(mean).collect(),
        }
    }

    fn columns(&self, wanted: impl Fn(Kind) -> bool) -> Vec<usize> {
        let all = 0..self.contenders.len();
        all.filter(|&i| wanted(self.contenders[i].kind)).collect()
    }

    fn write_table(
        &self,
        out: &mut fmt::Formatter<'_>,
        columns: &[usize],
        cell: impl Fn(&[f64], usize) -> String,
    ) -> fmt::Result {
        let means = self.geometric_means();
        let rows = || self.rows.iter().chain([&means]);
        let first = rows().map(|row| row.trace.len()).max().unwrap_or(0);
        let mut line = |label: &str, text: &dyn Fn(usize, usize) -> String| {
            write!(out, "| {label:first$} |")?;
            for &column in columns {
                let width = self.contenders[column].name.len().max(7);
                write!(out, " {:>width$} |", text(column, width))?;
            }
            writeln!(out)
        };
        line("Trace", &|column, _| self.contenders[column].name.into())?;
        line(&"-".repeat(first), &|_, width| "-".repeat(width - 1) + ":")?;
        rows().try_for_each(|row| line(&row.trace, &|column, _| cell(&row.nanoseconds, column)))
    }
}

impl fmt::Display for Results<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "Nanoseconds for one allocation and its free:\n")?;
        self.write_table(out, &self.columns(|_| true), |times, column| {
            format!("{:.1}", times[column])
        })?;

        let means = self.geometric_means().nanoseconds;
        let mallocs = self.columns(|kind| kind == Kind::Malloc).into_iter();
        let Some(best) = mallocs.min_by(|&a, &b| means[a].total_cmp(&means[b])) else {
            return Ok(());
        };
        let name = self.contenders[best].name;
        writeln!(out, "\nTimes as fast as the best malloc ({name}):\n")?;
        let allocators = self.columns(|kind| kind != Kind::Empty);
        self.write_table(out, &allocators, |times, column| {
            format!("{:.2}", times[best] / times[column])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_to_the_one_malloc_with_the_best_geometric_mean() {
        let contender = |name, kind| Contender::new(name, kind, |_| unreachable!());
        let row = |trace: &str, nanoseconds: [f64; 4]| Row {
            trace: trace.into(),
            nanoseconds: nanoseconds.into(),
        };
        let results = Results {
            contenders: &[
                &contender("empty", Kind::Empty),
                &contender("even", Kind::Malloc),
                &contender("uneven", Kind::Malloc),
                &contender("ours", Kind::Other),
            ],
            rows: vec![
                row("a", [1.0, 50.0, 10.0, 2.0]),
                row("b", [1.0, 50.0, 160.0, 8.0]),
            ],
        };
        let text = results.to_string().replace(' ', "");
        for expected in [
            "|**Geometricmean**|1.0|50.0|40.0|4.0|",
            "(uneven)",
            "|b|3.20|1.00|20.00|",
            "|**Geometricmean**|0.80|1.00|10.00|",
        ] {
            assert!(text.contains(expected), "no {expected} in\n{text}");
        }
    }
}
