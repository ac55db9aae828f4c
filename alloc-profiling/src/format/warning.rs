//! What a reader noticed in a file that it could still read.

use std::fmt;

use alloc_core::Device;

/// Something that the reader passed over or made good, which may change the result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum ReadWarning {
    /// A device was asked for, but only a profiler export has devices.
    #[non_exhaustive]
    DeviceIgnored { device: Device },
    /// A CSV has columns, with these titles, that are not read.
    #[non_exhaustive]
    IgnoredColumns { titles: Vec<String> },
    /// A CSV's last row, on this line, was read as a buffer but looks like a row of totals.
    #[non_exhaustive]
    TotalsRow { line: u64 },
}

impl fmt::Display for ReadWarning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TotalsRow { line } => write!(
                formatter,
                "line {line} looks like a row of totals, but is read as a buffer; delete it if it is not one"
            ),
            Self::IgnoredColumns { titles } => {
                const SHOWN: usize = 8;
                let shown =
                    Vec::from_iter(titles.iter().take(SHOWN).map(|title| format!("{title:?}")));
                write!(formatter, "ignored columns: {}", shown.join(", "))?;
                if titles.len() > SHOWN {
                    write!(formatter, " and {} more", titles.len() - SHOWN)?;
                }
                Ok(())
            }
            Self::DeviceIgnored { device } => write!(
                formatter,
                "the device {device} is ignored: only a profiler export has devices"
            ),
        }
    }
}
