//! ROCm's kinds of work.

use rangemark_collector::devices::WorkKind;
use rangemark_format::work::{CALL_DETAILS, COPY_DETAILS, Class, KERNEL_DETAILS, SCRATCH_DETAILS};

pub(super) const RUNTIME: &str = "amd";

pub(super) static KERNEL: WorkKind =
    WorkKind::new(RUNTIME, Class::Kernel, "kernel", &KERNEL_DETAILS);
pub(super) static COPY: WorkKind = WorkKind::new(RUNTIME, Class::Copy, "copy", &COPY_DETAILS);
pub(super) static SCRATCH: WorkKind =
    WorkKind::new(RUNTIME, Class::Scratch, "scratch", &SCRATCH_DETAILS);
pub(super) static CALL: WorkKind = WorkKind::new(RUNTIME, Class::Call, "call", &CALL_DETAILS);
pub(super) static WAIT: WorkKind = WorkKind::new(RUNTIME, Class::Wait, "call", &CALL_DETAILS);
