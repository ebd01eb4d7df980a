//! Command queues: making each one profile, and hiding that from a program that did not ask for it.

use super::layer::start_tracing;
use super::sys::{
    self, Dispatch, Handle, QUEUE_PROFILING_ENABLE as PROFILING, entry, next, query, text, value,
};
use super::{NAME, loader};
use crate::launches::lock;
use foldhash::HashMap;
use rangemark_abi::field::Field;
use rangemark_collector::devices::Journal;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

#[derive(Clone, Default)]
struct Queue {
    /// Our numbers for the queue's device and for the queue.
    place: [u64; 2],
    hides_profiling: bool,
    /// The program's own list of properties, if we passed another.
    given: Option<Vec<u64>>,
}

#[derive(Default)]
struct Known {
    /// By handle. Events outlive their queue's release, so an entry stays until its handle is reused.
    queues: HashMap<usize, Queue>,
    made: u64,
    devices: HashMap<usize, u64>,
}

/// Never held during a call of the driver, which may hold its own locks in a callback of the program's.
static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

/// A device's place in its platform's list, unless another device has that number.
fn number_of(device: Handle) -> u64 {
    if let Some(&number) = lock(&KNOWN).devices.get(&device.addr()) {
        return number;
    }
    let about = |question| query!(clGetDeviceInfo(device, question));
    let platform: Handle = value(about(sys::DEVICE_PLATFORM)).unwrap_or_default();
    // SAFETY: the platform is the driver's, and `list` gives an array of the length that it states.
    let all = loader::list(|most, handles, count| unsafe {
        next!(clGetDeviceIDs(platform, sys::DEVICE_TYPE_ALL, most, handles, count) -> i32)
    });
    // A sub-device is in no list.
    let index = all.iter().position(|&other| other == device).unwrap_or(all.len()) as u64;
    let number = {
        let devices = &mut lock(&KNOWN).devices;
        let free = (index..u64::MAX).find(|number| devices.values().all(|taken| taken != number));
        *devices.entry(device.addr()).or_insert(free.unwrap_or(index))
    };
    let platform = text(query!(clGetPlatformInfo(platform, sys::PLATFORM_NAME)));
    if platform == crate::rocprofiler::opencl::PLATFORM {
        crate::rocprofiler::opencl::note_queue();
    }
    let uuid =
        value(about(sys::DEVICE_UUID_KHR)).map(u128::from_be_bytes).filter(|&uuid| uuid != 0);
    let uuid = uuid.map_or_else(|| format!("{platform} {index}"), |uuid| format!("{uuid:032x}"));
    let (name, vendor) = (text(about(sys::DEVICE_NAME)), text(about(sys::DEVICE_VENDOR)));
    let units: u32 = value(about(sys::DEVICE_MAX_COMPUTE_UNITS)).unwrap_or(0);
    let texts = [
        ("product_name", &*name),
        ("vendor_name", &vendor),
        ("platform", &platform),
        ("uuid", &uuid),
    ];
    let fields = texts.into_iter().map(|(key, text)| Field::new(key, text));
    let fields = Vec::from_iter(fields.chain([Field::new("compute_units", &units)]));
    Journal::with(|journal| journal.device(NAME, number, &fields));
    number
}

fn remember(handle: Handle, device: Handle, queue: Queue) -> [u64; 2] {
    let device = number_of(device);
    let known = &mut *lock(&KNOWN);
    let place = [device, known.made];
    known.queues.insert(handle.addr(), Queue { place, ..queue });
    known.made += 1;
    place
}

/// Our numbers for a valid queue's device, and for the queue.
pub(super) fn place_of(queue: Handle) -> [u64; 2] {
    let known = lock(&KNOWN).queues.get(&queue.addr()).map(|queue| queue.place);
    // An extension has made the queue. Its work has times only if the program asked for them.
    known.unwrap_or_else(|| {
        let device = value(query!(clGetCommandQueueInfo(queue, sys::QUEUE_DEVICE)));
        remember(queue, device.unwrap_or_default(), Queue::default())
    })
}

pub(super) fn hides_profiling(queue: Handle) -> bool {
    lock(&KNOWN).queues.get(&queue.addr()).is_some_and(|queue| queue.hides_profiling)
}

/// `make` creates the queue with profiling added, or as the program asked. The second try gives any error.
fn create(
    device: Handle,
    flags: u64,
    given: Option<Vec<u64>>,
    make: impl Fn(bool) -> Handle,
) -> Handle {
    if !start_tracing() {
        return make(false);
    }
    let may_add = flags & (PROFILING | sys::QUEUE_ON_DEVICE) == 0;
    let (handle, queue) = match may_add.then(|| make(true)).filter(|handle| !handle.is_null()) {
        Some(handle) => (handle, Queue { hides_profiling: true, given, ..Queue::default() }),
        None => (make(false), Queue::default()),
    };
    if !handle.is_null() {
        remember(handle, device, queue);
    }
    handle
}

// SAFETY (each function below): the arguments are the program's own, and go on as they came.

unsafe extern "C" fn with_flags(
    context: Handle,
    device: Handle,
    flags: u64,
    error: *mut i32,
) -> Handle {
    create(device, flags, None, |adds| {
        let flags = if adds { flags | PROFILING } else { flags };
        // SAFETY: see above.
        unsafe { next!(clCreateCommandQueue(context, device, flags, error) -> Handle) }
    })
}

unsafe extern "C" fn with_list(
    context: Handle,
    device: Handle,
    list: *const u64,
    error: *mut i32,
) -> Handle {
    let mut pairs = Vec::new();
    // SAFETY: a list is pairs of a name and a value, up to a name of 0.
    unsafe {
        while !list.is_null() && *list.add(2 * pairs.len()) != 0 {
            pairs.push(list.cast::<[u64; 2]>().add(pairs.len()).read());
        }
    }
    let ended = |pairs: &[[u64; 2]]| [pairs.as_flattened(), &[0]].concat();
    let given = if list.is_null() { Vec::new() } else { ended(&pairs) };
    let name = sys::QUEUE_PROPERTIES.into();
    let place = pairs.iter().position(|pair| pair[0] == name).unwrap_or_else(|| {
        pairs.push([name, 0]);
        pairs.len() - 1
    });
    let flags = pairs[place][1];
    pairs[place][1] |= PROFILING;
    let ours = ended(&pairs);
    create(device, flags, Some(given), |adds| {
        let list = if adds { ours.as_ptr() } else { list };
        // SAFETY: see above.
        unsafe { next!(clCreateCommandQueueWithProperties(context, device, list, error) -> Handle) }
    })
}

unsafe extern "C" fn info(
    queue: Handle,
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    let ask = query!(clGetCommandQueueInfo(queue, question));
    if question == sys::QUEUE_PROPERTIES_ARRAY {
        let given = lock(&KNOWN).queues.get(&queue.addr()).and_then(|queue| queue.given.clone());
        // A driver older than OpenCL 3.0 refuses the question.
        if let Some(given) = given.filter(|_| ask(0, std::ptr::null_mut(), &mut 0) == 0) {
            // SAFETY: see above.
            return unsafe { sys::answer(&given, size, buffer, needed) };
        }
    }
    let status = ask(size, buffer, needed);
    if question == sys::QUEUE_PROPERTIES
        && status == 0
        && !buffer.is_null()
        && hides_profiling(queue)
    {
        // SAFETY: the driver has just written the flags there.
        unsafe { without_profiling(buffer.cast()) };
    }
    status
}

/// # Safety
/// `flags` can be read and written.
unsafe fn without_profiling(flags: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe { flags.write_unaligned(flags.read_unaligned() & !PROFILING) };
}

/// OpenCL 1.0's way to change a queue. Profiling stays on, and is hidden or not as the program asks.
unsafe extern "C" fn set_flags(queue: Handle, flags: u64, enable: u32, before: *mut u64) -> i32 {
    let was_hidden = hides_profiling(queue);
    let passed = if enable == 0 && super::layer::is_tracing() { flags & !PROFILING } else { flags };
    // SAFETY: see above.
    let status = unsafe { next!(clSetCommandQueueProperty(queue, passed, enable, before) -> i32) };
    if status == 0 && was_hidden && !before.is_null() {
        // SAFETY: the driver has just written the flags there.
        unsafe { without_profiling(before) };
    }
    if let Some(known) =
        lock(&KNOWN).queues.get_mut(&queue.addr()).filter(|_| status == 0 && flags & PROFILING != 0)
    {
        known.hides_profiling = enable == 0;
    }
    status
}

pub(super) fn intercept(table: &mut Dispatch) {
    table[entry::clCreateCommandQueue] = with_flags as *const () as usize;
    table[entry::clCreateCommandQueueWithProperties] = with_list as *const () as usize;
    table[entry::clGetCommandQueueInfo] = info as *const () as usize;
    table[entry::clSetCommandQueueProperty] = set_flags as *const () as usize;
}
