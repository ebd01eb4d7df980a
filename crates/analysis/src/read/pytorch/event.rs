//! One of a trace's events. Only the members that are named here are ever kept.
//!
//! Texts are taken as bytes: the profiler writes names as they are, whether or not they are UTF-8.

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;

/// Reads `$type` with a visitor that has these methods.
macro_rules! visited {
    ($type:ty, $method:ident, $expected:literal, $($methods:tt)*) => {
        impl<'a> Deserialize<'a> for $type {
            #[inline]
            fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
                struct Reader;
                impl<'a> Visitor<'a> for Reader {
                    type Value = $type;
                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expected)
                    }
                    $($methods)*
                }
                input.$method(Reader)
            }
        }
    };
}

#[derive(Default)]
pub(super) struct Text<'a>(pub(super) Cow<'a, [u8]>);

visited! { Text<'a>, deserialize_bytes, "a text",
    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Text<'a>, E> {
        Ok(Text(bytes.into()))
    }
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
        Ok(Text(bytes.to_vec().into()))
    }
}

/// A number that may be in quotes, as in `"stream 7"`. 0 for a text without one.
struct Id(u64);

visited! { Id, deserialize_any, "a whole number",
    fn visit_u64<E>(self, id: u64) -> Result<Id, E> {
        Ok(Id(id))
    }
    fn visit_i64<E>(self, id: i64) -> Result<Id, E> {
        Ok(Id(id.cast_unsigned()))
    }
    fn visit_str<E>(self, text: &str) -> Result<Id, E> {
        Ok(Id(text.rsplit(' ').next().and_then(|id| id.parse().ok()).unwrap_or(0)))
    }
    fn visit_unit<E>(self) -> Result<Id, E> {
        Ok(Id(0))
    }
}

/// Nanoseconds, from microseconds. A double cannot hold a time since 1970 to the nanosecond, so the digits are read.
struct Time(i64);

impl<'a> Deserialize<'a> for Time {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(input)?.get();
        let ns = nanoseconds(text.trim_matches('"'));
        ns.map(Self).ok_or_else(|| D::Error::custom("a time is not a number, or is too large"))
    }
}

#[inline]
fn nanoseconds(us: &str) -> Option<i64> {
    let (whole, fraction) = us.split_once('.').unwrap_or((us, ""));
    let Some(whole) =
        whole.parse::<i64>().ok().filter(|_| fraction.bytes().all(|b| b.is_ascii_digit()))
    else {
        let ns = us.parse::<f64>().ok()? * 1e3;
        return (ns.abs() < i64::MAX as f64).then_some(ns.round() as i64);
    };
    let digits = fraction.bytes().chain([b'0'; 4]).take(4);
    let rest = (digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')) + 5) / 10;
    whole.checked_mul(1000)?.checked_add(if us.starts_with('-') { -rest } else { rest })
}

/// The members of `args` that become a range's fields.
pub(super) const FIELDS: [&str; 2] = ["Input Dims", "Input type"];

/// With `DETAILED`, also what only an export or a single call shows.
#[derive(Default)]
pub(super) struct Arguments<'a, const DETAILED: bool> {
    pub(super) correlation: u64,
    pub(super) device: u64,
    pub(super) stream: u64,
    pub(super) bytes: Option<u64>,
    /// Of a process.
    pub(super) name: Text<'a>,
    pub(super) fields: [Option<Box<serde_json::Value>>; 2],
    pub(super) grid: [u64; 3],
    pub(super) block: [u64; 3],
}

#[derive(Default)]
pub(super) struct Event<'a, const DETAILED: bool> {
    pub(super) phase: Text<'a>,
    pub(super) category: Text<'a>,
    pub(super) name: Text<'a>,
    pub(super) pid: u32,
    pub(super) thread: u32,
    pub(super) start: Option<i64>,
    pub(super) duration: Option<i64>,
    pub(super) arguments: Arguments<'a, DETAILED>,
}

/// An object that is filled in member by member.
pub(super) trait Members<'a>: Default {
    fn take<M: MapAccess<'a>>(&mut self, key: &[u8], map: &mut M) -> Result<(), M::Error>;
}

pub(super) struct Object<T>(pub(super) T);

impl<'a, T: Members<'a>> Visitor<'a> for Object<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    #[inline]
    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(Text(key)) = map.next_key()? {
            self.0.take(&key, &mut map)?;
        }
        Ok(self)
    }
}

impl<'a, T: Members<'a>> Deserialize<'a> for Object<T> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self(T::default()))
    }
}

fn sizes<'a, M: MapAccess<'a>>(map: &mut M) -> Result<[u64; 3], M::Error> {
    let sizes: serde_json::Value = map.next_value()?;
    Ok([0, 1, 2].map(|axis| sizes[axis].as_u64().unwrap_or(0)))
}

impl<'a, const DETAILED: bool> Members<'a> for Arguments<'a, DETAILED> {
    #[inline]
    fn take<M: MapAccess<'a>>(&mut self, key: &[u8], map: &mut M) -> Result<(), M::Error> {
        let field = FIELDS.iter().position(|field| DETAILED && field.as_bytes() == key);
        match (key, field) {
            (b"correlation", _) => self.correlation = map.next_value::<Id>()?.0,
            (b"device", _) => self.device = map.next_value::<Id>()?.0,
            (b"stream", _) => self.stream = map.next_value::<Id>()?.0,
            (b"bytes", _) => self.bytes = Some(map.next_value::<Id>()?.0),
            (b"name", _) => self.name = map.next_value()?,
            (b"grid", _) => self.grid = sizes(map)?,
            (b"block", _) => self.block = sizes(map)?,
            (_, Some(field)) => self.fields[field] = map.next_value()?,
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(())
    }
}

impl<'a, const DETAILED: bool> Members<'a> for Event<'a, DETAILED> {
    #[inline]
    fn take<M: MapAccess<'a>>(&mut self, key: &[u8], map: &mut M) -> Result<(), M::Error> {
        // Most of a trace is of kinds that are not used.
        if !self.category.0.is_empty() && super::Category::of(&self.category.0).is_none() {
            return map.next_value::<IgnoredAny>().map(drop);
        }
        match key {
            b"ph" => self.phase = map.next_value()?,
            b"cat" => self.category = map.next_value()?,
            b"name" => self.name = map.next_value()?,
            b"pid" => self.pid = map.next_value::<Id>()?.0 as u32,
            b"tid" => self.thread = map.next_value::<Id>()?.0 as u32,
            b"ts" => self.start = Some(map.next_value::<Time>()?.0),
            b"dur" => self.duration = Some(map.next_value::<Time>()?.0),
            b"args" => self.arguments = map.next_value::<Object<_>>()?.0,
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(())
    }
}
