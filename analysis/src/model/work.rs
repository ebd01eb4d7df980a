//! One piece of GPU work, as every reader gives it.

use super::{NodeId, Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// An index into `Gpu::names`.
pub(crate) type NameId = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Vendor {
    Nvidia,
    #[default]
    Amd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum WorkKind {
    #[default]
    Kernel,
    Copy,
    Memset,
    Scratch,
    /// Of a runtime, on the host.
    Call,
}

/// Where work came from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Launch {
    /// None if it is not known.
    pub(crate) node: Option<NodeId>,
    pub(crate) thread: u32,
    pub(crate) ns: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct GpuWork {
    pub(crate) vendor: Vendor,
    pub(crate) kind: WorkKind,
    pub(crate) name: NameId,
    pub(crate) launch: Launch,
    pub(crate) start_ns: u64,
    /// None if it was not timed.
    pub(crate) ns: Option<u64>,
    pub(crate) device: u64,
    pub(crate) queue: u64,
    pub(crate) correlation: u64,
    pub(crate) bytes: u64,
    /// As `docs/format.md` lists them for its kind, and 0 where they are not known.
    pub(crate) details: [u64; 13],
}

/// A device, or a processor that a vendor counts among them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agent {
    pub(crate) host: String,
    pub(crate) vendor: Vendor,
    pub(crate) number: u64,
    pub(crate) properties: IndexMap<String, Value>,
}
