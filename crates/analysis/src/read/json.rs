//! A JSON text that is too large for memory, taken one value at a time. It may be gzipped.

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, IgnoredAny, Visitor};
use std::borrow::{Borrow, Cow};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub(super) const EXTENSIONS: [&str; 2] = ["json", "gz"];
pub(super) const CUT_SHORT: &str =
    "it is cut short, as when the profiler has not finished writing it";
const STEP: usize = 1 << 18;
/// Far longer than any event, or than the description of a job.
const MAX_VALUE: usize = 64 << 20;
/// Real traces unpack to 10 to 40 times their size. A text past both this ratio and this size is refused.
const MAX_EXPANSION: (u64, u64) = (100, 32 << 20);

/// Reads `$type` with a visitor that has these methods.
macro_rules! visited {
    ($type:ty, $method:ident, $expected:literal, $($methods:tt)*) => {
        impl<'a> Deserialize<'a> for $type {
            #[inline]
            fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
                struct Reader;
                impl<'a> Visitor<'a> for Reader {
                    type Value = $type;
                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str($expected)
                    }
                    $($methods)*
                }
                input.$method(Reader)
            }
        }
    };
}

pub(super) use visited;

/// A text as bytes: profilers write names as they are, whether or not they are UTF-8.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Text<'a>(pub(super) Cow<'a, [u8]>);

impl Borrow<[u8]> for Text<'_> {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

visited! { Text<'a>, deserialize_bytes, "a text",
    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Text<'a>, E> {
        Ok(Text(bytes.into()))
    }
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
        Ok(Text(bytes.to_vec().into()))
    }
}

/// An owned string, with U+FFFD for bytes that are not UTF-8.
pub(super) struct Lossy(pub(super) String);

visited! { Lossy, deserialize_bytes, "a text",
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Lossy, E> {
        Ok(Lossy(String::from_utf8_lossy(bytes).into()))
    }
}

fn text_of(file: File) -> io::Result<impl Read> {
    let mut file = BufReader::new(file);
    let bytes: Box<dyn Read> = match file.fill_buf()?.starts_with(b"\x1f\x8b") {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// What there is of a file's first 64 KiB of text.
pub(super) fn start_of(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    // A gzipped file that is cut short is explained when it is read.
    let _ = text_of(File::open(path)?)?.take(1 << 16).read_to_end(&mut start);
    Ok(String::from_utf8_lossy(start.trim_ascii_start()).into())
}

pub(super) fn has_key(text: &str, key: &str) -> bool {
    text.split(&format!("\"{key}\"")).skip(1).any(|rest| rest.trim_start().starts_with(':'))
}

/// Checks the file's end, so that a large object that is plainly unfinished is refused before it is read.
fn check_end(file: &File) -> Result<()> {
    let (length, mut ends) = (file.metadata()?.len(), [[0; 64]; 2]);
    if let Some(last) = length.checked_sub(64) {
        ends.iter_mut().zip([0, last]).try_for_each(|(end, at)| file.read_exact_at(end, at))?;
        let is_open = ends[0].starts_with(b"{")
            && !ends[0].contains(&0)
            && ends[1].trim_ascii().last().is_some_and(|&last| last != b'}');
        ensure!(!is_open, "at byte {length} of the JSON: {CUT_SHORT}");
    }
    Ok(())
}

/// What has been read and not yet taken.
#[derive(Clone, Copy)]
pub(super) struct Unread<'a> {
    pub(super) bytes: &'a [u8],
    /// Where the bytes begin in the text.
    pub(super) offset: u64,
    pub(super) is_all: bool,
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
    /// What `input` reads from.
    file: Option<File>,
    buffer: Vec<u8>,
    position: usize,
    /// Where the buffer ends, but for a number that may go on in what follows.
    whole: usize,
    /// The bytes before the buffer.
    passed: u64,
    is_all: bool,
}

impl Stream<()> {
    pub(super) fn open(path: &Path) -> Result<Stream<impl Read + use<>>> {
        let file = File::open(path)?;
        check_end(&file)?;
        Ok(Stream::new(text_of(file.try_clone()?)?, Some(file)))
    }
}

impl<R: Read> Stream<R> {
    fn new(input: R, file: Option<File>) -> Self {
        Self { input, file, buffer: Vec::new(), position: 0, whole: 0, passed: 0, is_all: false }
    }

    /// How much of the text has been taken.
    fn offset(&self) -> u64 {
        self.passed + self.position as u64
    }

    /// The current position, in words for an error message.
    pub(super) fn place(&self) -> String {
        format!("at byte {} of the JSON", self.offset())
    }

    pub(super) fn file_offset(&self) -> io::Result<u64> {
        self.file.as_ref().map_or(Ok(self.passed), |mut file| file.stream_position())
    }

    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..self.position);
        self.passed += std::mem::take(&mut self.position) as u64;
        ensure!(self.buffer.len() < MAX_VALUE, "a value is longer than {} MiB", MAX_VALUE >> 20);
        let (times, least) = MAX_EXPANSION;
        ensure!(
            self.passed < least.max(times * self.file_offset()?),
            "it unpacks to over {times} times its size, which no real trace does; to read it anyway, gunzip it first"
        );
        let wanted = STEP.max(self.buffer.len()).min(MAX_VALUE - self.buffer.len());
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

    /// Takes the next byte if it is `byte`.
    #[inline]
    fn takes(&mut self, byte: u8) -> Result<bool> {
        let is_it = self.peek()?.context(CUT_SHORT)? == byte;
        self.position += usize::from(is_it);
        Ok(is_it)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        ensure!(self.takes(byte)?, "expected `{}`", char::from(byte));
        Ok(())
    }

    /// Reads until `take` gives a result, with the length of the text that the result came from.
    #[inline]
    pub(super) fn with<T>(
        &mut self,
        mut take: impl FnMut(Unread<'_>) -> Result<Option<(T, usize)>>,
    ) -> Result<T> {
        loop {
            let bytes = self.buffer.get(self.position..self.whole).unwrap_or_default();
            match take(Unread { bytes, offset: self.offset(), is_all: self.is_all })? {
                Some((result, length)) => {
                    self.position += length;
                    return Ok(result);
                }
                None => self.read_more()?,
            }
        }
    }

    pub(super) fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.with(|unread| unread.parse())
    }

    /// Calls `take` before each item between two brackets. The text `may_stop` between items.
    #[inline]
    pub(super) fn each(
        &mut self,
        [open, close]: [u8; 2],
        may_stop: bool,
        mut take: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        let has_stopped = |this: &mut Self| {
            anyhow::Ok(
                may_stop
                    && (this.peek()?.is_none() || (this.is_all && this.whole <= this.position)),
            )
        };
        while !has_stopped(self)? && !self.takes(close)? {
            take(self)?;
            if !has_stopped(self)? && !self.takes(b',')? {
                return self.expect(close);
            }
        }
        self.position = if has_stopped(self)? { self.buffer.len() } else { self.position };
        Ok(())
    }

    /// Gives each item of a list.
    pub(super) fn items<T: DeserializeOwned>(
        &mut self,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.each(*b"[]", false, |this| take(this.value()?))
    }

    /// Calls `take` with each key of an object, before its value.
    pub(super) fn members(
        &mut self,
        mut take: impl FnMut(&str, &mut Self) -> Result<()>,
    ) -> Result<()> {
        self.each(*b"{}", false, |this| {
            let Lossy(key) = this.value()?;
            this.expect(b':').and_then(|()| take(&key, this))
        })
    }

    /// Passes over a value, whose items or members may together be too large for memory.
    pub(super) fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            Some(b'[') => self.items(|IgnoredAny| Ok(())),
            Some(b'{') => self.members(|_, this| this.value().map(|IgnoredAny| ())),
            _ => self.value().map(|IgnoredAny| ()),
        }
    }

    pub(super) fn end(&mut self) -> Result<()> {
        ensure!(self.peek()?.is_none(), "more follows the trace");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_straddle_two_reads_anywhere_and_a_cut_one_is_called_that() {
        let items = r#"{"a": [-1.5e+3, true, null, "\u00e9\""]}, 125.5]"#;
        let read = |text: String| {
            let mut stream = Stream::new(text.as_bytes(), None);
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
