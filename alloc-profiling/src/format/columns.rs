//! The columns of a CSV, and the values in their cells.

use csv::StringRecord;

use super::ReadErrorKind;
use super::error::excerpt;
use super::table::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Id,
    Lower,
    Upper,
    Size,
    Alignment,
    Escapes,
    Name,
    Pin,
    Offset,
    Chunk,
    PlanAlignment,
}

impl Column {
    /// In the order of writing.
    pub(super) const ALL: [Self; 11] = [
        Self::Id,
        Self::Lower,
        Self::Upper,
        Self::Size,
        Self::Alignment,
        Self::Escapes,
        Self::Name,
        Self::Pin,
        Self::Offset,
        Self::Chunk,
        Self::PlanAlignment,
    ];

    /// Our title, then MiniMalloc's others.
    pub(super) fn titles(self) -> &'static [&'static str] {
        match self {
            Self::Id => &["id", "buffer", "buffer_id"],
            Self::Lower => &["lower", "start", "begin"],
            Self::Upper => &["upper", INCLUSIVE_END],
            Self::Size => &["size"],
            Self::Alignment => &["alignment"],
            Self::Escapes => &["escapes"],
            Self::Name => &["name"],
            Self::Pin => &["pin"],
            Self::Offset => &["offset"],
            Self::Chunk => &["chunk"],
            Self::PlanAlignment => &["plan_alignment"],
        }
    }

    pub(super) fn is_required(self) -> bool {
        matches!(self, Self::Id | Self::Lower | Self::Upper | Self::Size)
    }
}

const INCLUSIVE_END: &str = "end";
const WHOLE_NUMBER: &str = "a whole number from 0 to 2^64 - 1, in plain digits";

/// Where each column is, and under which title.
pub(super) struct Header {
    places: [Option<(usize, &'static str)>; Column::ALL.len()],
    width: usize,
}

impl Header {
    pub(super) fn new(record: &StringRecord, wanted: Kind) -> Result<Self, ReadErrorKind> {
        let mut header = Self {
            places: Default::default(),
            width: record.len(),
        };
        for column in Column::ALL {
            let mut found = record.iter().enumerate().filter_map(|(place, cell)| {
                let mut titles = column.titles().iter();
                Some((
                    place,
                    *titles.find(|title| title.eq_ignore_ascii_case(cell.trim()))?,
                ))
            });
            let first = found.next();
            if let (Some((_, first)), Some((_, second))) = (first, found.next()) {
                return Err(ReadErrorKind::RepeatedColumn {
                    first: first.into(),
                    second: second.into(),
                });
            }
            header.places[column as usize] = first;
            let places_buffers = wanted == Kind::Plan && column == Column::Offset;
            if first.is_none() && (column.is_required() || places_buffers) {
                return Err(ReadErrorKind::MissingColumn {
                    column: column.titles()[0],
                    header: excerpt(&Vec::from_iter(record).join(",")),
                });
            }
        }
        Ok(header)
    }

    pub(super) fn row<'a>(&'a self, record: &'a StringRecord) -> Result<Row<'a>, ReadErrorKind> {
        if record.len() != self.width {
            return Err(ReadErrorKind::CellCount {
                expected: self.width,
                found: record.len(),
            });
        }
        Ok(Row {
            header: self,
            record,
        })
    }
}

/// A record as wide as its header. A column that the file lacks reads as an empty cell.
pub(super) struct Row<'a> {
    header: &'a Header,
    record: &'a StringRecord,
}

impl Row<'_> {
    pub(super) fn text(&self, column: Column) -> &str {
        self.header.places[column as usize].map_or("", |(place, _)| &self.record[place])
    }

    pub(super) fn optional_number(&self, column: Column) -> Result<Option<u64>, ReadErrorKind> {
        match self.text(column).trim() {
            "" => Ok(None),
            _ => self.number(column).map(Some),
        }
    }

    pub(super) fn number(&self, column: Column) -> Result<u64, ReadErrorKind> {
        self.text(column)
            .trim()
            .parse()
            .map_err(|_| self.refuse(column, WHOLE_NUMBER))
    }

    /// The time of the free, from either `upper` or the inclusive `end`.
    pub(super) fn upper(&self) -> Result<u64, ReadErrorKind> {
        let inclusive = self.title(Column::Upper) == INCLUSIVE_END;
        self.number(Column::Upper)?
            .checked_add(u64::from(inclusive))
            .ok_or_else(|| self.refuse(Column::Upper, "below 2^64 - 1"))
    }

    pub(super) fn flag(&self, column: Column) -> Result<bool, ReadErrorKind> {
        match self.text(column).trim().to_ascii_lowercase().as_str() {
            "" | "0" | "false" => Ok(false),
            "1" | "true" => Ok(true),
            _ => Err(self.refuse(column, "true or false")),
        }
    }

    pub(super) fn refuse(&self, column: Column, expected: &'static str) -> ReadErrorKind {
        ReadErrorKind::value(self.title(column), self.text(column), expected)
    }

    fn title(&self, column: Column) -> &'static str {
        self.header.places[column as usize].map_or(column.titles()[0], |(_, title)| title)
    }
}
