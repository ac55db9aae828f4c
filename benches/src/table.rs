//! Figures by trace and contender, as Markdown.

use std::fmt;

use crate::contenders::{Contender, Kind};

/// A last row, made from each column.
#[derive(Clone, Copy)]
pub(crate) enum Summary {
    GeometricMean,
    Highest,
    Lowest,
}

impl Summary {
    fn label(self) -> &'static str {
        match self {
            Self::GeometricMean => "**Geometric mean**",
            Self::Highest => "**Highest**",
            Self::Lowest => "**Lowest**",
        }
    }
}

pub(crate) struct Table {
    title: String,
    decimals: usize,
    summaries: &'static [Summary],
    contenders: Vec<&'static Contender>,
    rows: Vec<(String, Vec<f64>)>,
}

impl Table {
    pub(crate) fn new(
        title: impl Into<String>,
        decimals: usize,
        summaries: &'static [Summary],
        contenders: &[&'static Contender],
    ) -> Self {
        Self {
            title: title.into(),
            decimals,
            summaries,
            contenders: contenders.to_vec(),
            rows: Vec::new(),
        }
    }

    /// Adds a row, with one figure for each contender.
    pub(crate) fn push(&mut self, trace: &str, figures: impl IntoIterator<Item = f64>) {
        self.rows.push((trace.into(), Vec::from_iter(figures)));
    }

    /// Turns times into speeds beside the malloc with the best geometric mean, if there is one.
    pub(crate) fn against_best_malloc(&self) -> Option<Self> {
        let columns = || 0..self.contenders.len();
        let means = self.summary(Summary::GeometricMean);
        let mallocs = columns().filter(|&i| self.contenders[i].kind == Kind::Malloc);
        let best = mallocs.min_by(|&a, &b| means[a].total_cmp(&means[b]))?;
        let allocators = || columns().filter(|&i| self.contenders[i].kind != Kind::Empty);
        let mut speeds = Self::new(
            format!(
                "Times as fast as the best malloc ({})",
                self.contenders[best].name
            ),
            2,
            self.summaries,
            &Vec::from_iter(allocators().map(|i| self.contenders[i])),
        );
        for (trace, times) in &self.rows {
            speeds.push(trace, allocators().map(|i| times[best] / times[i]));
        }
        Some(speeds)
    }

    fn summary(&self, summary: Summary) -> Vec<f64> {
        let of_column = |column: usize| {
            let figures = self.rows.iter().map(|(_, figures)| figures[column]);
            match summary {
                Summary::GeometricMean => {
                    (figures.map(f64::ln).sum::<f64>() / self.rows.len() as f64).exp()
                }
                Summary::Highest => figures.fold(f64::MIN, f64::max),
                Summary::Lowest => figures.fold(f64::MAX, f64::min),
            }
        };
        (0..self.contenders.len()).map(of_column).collect()
    }
}

/// A table with no figure prints nothing.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.contenders.is_empty() || self.rows.is_empty() {
            return Ok(());
        }
        writeln!(out, "{}:\n", self.title)?;
        let mut rows = self.rows.clone();
        for &summary in self.summaries {
            rows.push((summary.label().into(), self.summary(summary)));
        }
        let first = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let mut line = |label: &str, text: &dyn Fn(usize, usize) -> String| {
            write!(out, "| {label:first$} |")?;
            for (column, contender) in self.contenders.iter().enumerate() {
                let width = contender.name.len().max(7);
                write!(out, " {:>width$} |", text(column, width))?;
            }
            writeln!(out)
        };
        line("Trace", &|column, _| self.contenders[column].name.into())?;
        line(&"-".repeat(first), &|_, width| "-".repeat(width - 1) + ":")?;
        for (label, figures) in &rows {
            line(label, &|column, _| {
                format!("{:.*}", self.decimals, figures[column])
            })?;
        }
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_to_the_one_malloc_with_the_best_geometric_mean() {
        let contenders = [
            ("empty", Kind::Empty),
            ("even", Kind::Malloc),
            ("uneven", Kind::Malloc),
            ("ours", Kind::Pool),
        ]
        .map(|(name, kind)| &*Box::leak(Box::new(Contender::new(name, kind, |_| unreachable!()))));
        let summaries = &[Summary::GeometricMean, Summary::Highest, Summary::Lowest];
        let mut times = Table::new("Times", 1, summaries, &contenders);
        times.push("a", [1.0, 50.0, 10.0, 2.0]);
        times.push("b", [1.0, 50.0, 160.0, 8.0]);
        let text = format!("{times}{}", times.against_best_malloc().unwrap()).replace(' ', "");
        for expected in [
            "|**Geometricmean**|1.0|50.0|40.0|4.0|",
            "|**Highest**|1.0|50.0|160.0|8.0|",
            "|**Lowest**|1.0|50.0|10.0|2.0|",
            "(uneven)",
            "|b|3.20|1.00|20.00|",
            "|**Geometricmean**|0.80|1.00|10.00|",
        ] {
            assert!(text.contains(expected), "no {expected} in\n{text}");
        }
    }
}
