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
    /// 0 if it is not known. On NVIDIA it is the queue.
    pub(crate) stream: u64,
    pub(crate) correlation: u64,
    /// None if it is not known.
    pub(crate) bytes: Option<u64>,
    /// As `docs/format.md` lists them for its kind, and 0 where they are not known.
    pub(crate) details: [u64; 13],
}

impl WorkKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Memset => "memset",
            Self::Scratch => "scratch",
            Self::Call => "call",
        }
    }
}

impl GpuWork {
    /// Whether a range can have launched it.
    pub(crate) fn is_launched(&self) -> bool {
        !matches!(self.kind, WorkKind::Call | WorkKind::Scratch)
    }
}

/// The runtime that a call is of, which is its first detail.
pub(crate) mod call {
    /// rocprofiler-sdk's numbers and names.
    pub(crate) const DOMAINS: [(u64, &str); 7] = [
        (1, "HSA_CORE_API"),
        (2, "HSA_AMD_EXT_API"),
        (3, "HSA_IMAGE_EXT_API"),
        (4, "HSA_FINALIZE_EXT_API"),
        (5, "HIP_RUNTIME_API"),
        (6, "HIP_COMPILER_API"),
        (14, "RCCL_API"),
    ];
}

/// A device, or a processor that a vendor counts among them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agent {
    pub(crate) host: String,
    pub(crate) vendor: Vendor,
    pub(crate) number: u64,
    pub(crate) properties: IndexMap<String, Value>,
}
