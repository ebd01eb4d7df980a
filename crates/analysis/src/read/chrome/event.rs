//! One of a trace's events. Only the members that are named here are ever kept.

use crate::read::json::{Text, visited};
use foldhash::HashMap;
use serde::de::{
    Deserialize, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::value::RawValue;
use std::hash::BuildHasher;

/// Added to every time, since a trace's may be negative.
pub(super) const OFFSET: i64 = 1 << 60;

/// Each tool has its own idea of a member's type, and no unexpected type is an error.
macro_rules! lenient {
    ($type:ty, [$($skipped:ident: $kind:ty),*], $($methods:tt)*) => {
        visited! { $type, deserialize_any, "any value",
            $(fn $skipped<E>(self, _: $kind) -> Result<$type, E> { Ok(Default::default()) })*
            fn visit_bool<E>(self, _: bool) -> Result<$type, E> { Ok(Default::default()) }
            fn visit_f64<E>(self, _: f64) -> Result<$type, E> { Ok(Default::default()) }
            fn visit_unit<E>(self) -> Result<$type, E> { Ok(Default::default()) }
            $($methods)*
        }
    };
}

/// A number, a number in quotes, or a hash of any other text. A list gives its first three numbers.
#[derive(Default)]
struct Numbers([u64; 3]);

fn number_of(text: &str) -> u64 {
    let hash = || foldhash::quality::FixedState::default().hash_one(text) >> 34 | 1 << 30;
    text.trim().parse().unwrap_or_else(|_| hash())
}

lenient! { Numbers, [],
    fn visit_u64<E>(self, id: u64) -> Result<Numbers, E> {
        Ok(Numbers([id, 0, 0]))
    }
    fn visit_i64<E>(self, id: i64) -> Result<Numbers, E> {
        Ok(Numbers([id.cast_unsigned(), 0, 0]))
    }
    fn visit_str<E>(self, text: &str) -> Result<Numbers, E> {
        Ok(Numbers([number_of(text), 0, 0]))
    }
    fn visit_seq<S: SeqAccess<'a>>(self, mut list: S) -> Result<Numbers, S::Error> {
        let (mut numbers, mut place) = ([0; 3], 0..);
        while let Some(Numbers([number, ..])) = list.next_element()? {
            place.next().and_then(|place| numbers.get_mut(place)).into_iter().for_each(|its| *its = number);
        }
        Ok(Numbers(numbers))
    }
    fn visit_map<M: MapAccess<'a>>(self, map: M) -> Result<Numbers, M::Error> {
        IgnoredAny.visit_map(map).map(|_| Numbers::default())
    }
}

/// A process. Where several traces were merged, a label says which trace the process is from, as in `[TP00] 4242`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Pid {
    pub(super) number: u32,
    pub(super) part: Option<Box<str>>,
}

lenient! { Pid, [],
    fn visit_u64<E>(self, number: u64) -> Result<Pid, E> {
        Ok(Pid { number: number as u32, part: None })
    }
    fn visit_i64<E>(self, number: i64) -> Result<Pid, E> {
        Ok(Pid { number: number as u32, part: None })
    }
    fn visit_str<E>(self, text: &str) -> Result<Pid, E> {
        let labelled = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let number = number_of(labelled.map_or(text, |(_, rest)| rest)) as u32;
        Ok(Pid { number, part: labelled.map(|(part, _)| part.into()) })
    }
}

/// The arguments that most GPU work has.
#[derive(Default)]
pub(super) struct Arguments {
    pub(super) correlation: u64,
    pub(super) device: Option<u64>,
    pub(super) stream: u64,
    pub(super) bytes: Option<u64>,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    /// Whether there are shapes or `flops`, which [`Details`] has.
    pub(super) has_amounts: bool,
    /// Whether the event is the kernel of a collective, which [`Details`] describes.
    pub(super) is_collective: bool,
    /// Whether there is an `External id`, which only PyTorch writes.
    pub(super) is_pytorchs: bool,
    /// Whether autograd was recording as the operator ran.
    pub(super) is_forward: bool,
}

lenient! { Arguments, [visit_u64: u64, visit_i64: i64, visit_str: &str],
    fn visit_seq<S: SeqAccess<'a>>(self, list: S) -> Result<Arguments, S::Error> {
        IgnoredAny.visit_seq(list).map(|_| Arguments::default())
    }
    #[inline]
    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Arguments, M::Error> {
        let mut all = Arguments::default();
        while let Some(Text(key)) = map.next_key()? {
            let mut numbers = || map.next_value().map(|Numbers(numbers)| numbers);
            match &*key {
                b"correlation" => all.correlation = numbers()?[0],
                b"device" => all.device = Some(numbers()?[0]),
                b"stream" => all.stream = numbers()?[0],
                b"bytes" | b"size" => all.bytes = Some(numbers()?[0]),
                b"grid" => all.grid = numbers()?.map(|size| size as u32),
                b"block" => all.block = numbers()?.map(|size| size as u32),
                // With a sequence number: 0, or the thread of a backward node's forward operator.
                b"Fwd thread id" => all.is_forward = numbers()?[0] == 0,
                key => {
                    all.is_pytorchs |= key == b"External id";
                    all.is_collective |= key == b"Collective name";
                    all.has_amounts |= matches!(key, b"Input Dims" | b"flops");
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(all)
    }
}

#[derive(Default)]
pub(super) struct Event<'a> {
    /// 0 if the event has no phase.
    pub(super) phase: u8,
    pub(super) category: Text<'a>,
    pub(super) name: Text<'a>,
    pub(super) pid: Pid,
    pub(super) thread: u32,
    start: Option<&'a RawValue>,
    duration: Option<&'a RawValue>,
    pub(super) id: Option<&'a RawValue>,
    pub(super) arguments: Arguments,
}

visited! { Event<'a>, deserialize_map, "an event",
    #[inline]
    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Event<'a>, M::Error> {
        let mut event = Event::default();
        while let Some(Text(key)) = map.next_key()? {
            match &*key {
                b"ph" => event.phase = map.next_value::<Text<'_>>()?.0.first().copied().unwrap_or(0),
                b"cat" => event.category = map.next_value()?,
                b"name" => event.name = map.next_value()?,
                b"pid" => event.pid = map.next_value()?,
                b"tid" => event.thread = map.next_value::<Numbers>()?.0[0] as u32,
                b"ts" => event.start = Some(map.next_value()?),
                b"dur" => event.duration = Some(map.next_value()?),
                b"id" | b"id2" => event.id = Some(map.next_value()?),
                b"args" => event.arguments = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(event)
    }
}

/// Nanoseconds from microseconds. A double cannot hold a time since 1970 to the nanosecond, so the digits are read.
#[inline]
fn nanoseconds(us: &str) -> Option<i64> {
    let (mut ns, mut decimals) = (0i64, None);
    for byte in us.bytes() {
        match (byte, decimals) {
            (b'.', None) => decimals = Some(0),
            (b'0'..=b'9', None | Some(..3)) => {
                ns = ns.checked_mul(10)?.checked_add((byte - b'0').into())?;
                decimals = decimals.map(|count| count + 1);
            }
            (b'0'..=b'9', Some(3)) => {
                (ns, decimals) = (ns.checked_add((byte >= b'5').into())?, Some(4))
            }
            (b'0'..=b'9', _) => {}
            _ => return unusual(us),
        }
    }
    ns.checked_mul([1000, 100, 10, 1, 1][decimals.unwrap_or(0)]).filter(|_| !us.is_empty())
}

#[cold]
fn unusual(us: &str) -> Option<i64> {
    if let Some(quoted) = us.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        return nanoseconds(quoted).filter(|_| !quoted.contains('"'));
    }
    let ns = us.parse::<f64>().ok()? * 1e3;
    (ns.abs() < i64::MAX as f64).then_some(ns.round() as i64)
}

impl Event<'_> {
    #[inline]
    pub(super) fn start_ns(&self) -> Result<u64, &'static str> {
        let ns = || nanoseconds(self.start?.get())?.checked_add(OFFSET)?.try_into().ok();
        ns().ok_or("an event's ts is not a number of microseconds")
    }

    /// The duration. None if it is negative, which is how an event that had not ended is written.
    #[inline]
    pub(super) fn ns(&self) -> Result<Option<u64>, &'static str> {
        let ns = self.duration.map_or(Some(-1), |us| nanoseconds(us.get()));
        Ok(ns.ok_or("an event's dur is not a number of microseconds")?.try_into().ok())
    }
}

/// All of an event's arguments, which are read again for the few events that need more of them.
#[derive(Default, serde::Deserialize)]
pub(super) struct Details<'a> {
    #[serde(borrow, default, bound = "'a: 'de")]
    pub(super) args: HashMap<Text<'a>, &'a RawValue>,
}

impl<'a> Details<'a> {
    pub(super) fn of(event: &'a [u8]) -> Self {
        serde_json::from_slice(event).unwrap_or_default()
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.args.get(key.as_bytes())?.get()).ok()
    }

    /// An argument as a range's field. An argument that is no single value becomes its JSON text.
    pub(super) fn field(&self, key: &str) -> Option<crate::event::Value> {
        let value = self.get::<serde_json::Value>(key)?;
        Some(
            Deserialize::deserialize(&value)
                .unwrap_or_else(|_| crate::event::Value::Text(value.to_string())),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::nanoseconds;

    #[test]
    fn a_time_is_exact_however_large_it_is_and_however_it_is_written() {
        let written =
            ["1700000000000100.62", "7", "0.0014999", "0.0015", "-2.5", "1.5e3", "\"12.25\""];
        let expected = [1_700_000_000_000_100_620, 7000, 1, 2, -2500, 1_500_000, 12_250];
        assert_eq!(written.map(nanoseconds), expected.map(Some));
        assert_eq!(
            ["", "null", "\"long\"", "1e300", "99999999999999999999"].map(nanoseconds),
            [None; 5]
        );
    }
}
