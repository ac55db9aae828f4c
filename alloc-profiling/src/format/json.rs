//! Traces and plans as versioned JSON, read as a stream.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read, Write};

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::error::excerpt;
use super::input::{Lines, Progress};
use super::output::Contents;
use super::table::{Kind, Table};
use super::{ReadError, ReadErrorKind};
use crate::{Allocation, Placement};

const VERSION: u64 = 1;
const TRACE_TAG: &str = "tensor-alloc-trace";
const PLAN_TAG: &str = "tensor-alloc-plan";

/// One buffer. Unknown fields are refused, so that a misspelt one cannot drop a constraint.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Buffer<'a> {
    id: Cow<'a, str>,
    lower: u64,
    upper: u64,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    alignment: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    escapes: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pin: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chunk: Option<usize>,
}

/// Writes a buffer to a line, which keeps diffs and error messages to the point.
pub(super) fn write(contents: Contents, mut writer: impl Write) -> io::Result<()> {
    let tag = match contents {
        Contents::Trace(_) => TRACE_TAG,
        Contents::Plan(_) => PLAN_TAG,
    };
    writeln!(
        writer,
        "{{\n  \"format\": \"{tag}\",\n  \"version\": {VERSION},"
    )?;
    if let Contents::Plan(plan) = contents {
        writeln!(writer, "  \"alignment\": {},", plan.alignment())?;
    }
    write!(writer, "  \"buffers\": [")?;
    for (index, (buffer, placement)) in contents.rows().enumerate() {
        write!(writer, "{}\n    ", if index == 0 { "" } else { "," })?;
        let buffer = Buffer {
            id: Cow::Borrowed(&buffer.id),
            lower: buffer.lower,
            upper: buffer.upper,
            size: buffer.size,
            alignment: Some(buffer.alignment).filter(|&alignment| alignment != 1),
            escapes: buffer.escapes.then_some(true),
            name: buffer.name.as_deref().map(Cow::Borrowed),
            pin: buffer.pinned,
            offset: placement.map(|placement| placement.offset),
            chunk: placement
                .map(|placement| placement.chunk)
                .filter(|&chunk| chunk != 0),
        };
        serde_json::to_writer(&mut writer, &buffer)?;
    }
    writeln!(writer, "\n  ]\n}}")
}

pub(super) fn read(text: impl Read, wanted: Kind) -> Result<Table, ReadError> {
    let progress = Progress::default();
    let mut parser = serde_json::Deserializer::from_reader(Lines::new(text, &progress));
    let mut document = Document {
        progress: &progress,
        tag: None,
        version: None,
        has_buffers: false,
        table: Table::default(),
        fault: None,
    };
    let parsed = parser
        .deserialize_map(&mut document)
        .and_then(|()| parser.end());
    document.finish(parsed, wanted)
}

/// The top-level object. Values come with their lines.
struct Document<'a> {
    progress: &'a Progress,
    tag: Option<(String, u64)>,
    version: Option<(u64, u64)>,
    has_buffers: bool,
    table: Table,
    /// Held back until the tag and the version, which may come last, have had their say.
    fault: Option<ReadError>,
}

impl Document<'_> {
    fn finish(self, parsed: serde_json::Result<()>, wanted: Kind) -> Result<Table, ReadError> {
        let last_line = self.progress.line();
        let kind = match &self.tag {
            Some((tag, line)) if tag == TRACE_TAG => Ok((Kind::Trace, *line)),
            Some((tag, line)) if tag == PLAN_TAG => Ok((Kind::Plan, *line)),
            tag => Err(ReadErrorKind::UnknownFormat.at(tag.as_ref().map_or(1, |tag| tag.1))),
        };
        if let (Ok(_), Some((found, line))) = (&kind, self.version)
            && found > VERSION
        {
            return Err(ReadErrorKind::NewerVersion {
                found,
                supported: VERSION,
            }
            .at(line));
        }
        parsed.map_err(|error| cause(error).at(last_line))?;
        let (kind, tag_line) = kind?;
        let missing =
            |field| Err(ReadErrorKind::Syntax(format!("missing field `{field}`")).at(last_line));
        match self.version {
            None => return missing("version"),
            Some((0, line)) => {
                return Err(ReadErrorKind::value("version", "0", "1 or more").at(line));
            }
            Some(_) => {}
        }
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        if !self.has_buffers {
            return missing("buffers");
        }
        if kind == Kind::Trace {
            if wanted == Kind::Plan {
                return Err(ReadErrorKind::NotAPlan.at(tag_line));
            }
            let alignment_line = self.table.alignment.map(|(_, line)| line);
            if let Some(line) = alignment_line.or(self.table.first_placed_line()) {
                let message = "only a plan has a common `alignment` or an `offset`; a trace fixes an offset with `pin`";
                return Err(ReadErrorKind::Syntax(message.into()).at(line));
            }
        }
        Ok(self.table)
    }

    fn add_buffer(&mut self, text: &str) -> Result<(), ReadError> {
        let line = self.progress.first_line_of(text.as_bytes());
        // Serde would take a list, too, as the fields in their order.
        if !text.starts_with('{') {
            return Err(
                ReadErrorKind::value("buffers[]", text, "an object").at(self.progress.line())
            );
        }
        let buffer: Buffer = serde_json::from_str(text).map_err(|error| {
            let line = line + error.line().saturating_sub(1) as u64;
            cause(error).at(line)
        })?;
        let chunk = buffer.chunk.unwrap_or(0);
        let allocation = Allocation {
            alignment: buffer.alignment.unwrap_or(1),
            pinned: buffer.pin,
            escapes: buffer.escapes.unwrap_or(false),
            name: buffer.name.map(|name| self.table.share(&name)),
            ..Allocation::new(buffer.id, buffer.lower..buffer.upper, buffer.size)
        };
        self.table.push(
            line,
            allocation,
            buffer.offset.map(|offset| Placement { chunk, offset }),
        )
    }
}

impl<'de> Visitor<'de> for &mut Document<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with `format`, `version` and `buffers`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let line = self.progress.line();
            let repeated = match key.as_str() {
                "format" => self.tag.replace((map.next_value()?, line)).is_some(),
                "version" => self.version.replace((map.next_value()?, line)).is_some(),
                "alignment" => self
                    .table
                    .alignment
                    .replace((map.next_value()?, line))
                    .is_some(),
                "buffers" => {
                    map.next_value_seed(Buffers(self))?;
                    std::mem::replace(&mut self.has_buffers, true)
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    let message = || format!("unknown field {:?}", excerpt(&key));
                    self.fault
                        .get_or_insert_with(|| ReadErrorKind::Syntax(message()).at(line));
                    false
                }
            };
            if repeated {
                return Err(de::Error::custom(format_args!("duplicate field `{key}`")));
            }
        }
        Ok(())
    }
}

/// The list of buffers, which goes into the table as it is read.
struct Buffers<'a, 'b>(&'a mut Document<'b>);

impl<'de> DeserializeSeed<'de> for Buffers<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Buffers<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of buffers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(buffer) = list.next_element::<Box<RawValue>>()? {
            if self.0.fault.is_none() {
                self.0.fault = self.0.add_buffer(buffer.get()).err();
            }
        }
        Ok(())
    }
}

/// The cause without serde's own position, which may count from the start of one buffer.
fn cause(error: serde_json::Error) -> ReadErrorKind {
    if error.is_io() {
        return ReadErrorKind::from_io(error.into());
    }
    if error.is_eof() {
        return ReadErrorKind::Syntax("the JSON is cut short".into());
    }
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    let message = message
        .trim_end_matches(&position)
        .replace(char::is_control, " ");
    ReadErrorKind::Syntax(excerpt(
        &message.replace("expected u64", "expected a whole number from 0 to 2^64 - 1"),
    ))
}
