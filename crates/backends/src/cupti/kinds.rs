//! CUDA's kinds of work.

use rangemark_collector::devices::WorkKind;
use rangemark_format::work::{COPY_DETAILS, Class, KERNEL_DETAILS};

pub(super) const RUNTIME: &str = "nvidia";

pub(super) static KERNEL: WorkKind =
    WorkKind::new(RUNTIME, Class::Kernel, "kernel", &KERNEL_DETAILS);
pub(super) static COPY: WorkKind = WorkKind::new(RUNTIME, Class::Copy, "copy", &COPY_DETAILS);
pub(super) static MEMSET: WorkKind = WorkKind::new(RUNTIME, Class::Memory, "memset", &[]);
pub(super) static WAIT: WorkKind = WorkKind::new(RUNTIME, Class::Wait, "call", &[]);
pub(super) static CALL: WorkKind = WorkKind::new(RUNTIME, Class::Call, "call", &[]);
