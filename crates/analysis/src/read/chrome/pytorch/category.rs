//! What each category of PyTorch's profiler stands for. Kineto's `ActivityType.cpp` has their names.

use crate::event::Class;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Category {
    /// An operator or an annotation.
    Range,
    PythonFrame,
    Work(Class),
    /// Whatever an MTIA device did, which only the name tells.
    Mtia,
    /// A kernel's counters, at a time that is made up.
    Counters,
    /// From a forward operator to its backward pass.
    Flow,
    Instant,
    /// The event repeats other events, or is about the profiler.
    Ignored,
}

impl Category {
    /// A name's category, and whether only PyTorch uses the name. The capitalized names are from releases before 1.13.
    #[inline]
    pub(super) fn of(name: &[u8]) -> Option<(Self, bool)> {
        Some(match name {
            b"cpu_op" | b"user_annotation" => (Self::Range, true),
            b"Operator" => (Self::Range, false),
            b"ac2g" | b"gpu_user_annotation" | b"cuda_sync" | b"async_cpu_to_gpu" => {
                (Self::Ignored, true)
            }
            b"cuda_runtime" | b"cuda_driver" | b"xpu_runtime" | b"xpu_driver" | b"mtia_runtime" => {
                (Self::Work(Class::Call), true)
            }
            b"gpu_memcpy" => (Self::Work(Class::Copy), true),
            b"gpu_memset" => (Self::Work(Class::Memory), true),
            b"python_function" => (Self::PythonFrame, true),
            b"mtia_ccp_events" => (Self::Mtia, true),
            b"cuda_profiler_range" => (Self::Counters, true),
            b"fwdbwd" | b"forward_backward" => (Self::Flow, true),
            b"cpu_instant_event" => (Self::Instant, true),
            b"kernel" | b"Kernel" => (Self::Work(Class::Kernel), false),
            b"Runtime" => (Self::Work(Class::Call), false),
            b"Memcpy" => (Self::Work(Class::Copy), false),
            b"Memset" => (Self::Work(Class::Memory), false),
            b""
            | b"Trace"
            | b"overhead"
            | b"external_correlation"
            | b"async_gpu"
            | b"async"
            | b"cuda_event"
            | b"xpu_sync" => (Self::Ignored, false),
            // Other makers' plug-ins name their categories alike, as in `mlu_runtime`.
            _ if name.ends_with(b"_runtime") || name.ends_with(b"_driver") => {
                (Self::Work(Class::Call), false)
            }
            _ if name.ends_with(b"_memcpy") => (Self::Work(Class::Copy), false),
            _ if name.ends_with(b"_memset") => (Self::Work(Class::Memory), false),
            _ => return None,
        })
    }
}
