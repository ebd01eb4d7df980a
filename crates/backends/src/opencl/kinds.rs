//! OpenCL's kinds of work.

use super::NAME;
use rangemark_collector::devices::WorkKind;
use rangemark_format::work::{Class, KERNEL_DETAILS};

pub(super) static KERNEL: WorkKind =
    WorkKind::new(NAME, Class::Kernel, "kernel", KERNEL_DETAILS.split_at(6).0);
pub(super) static COPY: WorkKind = WorkKind::new(NAME, Class::Copy, "copy", &[]);
pub(super) static FILL: WorkKind = WorkKind::new(NAME, Class::Memory, "fill", &[]);
pub(super) static MAP: WorkKind = WorkKind::new(NAME, Class::Memory, "map", &[]);
pub(super) static MIGRATION: WorkKind = WorkKind::new(NAME, Class::Memory, "migration", &[]);
pub(super) static WAIT: WorkKind = WorkKind::new(NAME, Class::Wait, "call", &[]);
pub(super) static CALL: WorkKind = WorkKind::new(NAME, Class::Call, "call", &[]);
