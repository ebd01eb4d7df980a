//! The C table of a backend plug-in. `make header` copies this file into `rangemark_api.h`.

use core::ffi::{c_char, c_void};

/// The version of rangemark_backend. It changes only if appending members is not enough.
pub const RANGEMARK_BACKEND_VERSION: u32 = 1;

/// A count of the calling thread, read at the edges of its ranges.
pub const RANGEMARK_COUNTER_THREAD: u32 = 0;
/// A count of a whole device, sampled periodically.
pub const RANGEMARK_COUNTER_CUMULATIVE: u32 = 1;
/// A level of a whole device, such as a temperature, sampled periodically.
pub const RANGEMARK_COUNTER_GAUGE: u32 = 2;

/// One entry of a plug-in's catalogue. Only the name may not be null.
#[repr(C)]
pub struct BackendCounter {
    /// Without the backend's name, a comma or a colon.
    pub name: *const c_char,
    /// What it has in common with others, such as a block of the hardware.
    pub group: *const c_char,
    /// One sentence.
    pub description: *const c_char,
    /// Reports scale "ns", "B", "uJ", "mJ" and "mW". Null for a plain count.
    pub unit: *const c_char,
    /// RANGEMARK_COUNTER_THREAD, _CUMULATIVE or _GAUGE.
    pub kind: u32,
    /// The value that a count reads as 0 again, or 0 if it never does.
    pub wraps_at: u64,
}

/// One counter's value.
#[repr(C)]
#[derive(Clone, Copy)]
pub union BackendValue {
    /// For a count.
    pub count: u64,
    /// For a gauge.
    pub level: f64,
}

/// What a plug-in gives from the one function that it exports:
///
/// `const rangemark_backend *rangemark_backend_table(void);`
///
/// That may be called more than once, and on several threads. Counters are named by their index in
/// the catalogue. A function gives null, or a sentence that says why it failed, which is copied at
/// once. Functions that a plug-in does not offer are null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BackendTable {
    /// RANGEMARK_BACKEND_VERSION.
    pub version: u32,
    /// sizeof(rangemark_backend).
    pub size: u32,
    /// What stands before the colon in its counters' names.
    pub name: *const c_char,
    /// The catalogue.
    pub counters: *const BackendCounter,
    /// How many entries `counters` has.
    pub counter_count: u32,
    /// Sets the pass of each counter, from 0. If null, all fit in one.
    pub plan: Option<
        unsafe extern "C" fn(counters: *const u32, count: u32, passes: *mut u32) -> *const c_char,
    >,
    /// Configures counters for the calling thread, at its first marker.
    pub open_thread: Option<
        unsafe extern "C" fn(
            counters: *const u32,
            count: u32,
            session: *mut *mut c_void,
        ) -> *const c_char,
    >,
    /// Configures the counters of device 0, then 1 and so on, until it leaves the name null. A
    /// device has the same name in every process on the machine. A forked child opens them again.
    pub open_device: Option<
        unsafe extern "C" fn(
            device: u32,
            counters: *const u32,
            count: u32,
            name: *mut *const c_char,
            session: *mut *mut c_void,
        ) -> *const c_char,
    >,
    /// Writes one value for each counter that the session was opened with. A thread's session is
    /// read inside markers, and a device's on the sampler's thread. A failure ends the session.
    pub read: Option<
        unsafe extern "C" fn(session: *mut c_void, values: *mut BackendValue) -> *const c_char,
    >,
    /// Frees a session that has failed, or whose thread has gone.
    pub close: Option<unsafe extern "C" fn(session: *mut c_void)>,
}
