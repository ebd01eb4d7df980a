//! Small changes to bytes, lists and numbers, which depend on the seed alone.

use std::ops::Range;

/// Repeating stops growing an input here.
const MAX_BYTES: usize = 64 << 10;

#[rustfmt::skip]
const MARKS: &[&[u8]] = &[
    b"\0", b"\n", b"\r\n", b" ", b"\t", b"\"", b"'", b",", b";", b":", b".", b"-", b"+", b"=", b"\\",
    b"(", b")", b"[", b"]", b"{", b"}", b"<", b">", b"\xff", b"\xc3", b"\xef\xbb\xbf", b"\xff\xfe",
    "é".as_bytes(), "İ".as_bytes(), "\u{a0}".as_bytes(), "漢".as_bytes(), "😀".as_bytes(),
];

#[rustfmt::skip]
const ODD_NUMBERS: &[&str] = &[
    "", "-1", "-0", "0.5", "1e308", "-1e308", "1e999", "1e-320", "1.2E+15", "NaN", "inf", "0x10",
    "-9223372036854775808", "18446744073709551616", "170141183460469231731687303715884105727",
    "-170141183460469231731687303715884105728", "340282366920938463463374607431768211455",
];

/// A source of changes.
pub struct Mutator {
    random: fastrand::Rng,
    words: &'static [&'static str],
}

impl Mutator {
    /// `words` are the format's own, which chance would not find.
    pub fn new(seed: u64, words: &'static [&'static str]) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), words }
    }

    /// From 0 to `count - 1`, and 0 if `count` is.
    pub fn below(&mut self, count: usize) -> usize {
        self.random.usize(..count.max(1))
    }

    /// One of them.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// A number near `old`, near a power of two, small, or any.
    pub fn number(&mut self, old: u64) -> u64 {
        let near = self.random.u64(..4).wrapping_sub(2);
        match self.below(6) {
            0 => old.wrapping_add(near),
            1 => self.random.u64(..16),
            2 => (1u64 << self.below(64)).wrapping_add(near),
            3 => self.pick(&[0u64, 1 << 31, 1 << 32, 1 << 63]).wrapping_add(near),
            4 => self.pick(&[f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, -1.0, 1e30]).to_bits(),
            _ => self.random.u64(..) >> self.below(64),
        }
    }

    fn span(&mut self, length: usize) -> Range<usize> {
        let (start, most) = (self.below(length), 2 << self.below(7));
        start..length.min(start + 1 + self.below(most))
    }

    /// Removes, repeats, moves or swaps items, or cuts the list short.
    pub fn list<T: Clone>(&mut self, items: &mut Vec<T>) {
        if items.is_empty() {
            return;
        }
        let (one, other) = (self.below(items.len()), self.below(items.len()));
        match self.below(9) {
            0 | 1 => drop(items.remove(one)),
            2 | 3 => items.insert(other, items[one].clone()),
            4 | 5 => items.swap(one, other),
            6 => items[one.min(other)..=one.max(other)].rotate_left(1),
            7 => drop(items.splice(one..one, vec![items[one].clone(); self.below(40)])),
            _ => items.truncate(one),
        }
    }

    /// One change that suits any format.
    pub fn bytes(&mut self, input: &mut Vec<u8>) {
        let span = self.span(input.len());
        let at = span.start;
        match self.below(8) {
            0 if at < input.len() => input[at] ^= 1 << self.below(8),
            1 if at < input.len() => input[at] = self.random.u8(..),
            2 | 3 => {
                let (number, width) = (self.number(0).to_le_bytes(), 1 << self.below(4));
                input[at..].iter_mut().zip(&number[..width]).for_each(|(old, new)| *old = *new);
            }
            4 => drop(input.drain(span)),
            5 => {
                let (piece, to) = (input[span].to_vec(), self.below(input.len() + 1));
                input.splice(to..to, piece);
            }
            6 => input.truncate(at),
            _ => drop(input.splice(at..at, self.pick(MARKS).iter().copied())),
        }
    }

    /// A run of bytes that all pass `test`; if there is none, an empty one.
    fn run_of(&mut self, input: &[u8], test: fn(&u8) -> bool) -> Range<usize> {
        let from = self.below(input.len());
        let found = (from..input.len()).chain(0..from).find(|&at| test(&input[at]));
        let Some(at) = found else { return from..from };
        let count = |bytes: &mut dyn Iterator<Item = &u8>| bytes.take_while(|b| test(b)).count();
        at - count(&mut input[..at].iter().rev())..at + count(&mut input[at..].iter())
    }

    /// One change to text, most often of a whole number, word or line.
    pub fn text(&mut self, input: &mut Vec<u8>) {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let (place, new): (_, Vec<u8>) = match self.below(16) {
            0..=3 => {
                let place = self.run_of(input, u8::is_ascii_digit);
                let old = String::from_utf8_lossy(&input[place.clone()]).parse().unwrap_or(0);
                (place, self.number(old).to_string().into())
            }
            4 => (self.run_of(input, u8::is_ascii_digit), (*self.pick(ODD_NUMBERS)).into()),
            5 | 6 => (self.run_of(input, is_in_word), input[self.run_of(input, is_in_word)].into()),
            7 | 8 if !self.words.is_empty() => {
                let word = self.run_of(input, is_in_word);
                let places = [word.start..word.start, word.end..word.end, word];
                (self.pick(&places).clone(), (*self.pick(self.words)).into())
            }
            9 => {
                let at = self.below(input.len() + 1);
                (at..at, self.pick(MARKS).to_vec())
            }
            10 | 11 => {
                let mut lines: Vec<_> = input.split_inclusive(|&byte| byte == b'\n').collect();
                self.list(&mut lines);
                (0..input.len(), lines.concat())
            }
            // Deep nesting and long names, mostly short of any limit.
            12 => {
                let (span, doublings) = (self.span(input.len()), 1 + self.below(14));
                let times = (1 << self.below(doublings)).min(MAX_BYTES / span.len().max(1));
                (span.start..span.start, input[span].repeat(times))
            }
            _ => return self.bytes(input),
        };
        input.splice(place, new);
        input.truncate(MAX_BYTES);
    }
}
