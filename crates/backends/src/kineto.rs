//! Telling when `torch.profiler` runs beside us.
//!
//! Its Kineto goes without the GPU, and says nothing, if CUPTI has a subscriber (before August 2026) or if
//! rocprofiler-sdk has started.

use rangemark_sys::library::Library;
use rangemark_sys::message::warn_once;
use std::sync::LazyLock;

/// `ActiveProfilerType::KINETO`.
const KINETO: i32 = 2;

/// At a launch, which comes after PyTorch has been loaded if it is PyTorch's.
pub(crate) fn warn_if_active() {
    static PROFILER_TYPE: LazyLock<Option<extern "C" fn() -> i32>> = LazyLock::new(|| {
        // SAFETY: `torch::profiler::impl::profilerType` takes nothing, and gives an enumerator.
        unsafe {
            Library::loaded(b"libtorch_cpu.so")?
                .function(c"_ZN5torch8profiler4impl12profilerTypeEv")
        }
    });
    if PROFILER_TYPE.is_some_and(|profiler_type| profiler_type() == KINETO) {
        warn_once!(
            "torch.profiler is on while rangemark traces the GPU, so its trace may have no GPU events; \
             for a whole one, run without --gpu"
        );
    }
}
