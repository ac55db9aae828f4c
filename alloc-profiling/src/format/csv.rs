//! Traces and plans as CSV.

use std::io::{self, Read, Write};

use csv::{ErrorKind, ReaderBuilder, StringRecord};

use super::columns::{Column, Header, Row};
use super::input::{Lines, Progress};
use super::output::Contents;
use super::table::{Kind, Table};
use super::{ReadError, ReadErrorKind};
use crate::{Allocation, Placement};

pub(super) fn read(text: impl Read, separator: u8, wanted: Kind) -> Result<Table, ReadError> {
    let progress = Progress::default();
    // With a last line break, only an open quote takes a record to the end of the input.
    let lines = Lines::new(text.chain(&b"\n"[..]), &progress);
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(lines);
    let mut record = StringRecord::new();

    let line =
        next_record(&mut reader, &mut record, &progress)?.ok_or(ReadErrorKind::Empty.at(1))?;
    let header = Header::new(&record, wanted).map_err(|kind| kind.at(line))?;
    let mut table = Table::default();
    while let Some(line) = next_record(&mut reader, &mut record, &progress)? {
        header
            .row(&record)
            .and_then(|row| add_row(&mut table, &row, line, wanted))
            .map_err(|kind| kind.at(line))?;
    }
    Ok(table)
}

/// Reads the next record that is not blank, and returns its first line.
fn next_record(
    reader: &mut csv::Reader<impl Read>,
    record: &mut StringRecord,
    progress: &Progress,
) -> Result<Option<u64>, ReadError> {
    loop {
        let found = reader.read_record(record).map_err(|error| {
            let kind = match error.kind() {
                ErrorKind::Utf8 { .. } => ReadErrorKind::Encoding,
                _ => ReadErrorKind::Io(io_error(error)),
            };
            kind.at(progress.line())
        })?;
        if !found {
            return Ok(None);
        }
        let line = progress.first_line_of(record.as_slice().as_bytes());
        if progress.ended() {
            // The cell took the last line break, after which no line begins.
            return Err(ReadErrorKind::Syntax("a quote is never closed".into()).at(line + 1));
        }
        if !record.as_slice().trim().is_empty() {
            return Ok(Some(line));
        }
    }
}

fn add_row(table: &mut Table, row: &Row, line: u64, wanted: Kind) -> Result<(), ReadErrorKind> {
    let lifetime = row.number(Column::Lower)?..row.upper()?;
    let name = Some(row.text(Column::Name)).filter(|name| !name.is_empty());
    let mut buffer = Allocation {
        alignment: row.optional_number(Column::Alignment)?.unwrap_or(1),
        pinned: row.optional_number(Column::Pin)?,
        escapes: row.flag(Column::Escapes)?,
        name: name.map(|name| table.share(name)),
        ..Allocation::new(row.text(Column::Id), lifetime, row.number(Column::Size)?)
    };
    let offset = row.optional_number(Column::Offset)?;
    let chunk = row.optional_number(Column::Chunk)?.unwrap_or(0);
    let chunk = usize::try_from(chunk).unwrap_or(usize::MAX);
    match (wanted, offset) {
        (Kind::Trace, None) => {}
        (Kind::Trace, Some(_)) if chunk != 0 => {
            return Err(row.refuse(Column::Chunk, "0 in a trace, where `offset` is a pin"));
        }
        (Kind::Trace, Some(offset)) => {
            if *buffer.pinned.get_or_insert(offset) != offset {
                return Err(row.refuse(Column::Pin, "empty or equal to `offset` in a trace"));
            }
        }
        (Kind::Plan, _) => {
            let alignment = row.optional_number(Column::PlanAlignment)?.unwrap_or(1);
            if table.alignment.get_or_insert((alignment, line)).0 != alignment {
                return Err(row.refuse(Column::PlanAlignment, "the same in every row"));
            }
        }
    }
    table.push(
        line,
        buffer,
        offset.map(|offset| Placement { chunk, offset }),
    );
    Ok(())
}

pub(super) fn write(contents: Contents, writer: impl Write) -> io::Result<()> {
    let mut columns = Column::ALL.to_vec();
    columns.retain(|&column| is_used(contents, column));
    let mut writer = csv::Writer::from_writer(writer);
    writer
        .write_record(columns.iter().map(|column| column.titles()[0]))
        .map_err(io_error)?;
    for row in contents.rows() {
        let cells = columns.iter().map(|&column| cell(contents, row, column));
        writer.write_record(cells).map_err(io_error)?;
    }
    writer.flush()
}

fn is_used(contents: Contents, column: Column) -> bool {
    let default = match (column, contents) {
        (Column::Offset, Contents::Plan(_)) => return true,
        (Column::Alignment | Column::PlanAlignment, _) => "1",
        (Column::Escapes, _) => "false",
        (Column::Chunk, Contents::Plan(plan)) if plan.limited => return true,
        (Column::Chunk, _) => "0",
        _ => "",
    };
    let says_more = |cell: String| !cell.is_empty() && cell != default;
    column.is_required()
        || contents
            .rows()
            .any(|row| says_more(cell(contents, row, column)))
}

fn cell(
    contents: Contents,
    (buffer, placement): (&Allocation, Option<Placement>),
    column: Column,
) -> String {
    let number = match (column, contents) {
        (Column::Id, _) => return buffer.id.clone(),
        (Column::Name, _) => return buffer.name.as_deref().unwrap_or("").to_owned(),
        (Column::Escapes, _) => return buffer.escapes.to_string(),
        (Column::Lower, _) => Some(buffer.lower),
        (Column::Upper, _) => Some(buffer.upper),
        (Column::Size, _) => Some(buffer.size),
        (Column::Alignment, _) => Some(buffer.alignment),
        (Column::Offset, Contents::Trace(_)) | (Column::Pin, Contents::Plan(_)) => buffer.pinned,
        (Column::Offset, Contents::Plan(_)) => placement.map(|placement| placement.offset),
        (Column::Chunk, _) => placement.map(|placement| placement.chunk as u64),
        (Column::PlanAlignment, Contents::Plan(plan)) => Some(plan.alignment()),
        (Column::Pin | Column::PlanAlignment, Contents::Trace(_)) => None,
    };
    number.map_or_else(String::new, |number| number.to_string())
}

/// The crate's own conversion loses the kind, by which callers know a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
