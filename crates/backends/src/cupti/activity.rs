//! CUPTI's activity buffers, turned into records of work.

use super::kinds;
use super::sys::ERROR_MAX_LIMIT_REACHED;
use super::tracer::Tracer;
use super::tracing_sys as sys;
use crate::kernel_filter::{self, KernelFilter};
use crate::launches::{Owed, lock};
use crate::search::bytes;
use rangemark_collector::devices::{Journal, Work};
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// About 5,000 kernels.
const BUFFER_BYTES: usize = 1 << 20;

/// The buffers that CUPTI has from us. It hands every buffer to whoever registered last, so one that
/// comes back may be another profiler's.
static LENT: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// With no memory, CUPTI drops records and counts them.
pub(super) unsafe extern "C" fn requested(
    buffer: *mut *mut u8,
    size: *mut usize,
    most: *mut usize,
) {
    // SAFETY: CUPTI gives three places to write to. `calloc` aligns well enough for records.
    unsafe {
        *buffer = libc::calloc(BUFFER_BYTES, 1).cast();
        (*size, *most) = (if (*buffer).is_null() { 0 } else { BUFFER_BYTES }, 0);
        if Tracer::get().is_some() {
            lock(&LENT).push((*buffer).addr());
        }
    }
}

pub(super) unsafe extern "C" fn completed(
    _: *mut c_void,
    _: u32,
    buffer: *mut u8,
    _: usize,
    valid: usize,
) {
    let Some(tracer) = Tracer::get() else { return };
    Journal::with(|journal| {
        tracer.note_clock(journal);
        let mut record = ptr::null();
        // SAFETY: the buffer has `valid` bytes of records, each of the kind that it says.
        let end = unsafe {
            loop {
                match (tracer.api.cuptiActivityGetNextRecord)(buffer, valid, &mut record) {
                    0 => take(tracer, record, journal),
                    other => break other,
                }
            }
        };
        note_loss(tracer, journal, (valid > 0 && end != ERROR_MAX_LIMIT_REACHED).into());
        count_dropped(tracer, journal);
    });
    if lock(&LENT).extract_if(.., |lent| *lent == buffer.addr()).next().is_some() {
        // SAFETY: the buffer came from `calloc`, and CUPTI has handed it back.
        unsafe { libc::free(buffer.cast()) };
    }
}

fn note_loss(tracer: &Tracer, journal: &Journal, records: u64) {
    journal.dropped(records);
    tracer.has_known_loss.fetch_or(records > 0, Relaxed);
}

pub(super) fn count_dropped(tracer: &Tracer, journal: &Journal) {
    let mut count = 0;
    // SAFETY: the pointer is to a live local.
    unsafe { (tracer.api.cuptiActivityGetNumDroppedRecords)(ptr::null_mut(), 0, &mut count) };
    note_loss(tracer, journal, count as u64);
}

/// # Safety
/// `record` is one of CUPTI's.
unsafe fn take(tracer: &Tracer, record: *const u32, journal: &Journal) {
    macro_rules! write {
        ($record:ident, $kind:expr, $name:expr, $bytes:expr, $details:expr $(, $batched:expr)?) => {{
            let (launch, owed) = lock(&tracer.launches).report($record.correlationId.into());
            if $record.kind == sys::KIND_KERNEL && owed == Owed::NoKernel {
                return;
            }
            // A kernel that has not finished has no end.
            let is_timed = $record.start > 0 && $record.end >= $record.start;
            journal.work(&Work {
                kind: $kind.id(journal),
                name: journal.text($name),
                launch,
                time: is_timed.then_some([$record.start, $record.end]),
                device: $record.deviceId.into(),
                queue: $record.streamId.into(),
                correlation: $record.correlationId.into(),
                bytes: $bytes,
                details: $details,
                batched: 0 $(+ $batched)?,
            })
        }};
    }
    // SAFETY: the caller's promise. A kernel's name is null or a C string.
    unsafe {
        match record.read() {
            sys::KIND_KERNEL => {
                let kernel = record.cast::<sys::Kernel>().read_unaligned();
                let [x, y, z] = [kernel.blockX, kernel.blockY, kernel.blockZ].map(u64::from);
                let details = [
                    x * u64::from(kernel.gridX),
                    y * u64::from(kernel.gridY),
                    z * u64::from(kernel.gridZ),
                    x,
                    y,
                    z,
                    u64::from(kernel.staticSharedMemory) + u64::from(kernel.dynamicSharedMemory),
                    kernel.localMemoryPerThread.into(),
                    kernel.gridId,
                    0,
                    kernel.registersPerThread.into(),
                ];
                let name = bytes(kernel.name);
                write!(kernel, kinds::KERNEL, name, 0, &details);
                if tracer.measuring.is_on()
                    && KernelFilter::get().is_some_and(|filter| filter.matches(name))
                {
                    kernel_filter::missed(
                        journal,
                        "not collected: a matching kernel ran in a graph, or while one was captured",
                    );
                }
            }
            sys::KIND_MEMCPY => {
                let copy = record.cast::<sys::Memcpy>().read_unaligned();
                let name = match copy.copyKind {
                    sys::HOST_TO_DEVICE | sys::HOST_TO_ARRAY => "host to device",
                    sys::DEVICE_TO_HOST | sys::ARRAY_TO_HOST => "device to host",
                    sys::HOST_TO_HOST => "host to host",
                    _ => "device to device",
                };
                let count = tracer
                    .counts_copies
                    .then(|| record.cast::<sys::CountedMemcpy>().read_unaligned().copyCount);
                let count = count.unwrap_or(1).max(1);
                let details: &[u64] = if count > 1 { &[0, 0, count] } else { &[] };
                write!(copy, kinds::COPY, name.as_bytes(), copy.bytes, details, count - 1);
            }
            sys::KIND_PEER_COPY => {
                let copy = record.cast::<sys::PeerCopy>().read_unaligned();
                let ends = [copy.srcDeviceId, copy.dstDeviceId].map(u64::from);
                write!(copy, kinds::COPY, b"device to device", copy.bytes, &ends);
            }
            sys::KIND_MEMSET => {
                let set = record.cast::<sys::Memset>().read_unaligned();
                write!(set, kinds::MEMSET, b"memset", set.bytes, &[]);
            }
            _ => {}
        }
    }
}
