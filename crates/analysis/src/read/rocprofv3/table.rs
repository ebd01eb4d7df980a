//! One of rocprofv3's CSV files, as it wrote it or as a spreadsheet saved it again.
//!
//! rocprofv3 does not escape the quotes in a name, which no CSV library reads correctly. But only one
//! column holds free text, so a row is split from both ends and the name is what is left between.

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::Range;
use std::path::Path;

/// How far down the header may be, below a title and empty rows.
const HEADER_LINES: usize = 20;
/// Far longer than any kernel's name.
const MAX_ROW: usize = 1 << 20;
const BUFFER: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Calls,
    Kernels,
    Copies,
    Scratch,
    Counters,
    Agents,
    Statistics,
}

/// Each kind of file is known by its columns. The first kind that fits is taken.
const CONTENTS: [(Content, &[&str]); 7] = [
    (Content::Counters, &["Kernel_Name", "Counter_Name", "Counter_Value"]),
    (Content::Kernels, &["Kernel_Name", "Start_Timestamp"]),
    (Content::Calls, &["Function", "Domain", "Start_Timestamp"]),
    (Content::Copies, &["Direction", "Source_Agent_Id"]),
    (Content::Scratch, &["Operation", "Alloc_Flags"]),
    (Content::Agents, &["Model_Name", "Node_Id", "Agent_Type"]),
    (Content::Statistics, &["Name", "TotalDurationNs"]),
];

pub(super) struct Table {
    pub(super) content: Content,
    pub(super) header: Vec<String>,
    pub(super) delimiter: u8,
    pub(super) input: BufReader<Box<dyn Read>>,
    line_end: u8,
    /// The column that may hold any text.
    free: usize,
    /// The last line that was read, and the first of the current row.
    line: usize,
    pub(super) row_line: usize,
    row: Vec<u8>,
    cells: Vec<Range<usize>>,
}

fn unquoted(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        plain => plain,
    }
}

/// Excel for the Mac ends lines with a CR alone. The first line decides, as a name may hold either.
fn line_end(start: &[u8]) -> u8 {
    let ends = start.split(|byte| !b"\r\n".contains(byte)).find(|ends| !ends.is_empty());
    if ends.is_some_and(|ends| !ends.contains(&b'\n')) { b'\r' } else { b'\n' }
}

impl Table {
    /// None if the file has no header that we know.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let mut decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(File::open(path)?);
        let mut start = Vec::new();
        (&mut decoded).take(BUFFER as u64).read_to_end(&mut start)?;
        let line_end = line_end(&start);
        let whole: Box<dyn Read> = Box::new(Cursor::new(start).chain(decoded));
        let (mut input, mut row) = (BufReader::with_capacity(BUFFER, whole), Vec::new());
        for line in 1..=HEADER_LINES {
            row.clear();
            (&mut input).take(MAX_ROW as u64).read_until(line_end, &mut row)?;
            for delimiter in *b",;\t" {
                let names = row
                    .split(|&byte| byte == delimiter)
                    .map(|name| String::from_utf8_lossy(unquoted(name)).trim().into());
                let header: Vec<String> = names.collect();
                let place =
                    |name: &&str| header.iter().position(|other| other.eq_ignore_ascii_case(name));
                if let Some(&(content, names)) = CONTENTS
                    .iter()
                    .find(|(_, names)| names.iter().all(|name| place(name).is_some()))
                {
                    let (free, cells) = (place(&names[0]).unwrap_or(0), vec![0..0; header.len()]);
                    return Ok(Some(Self {
                        content,
                        header,
                        delimiter,
                        input,
                        line_end,
                        free,
                        line,
                        row_line: line,
                        row,
                        cells,
                    }));
                }
            }
        }
        Ok(None)
    }

    /// The first of these names that the file has.
    pub(super) fn column(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.header.iter().position(|other| other.eq_ignore_ascii_case(name)))
    }

    pub(super) fn required<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = self.column(&[name]).with_context(|| format!("the header lacks {name}"))?;
        }
        Ok(columns)
    }

    /// None if the row so far is not whole.
    #[inline]
    fn split(&mut self) -> Option<()> {
        let row = self.row.strip_suffix(b"\n").unwrap_or(&self.row);
        let row = row.strip_suffix(b"\r").unwrap_or(row);
        let (mut start, mut end, delimiter) = (0, row.len(), self.delimiter);
        let (before, rest) = self.cells.split_at_mut(self.free);
        for cell in before {
            let length = row[start..].iter().position(|&byte| byte == delimiter)?;
            (*cell, start) = (start..start + length, start + length + 1);
        }
        for cell in rest[1..].iter_mut().rev() {
            let at = start + row.get(start..end)?.iter().rposition(|&byte| byte == delimiter)?;
            (*cell, end) = (at + 1..end, at);
        }
        rest[0] = start..end;
        match row[start..end].trim_ascii() {
            [b'"', .., b'"'] => Some(()),
            [b'"', ..] => None,
            plain => (!plain.contains(&delimiter)).then_some(()),
        }
    }

    /// Moves to the next row that is not empty, and gives the bytes that it passed. 0 at the end.
    #[inline]
    pub(super) fn next(&mut self) -> Result<usize> {
        let mut passed = 0;
        self.row.clear();
        loop {
            let is_first = self.row.is_empty();
            let count =
                (&mut self.input).take(MAX_ROW as u64).read_until(self.line_end, &mut self.row)?;
            (passed, self.line) = (passed + count, self.line + 1);
            if is_first {
                self.row_line = self.line;
            }
            if self
                .row
                .iter()
                .all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace() || byte == b'"')
            {
                self.row.clear();
                if count == 0 {
                    return Ok(0);
                }
            } else if self.split().is_some() {
                return Ok(passed);
            } else {
                // Only a name in quotes can go on in the next line.
                let quotes = self.row.iter().filter(|&&byte| byte == b'"').count();
                let may_go_on = count > 0
                    && self.row.len() < MAX_ROW
                    && quotes > 0
                    && (quotes % 2 == 1 || !is_first);
                ensure!(
                    may_go_on,
                    "the row does not have the {} columns of the header",
                    self.header.len()
                );
            }
        }
    }

    #[inline]
    pub(super) fn bytes(&self, column: usize) -> &[u8] {
        unquoted(&self.row[self.cells[column].clone()])
    }

    /// A cell's text. Quotes count as escaped only if all of the cell's quotes are.
    pub(super) fn text(&self, column: usize) -> Cow<'_, str> {
        let text = String::from_utf8_lossy(self.bytes(column));
        if text.contains('"') && !text.replace("\"\"", "").contains('"') {
            text.replace("\"\"", "\"").into()
        } else {
            text
        }
    }

    /// A whole number, which may be an agent's number.
    #[inline]
    pub(super) fn number(&self, column: usize) -> Result<u64> {
        let cell = self.bytes(column);
        let digit = |number: u64, byte: &u8| {
            Some(
                number * 10 + u64::from(Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10)?),
            )
        };
        let plain = (1..20).contains(&cell.len()).then(|| cell.iter().try_fold(0, digit)).flatten();
        plain.map_or_else(|| self.unusual_number(column), Ok)
    }

    #[cold]
    fn unusual_number(&self, column: usize) -> Result<u64> {
        let (name, text) = (&self.header[column], self.text(column));
        let digits = text.trim().trim_start_matches("Agent ");
        let whole = digits
            .split_once(['.', ','])
            .filter(|(_, zeros)| zeros.len() != 3 && zeros.bytes().all(|byte| byte == b'0'));
        if let Ok(number) = whole.map_or(digits, |(whole, _)| whole).parse() {
            return Ok(number);
        }
        if text.contains(['e', 'E']) && self.real(column).is_ok() {
            bail!(
                "a spreadsheet has rounded {name} to {text}, and its digits are lost; use the file as rocprofv3 wrote it"
            );
        }
        bail!(
            "{name} is {:?}, which is not a whole number",
            text.chars().take(40).collect::<String>()
        )
    }

    /// 0 where the file has no such column.
    pub(super) fn optional(&self, column: Option<usize>) -> Result<u64> {
        column.map_or(Ok(0), |column| self.number(column))
    }

    /// Where commas do not separate the columns, a comma may be the decimal separator.
    pub(super) fn real(&self, column: usize) -> Result<f64> {
        let text = self.text(column);
        let value =
            text.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite());
        value.ok_or_else(|| {
            anyhow!(
                "{} is {:?}, which is not a number",
                self.header[column],
                text.chars().take(40).collect::<String>()
            )
        })
    }
}
