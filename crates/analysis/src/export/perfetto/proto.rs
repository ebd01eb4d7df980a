//! The part of Perfetto's `trace.proto` that we write, with its own field numbers.

use prost::Message;

pub(super) const SLICE_BEGIN: u32 = 1;
pub(super) const SLICE_END: u32 = 2;
pub(super) const INSTANT: u32 = 3;
pub(super) const COUNTER: u32 = 4;
pub(super) const STATE_CLEARED: u32 = 1;
pub(super) const NEEDS_STATE: u32 = 2;

#[derive(Message)]
pub(super) struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub(super) timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub(super) sequence: u32,
    /// An encoded [`TrackEvent`]. Several encodings in a row read as one event.
    #[prost(bytes, optional, tag = "11")]
    pub(super) event: Option<Vec<u8>>,
    #[prost(message, optional, tag = "12")]
    pub(super) interned: Option<Interned>,
    #[prost(uint32, tag = "13")]
    pub(super) flags: u32,
    #[prost(message, optional, tag = "60")]
    pub(super) track: Option<Track>,
}

#[derive(Message)]
pub(super) struct Interned {
    #[prost(message, repeated, tag = "1")]
    pub(super) categories: Vec<Name>,
    #[prost(message, repeated, tag = "2")]
    pub(super) names: Vec<Name>,
}

#[derive(Message)]
pub(super) struct Name {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, optional, tag = "2")]
    pub(super) text: Option<String>,
}

#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(uint64, optional, tag = "3")]
    pub(super) category: Option<u64>,
    #[prost(message, repeated, tag = "4")]
    pub(super) annotations: Vec<Annotation>,
    #[prost(uint32, tag = "9")]
    pub(super) kind: u32,
    #[prost(uint64, tag = "10")]
    pub(super) name: u64,
    #[prost(uint64, tag = "11")]
    pub(super) track: u64,
    #[prost(double, optional, tag = "44")]
    pub(super) value: Option<f64>,
    #[prost(fixed64, optional, tag = "47")]
    pub(super) flow: Option<u64>,
    #[prost(fixed64, optional, tag = "48")]
    pub(super) ending_flow: Option<u64>,
}

#[derive(Message)]
pub(super) struct Annotation {
    #[prost(bool, optional, tag = "2")]
    pub(super) flag: Option<bool>,
    #[prost(int64, optional, tag = "4")]
    pub(super) integer: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub(super) real: Option<f64>,
    #[prost(string, optional, tag = "6")]
    pub(super) text: Option<String>,
    #[prost(string, optional, tag = "10")]
    pub(super) name: Option<String>,
}

#[derive(Message)]
pub(super) struct Track {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(message, optional, tag = "3")]
    pub(super) process: Option<Process>,
    #[prost(message, optional, tag = "4")]
    pub(super) thread: Option<Thread>,
    #[prost(uint64, tag = "5")]
    pub(super) parent: u64,
    #[prost(message, optional, tag = "8")]
    pub(super) counter: Option<Counter>,
}

#[derive(Message)]
pub(super) struct Process {
    #[prost(uint32, required, tag = "1")]
    pub(super) pid: u32,
    #[prost(string, tag = "6")]
    pub(super) name: String,
}

#[derive(Message)]
pub(super) struct Thread {
    #[prost(uint32, required, tag = "1")]
    pub(super) pid: u32,
    #[prost(uint32, required, tag = "2")]
    pub(super) tid: u32,
}

#[derive(Message)]
pub(super) struct Counter {
    #[prost(string, tag = "6")]
    pub(super) unit: String,
}
