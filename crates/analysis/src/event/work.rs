//! One piece of GPU work, as every reader gives it.

use super::Value;
use crate::names::{NameId, NodeId};
use indexmap::IndexMap;
pub(crate) use rangemark_format::work::Class;
use serde::{Deserialize, Serialize};

/// How the name of a copy starts that the driver made for unified memory.
pub(crate) const MIGRATION: &str = "migration";

/// Where work came from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Launch {
    /// None if the launching path is not known.
    pub(crate) node: Option<NodeId>,
    pub(crate) thread: u32,
    pub(crate) ns: Option<u64>,
}

/// An operation of many ranks. Its size is the work's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Collective {
    pub(crate) name: NameId,
    /// 0 if the number of ranks is not known.
    pub(crate) ranks: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    /// The runtime that numbers the work's device.
    pub(crate) runtime: NameId,
    pub(crate) class: Class,
    /// What the runtime calls this kind of work, if not by its class.
    pub(crate) kind: Option<NameId>,
    pub(crate) name: NameId,
    pub(crate) launch: Launch,
    /// The start on the clock of the process's ranges, if times are needed.
    pub(crate) start_ns: u64,
    /// The start on a clock that all work of the device shares, so that the gaps between pieces of work are exact.
    pub(crate) device_start_ns: u64,
    /// The time from the work's launch to its start. None if the launch is not known.
    pub(crate) queued_ns: Option<u64>,
    /// None if the work was not timed.
    pub(crate) ns: Option<u64>,
    pub(crate) device: u64,
    pub(crate) queue: u64,
    /// 0 if the stream is not known.
    pub(crate) stream: u64,
    pub(crate) correlation: u64,
    /// None if the size is not known.
    pub(crate) bytes: Option<u64>,
    /// In the order in which `format::work` lists them for its class, and 0 where they are not known.
    pub(crate) details: [u64; 13],
    pub(crate) collective: Option<Collective>,
}

impl Work {
    /// Whether the work took a device's time, which goes to the range that launched it.
    pub(crate) fn is_launched(&self) -> bool {
        !matches!(self.class, Class::Call | Class::Wait | Class::Exchange | Class::Scratch)
    }

    /// A call of MPI, with its size as a recording has it: its bytes plus 1, and its ranks.
    pub(crate) fn exchange(
        name: NameId,
        launch: Launch,
        ns: u64,
        [bytes, ranks]: [u64; 2],
    ) -> Self {
        Self {
            class: Class::Exchange,
            name,
            launch,
            start_ns: launch.ns.unwrap_or(0),
            ns: Some(ns),
            bytes: bytes.checked_sub(1),
            collective: (ranks > 0).then_some(Collective { name, ranks: ranks as u32 }),
            ..Self::default()
        }
    }

    /// How many operations the record stands for: a batch of copies is one record.
    pub(crate) fn count(&self) -> u64 {
        if self.class == Class::Copy { self.details[2].max(1) } else { 1 }
    }

    pub(crate) fn is_kernel(&self) -> bool {
        matches!(self.class, Class::Kernel | Class::OwnKernel)
    }

    /// A kernel's threads along each axis, and then those of one block.
    pub(crate) fn sizes(&self) -> [u64; 6] {
        std::array::from_fn(|place| self.details[place])
    }
}

/// rocprofiler-sdk's numbers and names for the interface that a call is of, whose number is the call's first detail.
pub(crate) const CALL_DOMAINS: [(u64, &str); 7] = [
    (1, "HSA_CORE_API"),
    (2, "HSA_AMD_EXT_API"),
    (3, "HSA_IMAGE_EXT_API"),
    (4, "HSA_FINALIZE_EXT_API"),
    (5, "HIP_RUNTIME_API"),
    (6, "HIP_COMPILER_API"),
    (14, "RCCL_API"),
];

/// A device, or a processor that a vendor counts among them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agent {
    pub(crate) host: String,
    /// The runtime that numbers the device.
    pub(crate) vendor: String,
    pub(crate) number: u64,
    pub(crate) properties: IndexMap<String, Value>,
}

impl Agent {
    pub(crate) fn name(&self) -> Option<String> {
        self.properties.get("product_name").map(Value::to_string).filter(|name| !name.is_empty())
    }
}
