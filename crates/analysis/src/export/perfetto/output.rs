//! Packets, tracks, and laying slices out on them.
//!
//! A track's slices must nest. Those that overlap, as when guards drop out of order, go on further lanes.

use super::proto::{self, Packet, TrackEvent};
use prost::Message;
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Write};

pub(super) const NEVER: u64 = u64::MAX;

pub(super) struct Slice {
    pub(super) start: u64,
    /// None for an instant, and [`NEVER`] for what did not end.
    pub(super) end: Option<std::num::NonZeroU64>,
    /// The rest of the slice's first event, encoded, as a range of the process's bytes.
    pub(super) rest: std::ops::Range<usize>,
}

pub(super) struct Output {
    pub(super) file: BufWriter<File>,
    last_id: u64,
    buffer: Vec<u8>,
}

impl Output {
    pub(super) fn new(file: BufWriter<File>) -> io::Result<Self> {
        let mut output = Self { file, last_id: 0, buffer: Vec::new() };
        output.packet(Packet { flags: proto::STATE_CLEARED, ..Packet::default() }).map(|()| output)
    }

    /// A new id for a track or a flow.
    pub(super) fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.buffer.clear();
        // A trace is its packets, as field 1.
        prost::encoding::message::encode(1, &Packet { sequence: 1, ..packet }, &mut self.buffer);
        self.file.write_all(&self.buffer)
    }

    pub(super) fn track(&mut self, track: proto::Track) -> io::Result<u64> {
        let id = self.id();
        self.packet(Packet { track: Some(proto::Track { id, ..track }), ..Packet::default() })
            .map(|()| id)
    }

    pub(super) fn event(&mut self, ns: u64, event: TrackEvent, rest: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(32 + rest.len());
        event.encode_raw(&mut bytes);
        bytes.extend(rest);
        self.packet(Packet {
            timestamp: Some(ns),
            event: Some(bytes),
            flags: proto::NEEDS_STATE,
            ..Packet::default()
        })
    }

    /// `lane` describes each lane's track, by its number. Unless `nests`, no slice is inside another.
    pub(super) fn slices(
        &mut self,
        mut slices: Vec<Slice>,
        bytes: &[u8],
        nests: bool,
        lane: impl Fn(usize) -> proto::Track,
    ) -> io::Result<()> {
        const MAX_LANES_TRIED: usize = 64;
        // Of two slices that are equally long, the inner one came first.
        slices.reverse();
        slices.sort_by_key(|slice| (slice.start, Reverse(slice.end)));
        // Each lane's track, with the ends of its open slices.
        let mut lanes = Vec::<(u64, Vec<u64>)>::new();
        let mut next_far = 0;
        for Slice { start, end, rest } in slices {
            let until = end.map_or(start, u64::from);
            let far = (lanes.len() > MAX_LANES_TRIED).then(|| {
                next_far = (next_far + 1) % lanes.len();
                next_far
            });
            let mut chosen = None;
            for index in (0..lanes.len().min(MAX_LANES_TRIED)).chain(far) {
                self.close(&mut lanes[index], start)?;
                if lanes[index].1.last().is_none_or(|&outer| nests && outer >= until) {
                    chosen = Some(index);
                    break;
                }
            }
            if chosen.is_none() {
                lanes.push((self.track(lane(lanes.len()))?, Vec::new()));
            }
            let last = lanes.len() - 1;
            let (track, open) = &mut lanes[chosen.unwrap_or(last)];
            open.extend(end.map(u64::from));
            let kind = if end.is_some() { proto::SLICE_BEGIN } else { proto::INSTANT };
            self.event(
                start,
                TrackEvent { kind, track: *track, ..TrackEvent::default() },
                &bytes[rest],
            )?;
        }
        lanes.iter_mut().try_for_each(|lane| self.close(lane, NEVER - 1))
    }

    fn close(&mut self, (track, open): &mut (u64, Vec<u64>), now: u64) -> io::Result<()> {
        while let Some(end) = open.pop_if(|&mut end| end <= now) {
            self.event(
                end,
                TrackEvent { kind: proto::SLICE_END, track: *track, ..TrackEvent::default() },
                &[],
            )?;
        }
        Ok(())
    }
}
