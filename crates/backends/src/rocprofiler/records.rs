//! The SDK's tracing records, turned into records of work.
//!
//! The SDK asks for an external correlation id on the thread that dispatches, copies or calls HIP. Ours is a
//! ticket for that thread's launch.

use super::sys::{self, rocm6, rocm7};
use super::tool::Tool;
use super::{kinds, opencl};
use crate::launches::{Owed, lock};
use crate::search::bytes;
use crate::{kernel_filter, kineto};
use rangemark_collector::devices::{Journal, Launch, Work};
use rangemark_vocabulary::calls::{self, Waiting};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The ticket of a call that came while the recording was paused.
const PAUSED: u64 = u64::MAX;

/// What is kept of a kernel that has been loaded. Programs load many more than they run.
pub(super) struct Symbol {
    name: Box<[u8]>,
    /// Vector, accumulation and scalar.
    registers: [u32; 3],
}

/// The kind of a record of scratch memory, and the callback for code objects.
pub(super) fn for_release(is_rocm7: bool) -> (u32, *const c_void) {
    macro_rules! of {
        ($release:ident) => {{
            unsafe extern "C" fn on_symbol(
                record: $release::Callback,
                _: *mut u64,
                _: *mut c_void,
            ) {
                if (record.operation, record.phase) == (sys::KERNEL_SYMBOL, sys::PHASE_LOAD) {
                    // SAFETY: that operation's payload is a symbol.
                    unsafe { keep(&*record.payload.cast()) };
                }
            }
            ($release::SCRATCH_MEMORY, on_symbol as *const c_void)
        }};
    }
    if is_rocm7 { of!(rocm7) } else { of!(rocm6) }
}

/// # Safety
/// Its name is null or a C string.
unsafe fn keep(symbol: &sys::Symbol) {
    // SAFETY: the caller's promise.
    let name = unsafe { bytes(symbol.kernel_name) };
    let name = name.strip_suffix(b".kd").unwrap_or(name).into();
    let registers = [symbol.arch_vgpr_count, symbol.accum_vgpr_count, symbol.sgpr_count];
    Tool::get()
        .map(|tool| lock(&tool.kernels).insert(symbol.kernel_id, Symbol { name, registers }));
}

pub(super) unsafe extern "C" fn on_launch(
    _: u64,
    _: u64,
    kind: u32,
    operation: u32,
    _: u64,
    external: *mut u64,
    _: *mut c_void,
) -> c_int {
    static TICKETS: AtomicU64 = AtomicU64::new(1);
    let owed = match kind {
        sys::REQUEST_DISPATCH => Owed::Kernel,
        sys::REQUEST_COPY => Owed::Copy,
        _ => Owed::Nothing,
    };
    let add = |tool: &Tool, launch, owed| {
        let ticket = TICKETS.fetch_add(1, Relaxed);
        lock(&tool.launches).add(ticket, launch, owed);
        ticket
    };
    (kind == sys::REQUEST_HIP).then(opencl::note_hip_call);
    (owed == Owed::Kernel).then(kineto::warn_if_active);
    let ticket = Tool::get().map_or(0, |tool| match owed {
        Owed::Nothing if Launch::is_paused() => PAUSED,
        Owed::Nothing if kind != sys::REQUEST_HIP || tool.waits(operation) == Waiting::Never => 0,
        Owed::Kernel | Owed::Copy if opencl::owns_this_thread() => {
            add(tool, Launch::left_out(0), Owed::Nothing)
        }
        _ => add(tool, Launch::here(), owed),
    });
    // SAFETY: the SDK gives a place for the id.
    unsafe { *external = ticket };
    0
}

pub(super) unsafe extern "C" fn on_buffer(
    _: u64,
    _: u64,
    headers: *const *const sys::Header,
    count: usize,
    _: *mut c_void,
    dropped: u64,
) {
    Journal::with(|journal| {
        let Some(tool) = Tool::get() else { return };
        journal.dropped(dropped);
        tool.note_clock(journal);
        // SAFETY: the SDK gives `count` headers, each with a payload of its kind.
        unsafe {
            let headers = (0..count).filter_map(|index| (*headers.add(index)).as_ref());
            headers
                .filter(|header| header.category == sys::CATEGORY_TRACING)
                .for_each(|header| tool.take(header, journal));
        }
    });
}

impl Tool {
    /// Whether the counters of a kernel that has been loaded are wanted.
    pub(super) fn is_measured(&self, kernel: u64) -> bool {
        kernel_filter::is_measured(lock(&self.kernels).get(&kernel).map(|symbol| &symbol.name[..]))
    }

    /// Where OpenCL enqueued the kernel that this thread is dispatching, if it is one of OpenCL's.
    pub(super) fn opencl_launch(&self, kernel: u64) -> Option<Launch> {
        opencl::launch_of(&lock(&self.kernels).get(&kernel)?.name)
    }

    /// HSA's functions of this kind that wait.
    pub(super) fn waiting_functions(&self, kind: u32) -> Vec<u32> {
        /// More functions than HSA has.
        const MOST: u32 = 512;
        let waits =
            |name: &[u8]| str::from_utf8(name).is_ok_and(|name| name.contains("signal_wait"));
        (0..MOST).filter(|&operation| waits(self.operation(kind, operation))).collect()
    }

    fn number(&self, agent: u64) -> u64 {
        self.agent(agent).map_or(0, |agent| agent.number)
    }

    fn operation(&self, kind: u32, operation: u32) -> &[u8] {
        let mut name = ptr::null();
        // SAFETY: the pointers are to live locals, and the SDK leaves null or a C string.
        unsafe {
            (self.sdk.api.rocprofiler_query_buffer_tracing_kind_operation_name)(
                kind, operation, &mut name, &mut 0,
            );
            bytes(name)
        }
    }

    /// Whether the host waits for a device in this function of HIP's.
    fn waits(&self, operation: u32) -> Waiting {
        let name = str::from_utf8(self.operation(sys::HIP_RUNTIME_API, operation));
        name.ok().and_then(calls::waits).unwrap_or(Waiting::Never)
    }

    fn dispatch(&self, record: &sys::Dispatch, journal: &Journal) {
        let (info, [correlation, ticket]) = (&record.dispatch_info, record.correlation_id);
        let known = lock(&self.kernels)
            .get(&info.kernel_id)
            .map(|symbol| (journal.text(&symbol.name), symbol.registers));
        let (name, registers) =
            known.unwrap_or_else(|| (journal.text(b"(unknown kernel)"), [0; 3]));
        let wide = |numbers: [u32; 3]| numbers.map(u64::from);
        let rest = [
            info.group_segment_size.into(),
            info.private_segment_size.into(),
            info.dispatch_id,
            info.kernel_id,
        ];
        journal.work(&Work {
            kind: kinds::KERNEL.id(journal),
            name,
            launch: lock(&self.launches).report(ticket).0,
            time: Some([record.start_timestamp, record.end_timestamp]).filter(|&[_, end]| end > 0),
            device: self.number(info.agent_id),
            queue: info.queue_id,
            correlation,
            bytes: 0,
            batched: 0,
            details: &[
                &wide(info.grid_size)[..],
                &wide(info.workgroup_size),
                &rest,
                &wide(registers),
            ]
            .concat(),
        });
    }

    fn copy(&self, record: &sys::Copied, journal: &Journal) {
        let ends = [record.src_agent_id, record.dst_agent_id].map(|agent| self.number(agent));
        let (name, device) = match record.operation {
            sys::HOST_TO_HOST => ("host to host", ends[0]),
            sys::HOST_TO_DEVICE => ("host to device", ends[1]),
            sys::DEVICE_TO_HOST => ("device to host", ends[0]),
            _ => ("device to device", ends[0]),
        };
        journal.work(&Work {
            kind: kinds::COPY.id(journal),
            name: journal.text(name.as_bytes()),
            launch: lock(&self.launches).report(record.correlation_id[1]).0,
            time: Some([record.start_timestamp, record.end_timestamp]).filter(|&[_, end]| end > 0),
            device,
            queue: 0,
            correlation: record.correlation_id[0],
            bytes: record.bytes,
            batched: 0,
            details: &ends,
        });
    }

    /// # Safety
    /// The header is the SDK's, of a tracing record.
    unsafe fn take(&self, &sys::Header { kind, payload, .. }: &sys::Header, journal: &Journal) {
        macro_rules! on_host {
            ($record:ident) => {
                Work {
                    name: journal.text(self.operation(kind, $record.operation)),
                    launch: Launch::on_thread($record.thread_id as u32),
                    time: Some([$record.start_timestamp, $record.end_timestamp])
                        .filter(|&[_, end]| end > 0),
                    correlation: $record.correlation_id[0],
                    ..Work::default()
                }
            };
        }
        macro_rules! take {
            ($release:ident) => {
                match kind {
                    sys::KERNEL_DISPATCH => {
                        self.dispatch(&payload.cast::<sys::Dispatch>().read_unaligned(), journal)
                    }
                    sys::MEMORY_COPY => {
                        self.copy(&payload.cast::<sys::Copied>().read_unaligned(), journal)
                    }
                    sys::HIP_RUNTIME_API | sys::HSA_CORE_API | sys::HSA_AMD_EXT_API => {
                        let call = payload.cast::<$release::Call>().read_unaligned();
                        if call.correlation_id[1] == PAUSED {
                            return;
                        }
                        let work = Work { details: &[kind.into()], ..on_host!(call) };
                        let ticket = Some(call.correlation_id[1])
                            .filter(|&its| its > 0 && kind == sys::HIP_RUNTIME_API);
                        let ns = call.end_timestamp.saturating_sub(call.start_timestamp);
                        journal.work(&match ticket
                            .map(|ticket| lock(&self.launches).report(ticket).0)
                        {
                            Some(launch) if self.waits(call.operation).did(ns) => {
                                Work { kind: kinds::WAIT.id(journal), launch, ..work }
                            }
                            _ => Work { kind: kinds::CALL.id(journal), ..work },
                        });
                    }
                    $release::SCRATCH_MEMORY => {
                        let scratch = payload.cast::<$release::Scratch>().read_unaligned();
                        let (device, queue) = (self.number(scratch.agent_id), scratch.queue_id);
                        let details = &[scratch.flags.into()];
                        journal.work(&Work {
                            kind: kinds::SCRATCH.id(journal),
                            device,
                            queue,
                            details,
                            ..on_host!(scratch)
                        });
                    }
                    _ => {}
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe { if self.is_rocm7 { take!(rocm7) } else { take!(rocm6) } }
    }
}
