//! A JSON text that is too large for memory, taken one value at a time.

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};

const STEP: usize = 1 << 18;
/// Far longer than any event, or than the description of a job.
const MAX_VALUE: usize = 64 << 20;
const CUT_SHORT: &str = "it is cut short, as when the profiler has not finished writing it";

/// The text of a file that may be gzipped.
pub(super) fn text_of(file: File) -> std::io::Result<impl Read> {
    let mut file = BufReader::new(file);
    let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(b"\x1f\x8b") {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// What has been read and not yet taken.
pub(super) struct Unread<'a> {
    bytes: &'a [u8],
    is_all: bool,
}

impl<'a> Unread<'a> {
    /// The next value and its length. None if more has to be read first.
    #[inline]
    pub(super) fn parse<T: Deserialize<'a>>(self) -> Result<Option<(T, usize)>> {
        let mut values = serde_json::Deserializer::from_slice(self.bytes).into_iter();
        match values.next() {
            Some(Ok(value)) => Ok(Some((value, values.byte_offset()))),
            Some(Err(error)) if !error.is_eof() => {
                let message = error.to_string();
                bail!("{}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
            }
            _ if self.is_all => bail!(CUT_SHORT),
            _ => Ok(None),
        }
    }
}

pub(super) struct Stream<R> {
    input: R,
    buffer: Vec<u8>,
    position: usize,
    /// Where the buffer ends, but for a number that may go on in what follows.
    whole: usize,
    /// The bytes before the buffer.
    passed: u64,
    is_all: bool,
}

impl<R: Read> Stream<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), position: 0, whole: 0, passed: 0, is_all: false }
    }

    /// How much of the text has been taken.
    pub(super) fn offset(&self) -> u64 {
        self.passed + self.position as u64
    }

    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..self.position);
        self.passed += std::mem::take(&mut self.position) as u64;
        ensure!(self.buffer.len() < MAX_VALUE, "a value is longer than {} MiB", MAX_VALUE >> 20);
        let wanted = STEP.max(self.buffer.len());
        let count = (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer);
        self.is_all = wanted
            > count.map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => anyhow!(CUT_SHORT),
                _ => error.into(),
            })?;
        let may_go_on = |byte: &u8| byte.is_ascii_digit() || b".+-eE".contains(byte);
        self.whole =
            self.buffer.iter().rposition(|byte| !may_go_on(byte)).map_or(0, |last| last + 1);
        Ok(())
    }

    /// The next byte that is not white space. None at the end.
    #[inline]
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer.get(self.position) {
                Some(byte) if byte.is_ascii_whitespace() => self.position += 1,
                None if !self.is_all => self.read_more()?,
                byte => return Ok(byte.copied()),
            }
        }
    }

    /// Takes the next byte if it is this one.
    #[inline]
    pub(super) fn takes(&mut self, byte: u8) -> Result<bool> {
        let is_it = self.peek()?.context(CUT_SHORT)? == byte;
        self.position += usize::from(is_it);
        Ok(is_it)
    }

    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        ensure!(self.takes(byte)?, "expected `{}`", char::from(byte));
        Ok(())
    }

    /// Reads until `take` gives a result, with the length of what that came from.
    #[inline]
    pub(super) fn with<T>(
        &mut self,
        mut take: impl FnMut(Unread<'_>) -> Result<Option<(T, usize)>>,
    ) -> Result<T> {
        loop {
            let bytes = self.buffer.get(self.position..self.whole).unwrap_or_default();
            match take(Unread { bytes, is_all: self.is_all })? {
                Some((result, length)) => {
                    self.position += length;
                    return Ok(result);
                }
                None => self.read_more()?,
            }
        }
    }

    pub(super) fn value<T: for<'a> Deserialize<'a>>(&mut self) -> Result<T> {
        self.with(|unread| unread.parse())
    }

    /// Calls `take` before each item between two brackets.
    #[inline]
    pub(super) fn each(
        &mut self,
        [open, close]: [u8; 2],
        mut take: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        while !self.takes(close)? {
            take(self)?;
            if !self.takes(b',')? {
                return self.expect(close);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::de::IgnoredAny;

    #[test]
    fn a_value_may_straddle_two_reads_anywhere_and_a_cut_one_is_called_that() {
        let items = r#"{"a": [-1.5e+3, true, null, "\u00e9\""]}, 125.5]"#;
        let read = |text: String| {
            let mut stream = Stream::new(text.as_bytes());
            stream.expect(b'[')?;
            stream.value::<IgnoredAny>()?;
            stream.expect(b',')?;
            stream.value::<f64>()
        };
        for cut in 0..items.len() {
            assert_eq!(read(format!("[{}{items}", " ".repeat(STEP - 1 - cut))).unwrap(), 125.5);
            assert_eq!(read(format!("[{}", &items[..cut])).unwrap_err().to_string(), CUT_SHORT);
        }
    }
}
